"""The client and the API, as far as a bill depends on them: a history, and a prompt cache."""

from collections.abc import Iterable

from msgspec.structs import replace

from pager.core.cache import Markers, PromptCache, Timed, Usage
from pager.core.history import Caller, Link, Message, Request, chain
from pager.engine.plan.plan import NO_PLAN
from pager.engine.render.markers import client_markers
from pager.engine.render.view import View
from replay.simulation.scene import Scene
from replay.simulation.script import Script

_CALLER = Caller("replay")


class Stage:
    """Is shown the scenes of one script in order, and bills whichever view is sent for each."""

    def __init__(self, script: Script) -> None:
        self._script = script
        self._history: list[Link] = []
        self._ends = [0]  # the length of the history after each recorded message; recalls come between them
        self._entries: Timed = {}
        self._warm_keys: dict[object, int] = {}

    def open(self, scene: Scene) -> None:
        del self._ends[scene.keep + 1 :]
        if self._ends[-1] < len(self._history):
            self._history = self._history[: self._ends[-1]]  # earlier requests share the list, so it may only grow
        self._record(scene.added)
        if scene.missed:
            self._entries.clear()

    def close(self, scene: Scene) -> None:
        self._record([scene.reply])

    def insert(self, *messages: Message) -> None:
        for message in messages:
            chain(self._history, message)

    def request(self, scene: Scene) -> Request:
        # The marker on the last block is given as automatic, which spares a copy of that block.
        return Request(
            scene.model,
            scene.tools,
            scene.system,
            self._history,
            _CALLER,
            guarded=scene.auto_mode,
            auto_marker=scene.ttl,
            caching=self._script.models[scene.model].caching,
            shared=scene.shared,
        )

    def bill(self, scene: Scene, view: View, markers: Markers, output: int) -> Usage:
        minimum = round(self._script.models[scene.model].cache_minimum / self._script.scale)
        now, warm = scene.time - scene.lag, self._warm_key(scene) if scene.warm else None
        cache = PromptCache(self._entries, shared=warm)
        usage = cache.use(view.prompt, markers, now, minimum)
        if warm is not None and warm in self._entries:
            cache.keep({warm: scene.ttl}, now)  # at a later call, the others may have let it go cold
        return replace(usage, output=output)

    def bill_as_sent(self, scene: Scene, view: View) -> Usage:
        """Render the client's own request into `view`, and bill that."""
        request = self.request(scene)
        view.render(request, NO_PLAN, self._script.models[scene.model])
        return self.bill(scene, view, client_markers(view, request), scene.output)

    def _warm_key(self, scene: Scene) -> int:
        """The key of what others keep warm. It is the client's own prefix, which a view with other tools lacks."""
        prefix = scene.model, scene.tools, scene.system[: scene.warm]
        if prefix not in self._warm_keys:
            view = View(self._script.dialect)
            view.render(Request(*prefix, history=()), NO_PLAN, self._script.models[scene.model])
            self._warm_keys[prefix] = view.prompt.keys[-1]
        return self._warm_keys[prefix]

    def _record(self, messages: Iterable[Message]) -> None:
        for message in messages:
            chain(self._history, message)
            self._ends.append(len(self._history))
