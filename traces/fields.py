"""Fields that several formats share: content, counts and times."""

from collections import Counter
from datetime import UTC, datetime
from typing import Any

from pager.core.plain import Json
from traces.records import dig, unquoted

_REQUIRED: dict[str, dict[str, type]] = {
    "text": {"text": str},
    "thinking": {"thinking": str},
    "tool_use": {"id": str, "name": str, "input": dict},
    "tool_result": {"tool_use_id": str},
}
_LATEST_SECONDS = 1e11  # beyond it, a Unix time is in milliseconds


def text(words: str) -> Json:
    return {"type": "text", "text": words}


def thinking(words: object) -> list[Json]:
    """The block for a model's reasoning, if any was recorded. Nothing here checks its signature."""
    return [{"type": "thinking", "thinking": words, "signature": "."}] if string(words) else []


def tool_use(call_id: object, name: object, arguments: object) -> Json:
    """Arguments may be JSON in a string, or the free text that some tools take."""
    given = unquoted(arguments)
    if isinstance(arguments, str) and arguments and not arguments.lstrip().startswith("{"):
        given = {"input": arguments}
    return {"type": "tool_use", "id": call_id, "name": name, "input": given}


def tool_result(call_id: object, content: object, *, failed: bool = False) -> Json:
    result = {"type": "tool_result", "tool_use_id": call_id, "content": content}
    return result | {"is_error": True} if failed else result


def attachment(media_type: object, data: object = "") -> Json:
    """An image or a document. One without its `data`, in base64, is given a usual size."""
    kind = "image" if string(media_type).startswith("image/") else "document"
    return {"type": kind, "source": {"type": "base64", "media_type": string(media_type), "data": string(data)}}


def blocks(content: Any, warnings: Counter[str]) -> list[Json]:
    """Content as a list of blocks, without cache markers and without the blank text that the API rejects."""
    if not isinstance(content, list):
        content = [text(content) if isinstance(content, str) else content] if content else []
    kept: list[Json] = []
    for block in content:
        kind = dig(block, "type")
        if not isinstance(kind, str) or not _is_whole(block, kind):
            warnings["malformed blocks skipped"] += 1
        elif kind != "text" or block["text"].strip():
            block = unmarked(block)
            if kind == "tool_result" and not isinstance(block.get("content", ""), str):
                block = block | {"content": blocks(block["content"], warnings)}
            if block.get("is_error") and not block.get("content"):
                block = block | {"content": "(no output)"}  # the API rejects an empty error
            kept.append(block)
    return kept


def _is_whole(block: Json, kind: str) -> bool:
    required = _REQUIRED.get(kind, {})
    return all(map(isinstance, map(block.get, required), required.values()))


def unmarked(block: Json) -> Json:
    if "cache_control" not in block:
        return block
    return {key: value for key, value in block.items() if key != "cache_control"}


def has_known_role(role: object, known: tuple[str, ...], warnings: Counter[str]) -> bool:
    """An unknown one is named in a warning, since the figures would otherwise be wrong without a word."""
    if role not in known:
        warnings[f"messages with the unknown role {role!a:.40}"] += 1
    return role in known


def chat_reply(message: object, warnings: Counter[str]) -> list[Json]:
    """The blocks of an assistant's message in the Chat Completions form."""
    uses = [
        tool_use(call.get("id"), dig(call, "function", "name"), dig(call, "function", "arguments"))
        for call in listed(dig(message, "tool_calls"))
    ]
    return blocks(dig(message, "content"), warnings) + blocks(uses, warnings)


def string(value: object) -> str:
    """Empty for anything else."""
    return value if isinstance(value, str) else ""


def listed(value: object) -> list[Json]:
    """The objects of a list. Empty for anything else."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def tokens(usage: object, key: str) -> int:
    count = usage.get(key) if isinstance(usage, dict) else None
    if isinstance(count, str) and count.isdecimal():
        count = float(count)
    return int(count) if isinstance(count, (int, float)) and 0 < count < 2**53 else 0


def seconds(time: object) -> float | None:
    """Unix seconds, from those, from milliseconds or from ISO 8601. Without a zone it is UTC, on any machine."""
    try:
        number = float(str(time))
    except ValueError:
        try:
            moment = datetime.fromisoformat(str(time).strip().upper())
        except ValueError:
            return None
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    number = number / 1000 if number > _LATEST_SECONDS else number
    return number if 0 <= number <= _LATEST_SECONDS else None
