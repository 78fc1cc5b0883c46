import gzip
import json
import threading
from contextlib import closing
from http.client import HTTPConnection, IncompleteRead

import anthropic
import pytest

from pager.doctor.standin import CacheRules, Rejected, Scripted, StandIn
from pager.doctor.standin.client import Client
from traces.generate import generate

BODY = {"model": "claude-opus-5-6", "max_tokens": 9, "messages": [{"role": "user", "content": "hi"}]}
REPLY = [
    {"type": "thinking", "thinking": "Hm."},
    {"type": "text", "text": "Reading…"},
    {"type": "tool_use", "id": "a", "name": "Read", "input": {"path": "é"}},
]


@pytest.fixture
def standin():
    with StandIn(lambda request: REPLY) as standin:
        yield standin


@pytest.fixture
def connection(standin):
    with closing(HTTPConnection("127.0.0.1", standin.port, timeout=30)) as connection:
        yield connection


def send(connection, method="POST", path="/v1/messages", body=None, **headers):
    connection.request(method, path, json.dumps(BODY) if body is None else body, headers)
    return connection.getresponse()


def test_the_sdk_gets_the_same_message_streamed_and_plain(standin):
    http = anthropic.DefaultHttpxClient(trust_env=False)
    with anthropic.Anthropic(base_url=standin.url, api_key="fake", http_client=http) as sdk:
        plain = sdk.messages.create(**BODY)
        with sdk.messages.stream(**BODY) as stream:
            streamed = stream.get_final_message()
        counted = sdk.messages.count_tokens(model=BODY["model"], messages=BODY["messages"])
        with pytest.raises(anthropic.BadRequestError, match="first message"):
            sdk.messages.create(**BODY | {"messages": []})
    assert streamed.id != plain.id
    assert streamed.model_dump(exclude_none=True) | {"id": plain.id} == plain.model_dump(exclude_none=True)
    assert (plain.content[2].input, plain.stop_reason) == ({"path": "é"}, "tool_use")
    assert counted.input_tokens == plain.usage.input_tokens
    assert len(standin.rejections) == 1


def test_the_sdk_finds_the_reason_for_a_miss_in_a_plain_message_and_at_the_start_of_a_stream(standin):
    body = BODY | {"diagnostics": {"previous_message_id": "msg_unknown"}}
    http = anthropic.DefaultHttpxClient(trust_env=False)
    with anthropic.Anthropic(base_url=standin.url, api_key="fake", http_client=http) as sdk:
        plain = sdk.messages.create(**body)
        start, *_ = sdk.messages.create(**body, stream=True)
    assert plain.diagnostics.cache_miss_reason.type == "previous_message_not_found"
    assert start.message.diagnostics == plain.diagnostics


def test_both_apis_get_the_servers_rules():
    rules = CacheRules(hits=False)
    with StandIn(rules=rules) as standin:
        assert standin.api.rules == standin.openai.rules == rules


def test_a_compressed_and_chunked_request_is_answered_and_recorded_as_it_came(standin, connection):
    raw = gzip.compress(json.dumps(BODY).encode())
    response = send(connection, path="/v1/messages?beta=true", body=[raw[:9], raw[9:]], **{"Content-Encoding": "gzip"})
    [call] = standin.calls
    assert (call.path, call.raw, call.json) == ("/v1/messages?beta=true", raw, BODY)
    assert json.load(response)["usage"]["input_tokens"] == call.usage.uncached


def test_one_connection_outlives_a_greeting_an_unknown_path_and_a_bad_body(connection):
    hello = send(connection, "HEAD", "/api/hello", b"")
    assert (hello.status, hello.read()) == (200, b"")
    socket = connection.sock
    assert json.load(send(connection, "GET", "/v1/models", b""))["error"]["type"] == "not_found_error"
    assert json.load(send(connection, body=b"{"))["error"]["type"] == "invalid_request_error"
    assert json.load(send(connection))["type"] == "message"
    assert connection.sock is socket


def test_auto_mode_gets_a_verdict_on_each_call(connection):
    body = BODY | {"stream": True, "safeguards": [{"type": "dangerous_tool_use"}]}
    *_, delta, _ = [json.loads(line[5:]) for line in send(connection, body=json.dumps(body)) if line[:5] == b"data:"]
    [verdicts] = delta["delta"]["safeguard_results"]
    assert verdicts["status"]["tool_uses"]["a"]["outcome"] == "not_flagged"


def test_a_scripted_response_arrives_chunk_by_chunk_and_can_be_cut(standin, connection):
    seen = threading.Event()

    def chunks():
        yield b"first"
        seen.wait(30)
        raise ConnectionError

    standin.model = lambda request: Scripted(529, {"retry-after": "1"}, chunks())
    response = send(connection)
    assert (response.status, response.headers["retry-after"], response.read(5)) == (529, "1", b"first")
    seen.set()
    with pytest.raises(IncompleteRead):
        response.read()


def test_the_client_plays_a_conversation_on_a_warm_cache_and_survives_an_unknown_tool(standin):
    trace = generate(12)
    unknown = [{"type": "tool_use", "name": "Unheard", "input": {}}]
    replies = iter([unknown, *(call.reply for call in trace.calls)])
    standin.model = lambda request: next(replies)
    with Client(standin.url, trace.calls[0].model, trace.calls[0].preamble) as client:
        for call in trace.calls:
            assert client.say(call.added, now=1) == standin.calls[-1].reply
        with pytest.raises(Rejected, match="not valid JSON"):
            client.post(b"{", now=1)
    assert "No such tool available: Unheard" in standin.calls[1].json["messages"][-1]["content"][0]["content"]
    usages = [call.usage for call in standin.calls[:-1]]
    assert [usage.read for usage in usages[1:]] == [usage.context for usage in usages[:-1]]
