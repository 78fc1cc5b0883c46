"""Cache diagnostics: how a request differs from the one that its `diagnostics.previous_message_id` names.

The diagnosis compares prompts and not entries. So it is null when an unchanged prompt misses because its entry has
expired, is out of reach or has the wrong lifetime. Only a request that has `diagnostics` is remembered.
"""

from dataclasses import dataclass

from pager.core.cache import Usage
from pager.core.plain import Json
from pager.doctor.standin.reading import Reading
from pager.doctor.standin.recent import Recent

MAX_REQUESTS = 10_000
REMEMBERED_SECONDS = 3600  # in recorded usage, a message from over an hour ago is never found


@dataclass(frozen=True, slots=True)
class _Fingerprint:
    """What is remembered of a request."""

    time: float
    model: str
    tools: bytes
    system: bytes
    settings: bytes
    marked_end: int  # the number of blocks up to its last marker
    marked_key: bytes
    cached_tokens: int


class Diagnostics:
    """The latest requests that asked for diagnostics, by the id of their answer."""

    def __init__(self) -> None:
        self._requests: Recent[str, _Fingerprint] = Recent(MAX_REQUESTS)

    def diagnose(self, message_id: str, reading: Reading, usage: Usage, now: float) -> Json | None:
        """Remember a request, and return the `diagnostics` of its answer."""
        current = _fingerprint(reading, usage, now)
        reason = self._reason(reading, current, usage.read)
        self._requests.put(message_id, current)
        return {"cache_miss_reason": reason} if reason else None

    def _reason(self, reading: Reading, current: _Fingerprint, read: int) -> Json | None:
        if reading.previous_message_id is None:
            return None
        previous = self._requests.get(reading.previous_message_id)
        if previous is None or current.time - previous.time > REMEMBERED_SECONDS:
            return {"type": "previous_message_not_found"}
        prompt = reading.prompt
        if previous.marked_end <= prompt.end and prompt.keys[previous.marked_end] == previous.marked_key:
            return None
        change = _first_change(previous, current)
        if change == "unavailable":
            return {"type": change}
        return {"type": change, "cache_missed_input_tokens": max(previous.cached_tokens - read, 0)}


def _fingerprint(reading: Reading, usage: Usage, now: float) -> _Fingerprint:
    keys = reading.prompt.keys
    marked_end = reading.markers[-1].end if reading.markers else 0
    return _Fingerprint(
        time=now,
        model=reading.request["model"],
        tools=keys[reading.tools_end],
        system=keys[reading.system_end],
        settings=reading.settings,
        marked_end=marked_end,
        marked_key=keys[marked_end],
        cached_tokens=usage.context - usage.uncached,
    )


def _first_change(previous: _Fingerprint, current: _Fingerprint) -> str:
    if previous.model != current.model:
        return "model_changed"
    if previous.tools != current.tools:
        return "tools_changed"
    if previous.system != current.system:
        return "system_changed"
    if previous.settings != current.settings:
        return "unavailable"
    return "messages_changed"
