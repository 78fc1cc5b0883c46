"""The client and the API, as far as a bill depends on them: a history, and a prompt cache."""

from collections.abc import Iterable

from msgspec.structs import replace

from pager.cache import Markers, PromptCache, Usage
from pager.engine.view import View
from pager.history import Caller, Link, Message, Request, chain
from replay.simulation.scene import Scene
from replay.simulation.script import Script

_CALLER = Caller("replay")


class Stage:
    def __init__(self, script: Script) -> None:
        self._script = script
        self._history: list[Link] = []
        self._ends = [0]  # the length of the history after each recorded message; recalls come between them
        self._cache = PromptCache()
        self._fresh = True  # no request of this scene has been billed yet

    def open(self, scene: Scene) -> None:
        del self._ends[scene.keep + 1 :]
        if self._ends[-1] < len(self._history):
            self._history = self._history[: self._ends[-1]]  # earlier requests share the list, so it may only grow
        self._record(scene.added)
        self._fresh = True

    def close(self, scene: Scene) -> None:
        self._record([scene.reply])

    def insert(self, *messages: Message) -> None:
        for message in messages:
            chain(self._history, message)

    def request(self, scene: Scene) -> Request:
        # The marker on the last block is given as automatic, which spares a copy of that block.
        guarded, history = self._script.setting.auto_mode, self._history
        ttl, caching = scene.ttl, self._script.models[scene.model].caching
        return Request(
            scene.model, scene.tools, scene.system, history, _CALLER, guarded, auto_marker=ttl, caching=caching
        )

    def bill(self, scene: Scene, view: View, markers: Markers, output: int) -> Usage:
        now = scene.time - scene.lag
        if self._fresh and scene.missed:
            self._cache = PromptCache()
        if self._fresh and scene.warm and view.markers:
            self._cache.keep({view.prompt.keys[view.markers[0][0]]: scene.ttl}, now)
        self._fresh = False
        minimum = round(self._script.models[scene.model].cache_minimum / self._script.scale)
        return replace(self._cache.use(view.prompt, markers, now, minimum), output=output)

    def _record(self, messages: Iterable[Message]) -> None:
        for message in messages:
            chain(self._history, message)
            self._ends.append(len(self._history))
