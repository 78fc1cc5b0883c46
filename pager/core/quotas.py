"""Subscriptions. Their users pay no dollars for a call; what it costs them is a share of their limits."""

import math
import re
from collections.abc import Mapping

import msgspec

_ANTHROPIC = "anthropic-ratelimit-unified-"
_ANTHROPIC_USE = re.compile(rf"{_ANTHROPIC}(\d\w{{1,15}})-utilization")
_CODEX_USE = re.compile(r"x-codex-(primary|secondary)-used-percent")


class Quota(msgspec.Struct, frozen=True):
    """One limit, as the API reported it."""

    used: float  # a share
    resets: float = 0.0  # Unix seconds; 0 if it did not say


def is_subscription(headers: Mapping[str, str]) -> bool:
    """By the headers of a request or of a response."""
    signed_in = "oauth-" in headers.get("anthropic-beta", "") or "chatgpt-account-id" in headers
    signed_in = signed_in or any("sk-ant-oat" in headers.get(name, "") for name in ("authorization", "x-api-key"))
    return signed_in or f"{_ANTHROPIC}status" in headers or bool(quotas(headers))


def quotas(headers: Mapping[str, str]) -> dict[str, Quota]:
    """By the name of their window, such as "5h"."""
    found = {}
    for name, value in headers.items():
        if (window := _ANTHROPIC_USE.fullmatch(name)) and (used := _number(value)) is not None:
            found[window[1]] = Quota(used, _number(headers.get(f"{_ANTHROPIC}{window[1]}-reset")) or 0)
        elif (window := _CODEX_USE.fullmatch(name)) and (used := _number(value)) is not None:
            minutes, resets = (
                _number(headers.get(f"x-codex-{window[1]}-{key}")) for key in ("window-minutes", "reset-at")
            )
            if used or minutes or resets:  # a limit that the plan doesn't have is all zeros
                found[_span(int(minutes)) if minutes else window[1]] = Quota(used / 100, resets or 0)
    return found


def _span(minutes: int) -> str:
    size, unit = next(each for each in ((1440, "d"), (60, "h"), (1, "m")) if minutes % each[0] == 0)
    return f"{minutes // size}{unit}"


def _number(text: str | None) -> float | None:
    try:
        number = float(text or "")
    except ValueError:
        return None
    return number if math.isfinite(number) and 0 <= number < 1e11 else None
