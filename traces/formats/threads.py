"""Sorting logged requests into conversations.

Every request repeats its history, and conversations may be interleaved, so they are told apart by content:

- Requests with the same opening prompt and first reply are one conversation.
- A request's reply is what a later request holds in its place. Failing that it is the recorded response.
- A request that is sent again, and gets no reply of its own, was a retry.
- Parts of a history that no logged request led to are history, but no calls. They are counted as a warning.

Each message is kept once, so memory grows with the conversations and not with the log.
"""

from collections import Counter, defaultdict, deque

from pager.core.plain import Json
from traces.records import digest
from traces.steps import Step


class Threads:
    def __init__(self, warnings: Counter[str]) -> None:
        self._warnings = warnings
        self._calls: list[tuple[int, Step]] = []  # with the place of each
        self._history: dict[tuple[Step | None, int, int], Step] = {}  # by parent, `before` and reply
        self._unanswered: defaultdict[int, dict[int, deque[Step]]] = defaultdict(dict)  # by place, then by ending
        self._roots: dict[Step | None, Step] = {}

    def add(self, messages: list[Json], reply: list[Json]) -> Step:
        """The step for a request with this history and this recorded reply, which may be empty."""
        place, step = self._attach(_split(messages))
        step.reply = reply
        self._calls.append((place, step))
        self._unanswered[place].setdefault(ending_of(step), deque()).append(step)
        return step

    def conversations(self) -> list[list[Step]]:
        replies: defaultdict[int, set[tuple[str, int]]] = defaultdict(set)
        answered = {place for place, step in self._calls if step.reply}
        grouped: defaultdict[Step, list[Step]] = defaultdict(list)
        for place, step in self._calls:
            reply = step.id, ending_of(step) if step.id else digest(step.reply)  # a relay may give all one id
            if reply in replies[place] or (place in answered and not step.reply):
                self._warnings["repeated requests skipped"] += 1
            else:
                replies[place].add(reply)
                grouped[self._roots.get(step) or self._roots.get(step.parent, step)].append(step)
        return list(grouped.values())

    def _attach(self, steps: list[Step]) -> tuple[int, Step]:
        """Hang a request on the history that is already known. Returns its place, and the request."""
        opening = digest(steps[0].before)
        parent = None
        for depth, step in enumerate(steps):
            step.parent, before = parent, digest(step.before)
            # A place ignores the middle of the history, which some clients shorten as they go.
            place = hash((opening, depth, digest(parent.reply[-1]) if parent else 0, before))
            if step is not steps[-1]:
                key = (parent, before, digest(step.reply))
                if key not in self._history:
                    self._history[key] = self._answer(place, step)
                    self._roots[self._history[key]] = self._roots.get(parent, self._history[key])
                parent = self._history[key]
        return place, step

    def _answer(self, place: int, step: Step) -> Step:
        """Give the reply of `step` to the request that waits for it. Returns the one that stands for both."""
        if place not in self._unanswered:
            self._warnings["replies that follow no logged request, not billed"] += 1
        waiting = self._unanswered[place]
        if not waiting:
            return step
        ending = ending_of(step) if ending_of(step) in waiting else next(iter(waiting))
        request = waiting[ending].popleft()
        if not waiting[ending]:
            del waiting[ending]
        request.reply = step.reply
        return request if request.parent is step.parent else step


def _split(messages: list[Json]) -> list[Step]:
    """The steps of a request, each with its `before` and its reply. The last one is the request itself."""
    steps = [Step()]
    for message in messages:
        if message["role"] == "assistant":
            steps[-1].reply += message["content"]
            continue
        if steps[-1].reply:
            steps.append(Step())
        steps[-1].before.append(message)
    return steps


def ending_of(step: Step) -> int:
    """What tells replies apart even after the client has normalised their tool inputs."""
    return digest([block.get("id", block) for block in step.reply[-1:]])
