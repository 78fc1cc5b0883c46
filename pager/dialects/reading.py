"""What every dialect reads alike."""

from collections.abc import Buffer, Mapping
from typing import Any

from pager.core import sizes
from pager.core.history import Block, Kind
from pager.dialects import rawjson
from pager.dialects.limits import MAX_DEPTH

type Json = dict[str, Any]


def member(envelope: Mapping[str, Buffer], key: str) -> Any:
    return rawjson.load(envelope[key]) if key in envelope else None


def wire_tokens(wire: Buffer) -> int:
    return len(memoryview(wire)) // sizes.BYTES_PER_TOKEN


def token_count(counts: Any, key: str) -> int:
    value = counts.get(key) if isinstance(counts, dict) else None
    return value if isinstance(value, int) and 0 < value < 1 << 40 else 0


def hits_at_top(usage: Any) -> int:
    """Tokens read from the cache, as Kimi and DeepSeek report them. They are counted in the input."""
    return token_count(usage, "cached_tokens") or token_count(usage, "prompt_cache_hit_tokens")


def strings_in(arguments: Json) -> tuple[list[str], bool]:
    """Those in a tool's input, and whether it is within the limit on nesting."""
    strings = [value for value in arguments.values() if isinstance(value, str)]
    if len(strings) == len(arguments):  # as in most
        return strings, True
    strings, shallow = [], True
    pending: list[tuple[Any, int]] = [(arguments, 1)]
    while pending:
        value, depth = pending.pop()
        if isinstance(value, str):
            strings.append(value)
        elif isinstance(value, dict | list):
            shallow &= depth <= MAX_DEPTH
            pending += [(item, depth + 1) for item in reversed(value.values() if isinstance(value, dict) else value)]
    return strings, shallow


def text_of_page(block: Block) -> str | None:
    """The text of a tool call or a result. None for any other block."""
    return block.text if block.kind in (Kind.TOOL_CALL, Kind.RESULT) else None


def said(content: Any) -> str:
    """The text in a reply's content, which is a string or a list of parts."""
    parts = [part.get("text") for part in content if isinstance(part, dict)] if isinstance(content, list) else [content]
    return "\n\n".join([part.strip() for part in parts if isinstance(part, str) and part.strip()])
