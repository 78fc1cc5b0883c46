"""One spelling for each model, out of the many that clouds, gateways and clients give it.

Only what is known to leave the list price alone is taken off. A name with any other word at its end stays unknown,
since it may be another model: `gpt-5-pro`, or a small one that was distilled from Opus.
"""

import re
from functools import lru_cache

FAST = "-fast"  # ends the name of a model that runs in fast mode

_FAST_WORD = re.compile(r"(?<![a-z])fast(?![^/]*/|[a-z])")
# From a date, a revision, a window or a remark on, nothing tells one model from another.
_TAIL = re.compile(r"(?:[-@_](?:20\d{6}|20\d\d-\d\d-\d\d)|-v\d+(?::\d+)?(?![\w.])|[-:]\d+[km]\b|[@\[(]).*")
_MODES = re.compile(
    r"(?:-(?:(?:no-?)?think(?:ing)?(?:-\d{3,})?|reasoning|adaptive|none|minimal|low|medium|x?high|max"
    r"|latest|preview|beta|default|online|nitro|floor|exacto))+$"
)
_FAMILY = "(?P<family>opus|sonnet|haiku|fable|mythos)"
_VERSION = r"(?P<major>\d)(?:-?(?P<minor>\d))?"
_CLAUDE = [re.compile(rf"(?:^|-|claude){_FAMILY}-?{_VERSION}$"), re.compile(rf"(?:^|claude-?){_VERSION}-{_FAMILY}$")]
# Bedrock's profiles for one part of the world, and our name for a model in one of Vertex's regions.
_REGIONAL = re.compile(r"(?:^|/)(?:[a-z]{2}|apac|us-gov)\.anthropic\.|^vertex/(?!global/)[^/]+/")
_GPT = re.compile(r"(?:^|-)gpt-?(?P<rest>\d.*)")


@lru_cache(1 << 10)
def plain_name(name: str) -> str:
    """Such as `claude-opus-4-6` for `us.anthropic.claude-opus-4-6-v1` and for `anthropic/claude-4.6-opus:thinking`."""
    lowered = name.lower()
    last_part = lowered.rstrip("/").rpartition("/")[2]
    words = re.findall(r"[^\W_]+", _FAST_WORD.sub("", _TAIL.sub("", last_part)))
    plain = _in_vendors_order(_MODES.sub("", "-".join(words)))
    return plain + FAST if _FAST_WORD.search(lowered) else plain


@lru_cache(1 << 10)
def is_regional(name: str) -> bool:
    """Whether the name asks a cloud to keep the request in one region, which costs more."""
    return bool(_REGIONAL.search(name))


def in_fast_mode(name: str) -> str:
    """The name under which a model's calls in fast mode are priced."""
    return name if not name or plain_name(name).endswith(FAST) else name + FAST


def _in_vendors_order(name: str) -> str:
    """Without whatever a provider has put in front."""
    for pattern in _CLAUDE:
        if found := pattern.search(name):
            minor = "" if found["minor"] in (None, "0") else f"-{found['minor']}"
            return f"claude-{found['family']}-{found['major']}{minor}"
    found = _GPT.search(name)
    return f"gpt-{found['rest']}" if found else name
