"""The two bills between which any policy's lies: without paging, and the floor."""

from pager.cache import FIVE_MINUTES, Usage
from pager.engine.markers import client_markers
from pager.engine.plan import NO_PLAN
from pager.engine.view import View
from replay.simulation.runs import Run
from replay.simulation.script import Script
from replay.simulation.stage import Stage


def bounds(script: Script) -> tuple[Run, Run]:
    """At the floor each token is written once, at the client's price, and only the preamble is read again."""
    stage, view, unpaged, floor = Stage(script), View(script.dialect), Run(), Run()
    sent = 0  # links of the history
    for scene in script.scenes:
        stage.open(scene)
        request, model = stage.request(scene), script.models[scene.model]
        view.render(request, NO_PLAN, model)
        usage = stage.bill(scene, view, client_markers(view, request), scene.output)
        stage.close(scene)
        tokens, shared = view.prompt.tokens, min(sent, scene.keep)
        preamble, new = tokens[view.starts[0]], tokens[-1] - tokens[view.starts[shared]]
        sent = len(request.history)
        if scene.billed:
            read = min(usage.read, preamble)
            rest = preamble - read + new
            long, short = scene.ttl > FIVE_MINUTES, scene.ttl == FIVE_MINUTES
            least = Usage(rest * (not scene.ttl), read, rest * short, rest * long, scene.output)
            for run, billed in ((unpaged, usage), (floor, least)):
                run.bill.add(script.cost(model, billed))
                run.contexts.append(round(billed.context * script.scale))
            unpaged.compactions += scene.compacted
    return unpaged, floor
