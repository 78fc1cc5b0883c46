"""Writing a trace as a Claude Code transcript, for tests and benchmarks."""

from collections.abc import Iterator
from datetime import UTC, datetime
from uuid import NAMESPACE_OID, uuid5

import msgspec

from pager.core.cache import Usage
from pager.core.plain import Json
from traces.trace import Call, Trace


def transcript(trace: Trace) -> bytes:
    """A transcript that reads back as `trace`, but for what the format can't hold.

    The preamble and further iterations are lost, the TTL shows only in usage, and a system message becomes text in the
    user's message. A rewind must go back to the start of a turn.
    """
    return msgspec.json.Encoder().encode_lines(_lines(trace))


def _lines(trace: Trace) -> Iterator[Json]:
    common: Json = {"sessionId": trace.session, "cwd": f"/{trace.project}", "isSidechain": bool(trace.agent)}
    if trace.agent:
        common["agentId"] = trace.agent
    if trace.headless:
        common["entrypoint"] = "sdk-cli"
    start = None  # the uuid of the line that the history starts from
    ends: list[str | None] = []  # that of the last line of each message in the history
    for number, call in enumerate(trace.calls):
        del ends[call.keep :]
        parent = ends[-1] if ends else start
        time = datetime.fromtimestamp(call.time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        for index, line in enumerate(_call_lines(call, call.id or f"msg_{trace.session}_{number}")):
            uuid = str(uuid5(NAMESPACE_OID, f"{trace.session}/{trace.agent}/{number}/{index}"))
            yield {"parentUuid": parent, **common, **line, "uuid": uuid, "timestamp": time}
            parent = uuid
            if line["type"] == "system":
                start = uuid
        ends += [parent] * (len(call.added) + 1)


def _call_lines(call: Call, message_id: str) -> Iterator[Json]:
    """As the client does, give each result and each block of the reply a line of its own."""
    if call.compacted:
        yield {"type": "system", "subtype": "compact_boundary", "parentUuid": None}
    for message in call.added:
        results = [block for block in message["content"] if block["type"] == "tool_result"]
        for content in filter(None, [*([result] for result in results), message["content"][len(results) :]]):
            mode = {} if call.auto_mode is None else {"permissionMode": "auto" if call.auto_mode else "default"}
            meta = {"isMeta": True} if message["role"] == "system" else {}
            yield {"type": "user", "message": {"role": "user", "content": content}, **meta, **mode}
    reply: Json = {"id": message_id, "type": "message", "role": "assistant", "model": call.model}
    if call.usage:
        reply["usage"] = _usage(call.usage)
    for block in call.reply:
        yield {"type": "assistant", "message": reply | {"content": [block]}}


def _usage(usage: Usage) -> Json:
    return {
        "input_tokens": usage.uncached,
        "cache_read_input_tokens": usage.read,
        "cache_creation_input_tokens": usage.write_5m + usage.write_1h,
        "cache_creation": {"ephemeral_5m_input_tokens": usage.write_5m, "ephemeral_1h_input_tokens": usage.write_1h},
        "output_tokens": usage.output,
    }
