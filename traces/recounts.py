"""Mending usage that counts a prompt more than once. No one call shows that, but a conversation's calls do."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from msgspec.structs import replace

from pager.core.cache import Iteration, Usage
from traces.trace import Call

_TELLING_PAIRS = 2
_SUMMED = 1.3  # times the next prompt, which holds all of this one


def recount(calls: Sequence[Call], warnings: Counter[str]) -> None:
    """Make each call's usage that of one pass over its prompt."""
    if _input_includes_hits([call.usage for call in calls if call.usage and call.usage.read]):
        for call in calls:
            if call.usage and (apart := call.usage.with_cached_apart()) != call.usage:
                call.usage = apart
                warnings["calls whose input_tokens include the cached ones, counted once"] += 1
    for number in reversed(range(len(calls) - 1)):
        call, following = calls[number : number + 2]
        if call.usage and following.usage and _sums_passes(calls[number - 1] if number else None, call, following):
            call.usage, excess = _split(call.usage, following.usage.context)
            call.further = (Iteration("", excess),)
            warnings["calls whose usage sums the server's passes and doesn't list them"] += 1


def _input_includes_hits(usages: Sequence[Usage]) -> bool:
    """Whether a gateway has put the whole prompt in `input_tokens`, as OpenAI does. `usages` are those with hits.

    Then what a call adds to the cache, by the next one's read, is far less than it seems to have sent.
    """
    if any(usage.uncached < usage.read for usage in usages):
        return False
    telling = [
        first
        for first, second in pairwise(usages)
        if first.read + first.written <= second.read < first.context - first.read / 2 and first.read < second.read
    ]
    return len(telling) >= max(_TELLING_PAIRS, len(usages) // 3)


def _sums_passes(last: Call | None, call: Call, following: Call) -> bool:
    """Whether the server went over the prompt again, as after an advisor, and reported only the sum."""
    if call.further or following.keep <= call.keep or _context(call) <= _SUMMED * _context(following):
        return False
    ran_tool = any(block["type"] == "server_tool_use" for block in call.reply)
    before = _context(last) if last else 0
    return ran_tool or (0 < before <= _context(following) and _context(call) >= 2 * before)


def _context(call: Call) -> int:
    return call.usage.context if call.usage else 0


def _split(usage: Usage, context: int) -> tuple[Usage, Usage]:
    """A pass of at most `context` tokens, and the rest. Later passes mostly read what the first had cached."""
    read = min(usage.context - context, usage.read)
    uncached = min(usage.context - context - read, usage.uncached)
    return replace(usage, uncached=usage.uncached - uncached, read=usage.read - read), Usage(uncached, read)
