import copy
import json

import pytest

from pager.core.cache import FIVE_MINUTES, ONE_HOUR, Usage
from pager.doctor.standin import events
from tests.support.recordings import MODEL, figures
from traces.generate import generate
from traces.read import read


def requests(trace):
    return [
        {"model": call.model, "system": "Be brief.", "messages": copy.deepcopy(history)}
        for call, history in trace.histories()
    ]


def chat(*words):
    roles = ("user", "assistant")
    return {"model": "m", "messages": [{"role": roles[n % 2], "content": said} for n, said in enumerate(words)]}


def histories(trace):
    return [copy.deepcopy(history) for _, history in trace.histories()]


def replies(trace):
    return [call.reply[0]["text"] for call in trace.calls]


def test_interleaved_conversations_are_told_apart_and_each_reply_is_found_in_the_next_request(load):
    originals = [generate(40, seed) for seed in (1, 2)]
    traces = load(*(request for pair in zip(*map(requests, originals), strict=True) for request in pair))
    for trace, original in zip(traces, originals, strict=True):
        assert [(call.keep, call.added) for call in trace.calls] == [(call.keep, call.added) for call in original.calls]
        assert [call.reply for call in trace.calls[:-1]] == [call.reply for call in original.calls[:-1]]
        assert trace.warnings["calls without a finished reply"] == 1
        assert trace.calls[0].preamble is trace.calls[-1].preamble


def test_conversations_may_open_with_the_same_words(load):
    traces = load(chat("hi"), chat("hi"), chat("hi", "A", "a"), chat("hi", "B", "b"))
    assert [replies(trace) for trace in traces] == [["A", "(not recorded)"], ["B", "(not recorded)"]]


def test_retries_and_failed_requests_are_not_calls(load):
    failed = {"request": chat("a", "A", "x"), "response": {"body": {"type": "error", "error": {"type": "overloaded"}}}}
    [trace] = load(chat("a"), chat("a"), failed, chat("a", "A", "b"), chat("a", "A", "b"))
    assert len(trace.calls) == 2
    assert (trace.warnings["repeated requests skipped"], trace.warnings["failed requests skipped"]) == (2, 1)


def test_a_log_may_start_midway(load):
    [trace] = load(chat("a", "A", "b"), chat("a", "A", "b", "B", "c"))
    assert [(call.keep, len(call.added)) for call in trace.calls] == [(0, 3), (4, 1)]
    assert trace.warnings["replies that follow no logged request, not billed"] == 1


def test_the_reason_for_a_cache_miss_is_kept(load):
    response = {"content": "A", "diagnostics": {"cache_miss_reason": {"type": "tools_changed"}}}
    assert load({"request": chat("a"), "response": response})[0].calls[0].miss_reason == "tools_changed"


def test_a_client_that_edits_its_history_is_followed(load):
    sent = requests(generate(8, system_messages=False))
    for request in sent:
        for message in request["messages"][2:-3:2]:
            message["content"] = [
                block | {"content": "…"} if "content" in block else block for block in message["content"]
            ]
    [trace] = load(*sent)
    assert histories(trace) == [request["messages"] for request in sent]
    assert trace.warnings["calls without a finished reply"] == 1


@pytest.mark.parametrize(
    ("marker", "ttl"), [({"type": "ephemeral"}, FIVE_MINUTES), ({"ttl": "1h"}, ONE_HOUR), (None, 0)]
)
def test_markers_give_the_ttl_and_are_not_part_of_the_history(load, marker, ttl):
    marked = [{"type": "text", "text": "a", "cache_control": marker}]
    [trace] = load(chat(marked), chat("a", "A", "b") | {"cache_control": marker})
    assert [(call.keep, call.ttl) for call in trace.calls] == [(0, ttl), (2, ttl)]
    assert "cache_control" not in json.dumps(histories(trace))


def test_a_wrapper_gives_the_time_the_usage_and_the_last_reply(samples):
    [trace] = read(samples / "messages.jsonl")
    last = trace.calls[-1]
    assert (last.time - trace.calls[0].time, last.usage, last.id) == (20, Usage(3, 9060, 0, 70, 12), "msg_3")
    assert last.reply == [{"type": "text", "text": "Sunday is missing from hours.py."}]
    assert not trace.warnings


def test_bodies_may_be_nested_or_stored_as_strings(load):
    response = {"status": 200, "body": json.dumps({"content": [{"type": "text", "text": "A"}]})}
    [trace] = load({"request": {"timestamp": 5, "body": json.dumps(chat("a"))}, "response": response})
    assert (replies(trace), trace.calls[0].time) == (["A"], 5)


def logged(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def test_claude_trace_keeps_its_streamed_usage(samples, load):
    pairs = [
        {
            "request": {"timestamp": pair["time"], "url": "https://api.example/v1/messages", "body": pair["request"]},
            "response": {
                "status_code": 200,
                "body": {},
                "body_raw": b"".join(events(pair["response"] | {"stop_reason": "end_turn"})).decode(),
            },
        }
        for pair in logged(samples / "messages.jsonl")
    ]
    assert load(*pairs)[0].calls == read(samples / "messages.jsonl")[0].calls


def test_chat_completions_give_their_preamble_results_and_usage(samples, sent):
    [trace] = read(samples / "chat.jsonl")
    last = trace.calls[-1]
    assert sent(trace)[-1].endswith("Sundays? bash hours.py bash OPEN = ['Mon', 'Sat']")
    assert (last.preamble.system[0]["text"], last.preamble.tools[0]["name"]) == ("Be brief.", "bash")
    assert (last.usage, trace.warnings) == (Usage(3, 9060, 70, 0, 12), {})


def test_litellms_records_read_like_plain_ones(samples, load):
    records = [
        {
            "startTime": pair["time"],
            "model": pair["request"]["model"],
            "messages": pair["request"]["messages"],
            "model_parameters": {"tools": pair["request"]["tools"]},
            "response": pair["response"],
        }
        for pair in logged(samples / "chat.jsonl")
    ]
    [trace] = load(*records, records[0] | {"cache_hit": True}, records[0] | {"status": "failure"})
    assert trace.calls == read(samples / "chat.jsonl")[0].calls
    assert trace.warnings == {"requests that the gateway answered itself skipped": 1, "failed requests skipped": 1}


def test_a_responses_request_is_read_unless_the_server_kept_its_history(load, sent):
    call = {"type": "function_call", "call_id": "c", "name": "ls", "arguments": "{}"}
    items = [{"role": "user", "content": "a"}, call, {"type": "function_call_output", "call_id": "c", "output": "1"}]
    first, second = ({"model": "gpt-5.2", "input": items[:length]} for length in (1, 3))
    [trace] = load(first, second, first | {"previous_response_id": "resp_2"})
    assert (sent(trace), trace.warnings["requests whose history the server kept skipped"]) == (["a", "a ls 1"], 1)


def test_a_request_for_a_summary_that_belongs_to_no_conversation_is_billed_as_sent(tmp_path):
    asking = chat("Your task is to create a detailed summary of the conversation so far.")
    (tmp_path / "log.json").write_text(json.dumps(asking | {"model": MODEL, "tools": [{"name": "Read"}]}))
    assert figures("replay", tmp_path / "log.json")["bill"] == 1
