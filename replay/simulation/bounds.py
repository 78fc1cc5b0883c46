"""The two bills between which any policy's lies: without paging, and the floor."""

from collections.abc import Iterator

from pager.core.cache import FIVE_MINUTES, Usage
from pager.engine.render.view import View
from replay.simulation.runs import Run
from replay.simulation.scene import Scene
from replay.simulation.script import Script
from replay.simulation.stage import Stage


def bounds(script: Script) -> tuple[Run, Run]:
    """At the floor each token is written once, at the client's price, and only the preamble is read again."""
    unpaged, floor = Run(), Run()
    sent = 0  # messages of the history
    for call, (scene, view, usage) in enumerate(unpaged_calls(script)):
        tokens, shared = view.prompt.tokens, min(sent, scene.keep)
        preamble, new = tokens[view.starts[0]], tokens[-1] - tokens[view.starts[shared]]
        sent = len(view.messages)
        if scene.billed:
            read = min(usage.read, preamble)
            rest = preamble - read + new
            least = _written_once(read, rest, scene)
            for run, billed in ((unpaged, usage), (floor, least)):
                run.charge(call, script.cost(script.models[scene.model], billed), billed)
                for costs in script.pass_costs(scene):
                    run.charge(call, costs)
                run.contexts.append(round(billed.context * script.scale))
                run.cached += round(billed.read * script.scale)
            unpaged.compactions += 1 if scene.compacted else 0
    return unpaged, floor


def _written_once(read: int, rest: int, scene: Scene) -> Usage:
    if not scene.ttl:
        return Usage(uncached=rest, read=read, output=scene.output)
    if scene.ttl == FIVE_MINUTES:
        return Usage(read=read, write_5m=rest, output=scene.output)
    return Usage(read=read, write_1h=rest, output=scene.output)


def unpaged_calls(script: Script) -> Iterator[tuple[Scene, View, Usage]]:
    """Each as the client sent it. The view is reused."""
    stage, view = Stage(script), View(script.dialect)
    for scene in script.scenes:
        stage.open(scene)
        yield scene, view, stage.bill_as_sent(scene, view)
        stage.close(scene)
