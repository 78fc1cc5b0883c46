"""Reading a smaller window out of an error, whatever its words. It is a guess until a view that fits it is accepted."""

import re
from typing import NamedTuple

from pager.core import traits
from pager.engine.accounts.step import Step

_NUMBER = re.compile(r"(?<![\w.-])(\d{1,2}(?:,\d{3}){1,2}|\d{3},\d{3}|\d{4,7})(?![\w-]|[.,]\d)")
_LIKE_OURS = (0.6, 2.5)  # times our estimate: a number that may be the size of the view
_TAKEN = 0.98
_LESS = 0.85  # of the rejected view, where the error gives no window


class Overflow(NamedTuple):
    """What an error seems to say. Both are in reported tokens."""

    window: int  # for the input alone
    size: int  # of the rejected view, which is more than that


def overflow_in(error: str, step: Step) -> Overflow | None:
    """None unless the error names about the view's size beside a lower limit, or says in words that it is too long."""
    output, estimate = step.request.max_output, round(step.view_tokens * step.conversation.scale)
    numbers = {int(number.replace(",", "")) for number in _NUMBER.findall(error)} - {output}
    least, most = _LIKE_OURS[0] * estimate, _LIKE_OURS[1] * estimate
    is_worded = bool(traits.TOO_LONG.search(error))
    # Without words, only a limit above what the upstream has already taken can be about the size.
    taken = 0 if is_worded else _TAKEN * max(step.conversation.sizes.values(), default=0)
    limits = sorted([n for n in numbers if taken <= n <= most + output], key=lambda n: (not _is_round(n), n))
    if not limits:
        return Overflow(round(_LESS * estimate), estimate) if is_worded and not numbers else None
    limit = limits[0]
    if sizes := [size for size in numbers - {limit} if least <= size <= most and size + output > limit]:
        size = min(sizes)
    elif is_worded or (_is_round(limit) and least <= limit < estimate):
        size = estimate if estimate + output > limit else round(limit / _LESS)
    else:
        return None
    window = limit if size > limit else limit - output  # some upstreams set room aside for the reply
    return Overflow(window, size) if window > 0 else None


def _is_round(number: int) -> bool:
    return number % 1000 == 0 or number % 512 == 0
