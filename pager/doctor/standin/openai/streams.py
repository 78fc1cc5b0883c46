"""A response as server-sent events."""

from collections.abc import Iterator

from pager.core.plain import Json
from pager.doctor.standin.reading import encode


def stream(request: Json, response: Json) -> Iterator[bytes]:
    if "choices" in response:
        counted = (request.get("stream_options") or {}).get("include_usage")
        yield from (b"data: %b\n\n" % encode(chunk) for chunk in _chunks(response) if chunk["choices"] or counted)
        yield b"data: [DONE]\n\n"
    else:
        for number, (kind, fields) in enumerate(_events(response)):
            event = {"type": f"response.{kind}", "sequence_number": number, **fields}
            yield b"event: response.%b\ndata: %b\n\n" % (kind.encode(), encode(event))


def _events(response: Json) -> Iterator[tuple[str, Json]]:
    yield "created", {"response": response | {"status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(response["output"]):
        empty = {key: type(item[key])() for key in ("content", "arguments", "summary") if key in item}
        where = {"output_index": index, "item_id": item["id"]}
        yield "output_item.added", {"output_index": index, "item": item | empty}
        if item["type"] == "message":
            [part] = item["content"]
            yield "content_part.added", where | {"content_index": 0, "part": part | {"text": ""}}
            yield "output_text.delta", where | {"content_index": 0, "delta": part["text"], "logprobs": []}
        elif item["type"] == "reasoning":
            [part] = item["summary"]
            yield "reasoning_summary_part.added", where | {"summary_index": 0, "part": part | {"text": ""}}
            yield "reasoning_summary_text.delta", where | {"summary_index": 0, "delta": part["text"]}
        elif item["type"] == "function_call":
            yield "function_call_arguments.delta", where | {"delta": item["arguments"]}
        yield "output_item.done", {"output_index": index, "item": item}
    yield "completed", {"response": response}


def _chunks(completion: Json) -> Iterator[Json]:
    [choice] = completion["choices"]
    deltas = [{key: value} for key, value in choice["message"].items() if key != "tool_calls" and value]
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        deltas.append({"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]})
        deltas.append({"tool_calls": [{"index": index, "function": {"arguments": call["function"]["arguments"]}}]})
    chunk = completion | {"object": "chat.completion.chunk", "usage": None}
    for delta in [*deltas, {}]:
        ending = None if delta else choice["finish_reason"]
        yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": ending}]}
    yield chunk | {"choices": [], "usage": completion["usage"]}
