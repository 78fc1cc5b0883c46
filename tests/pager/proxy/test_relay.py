"""What a client gets through the proxy is what it would get directly."""

import gzip
import json
from http.client import HTTPConnection

import brotli
import pytest

from pager.doctor.standin import Scripted, StandIn
from pager.doctor.standin.api import say_ok
from pager.doctor.standin.client import no_such_tool
from tests.support.network import BODY, EDITED, REQUEST, ask, send
from tests.support.programs import Serving, log_of

QUOTA = {"anthropic-ratelimit-unified-5h-utilization": "0.42", "Retry-After": "7", "Request-Id": "req_1"}
MESSAGE = json.dumps({"type": "message", "content": [], "usage": {"input_tokens": 5, "output_tokens": 1}}).encode()


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with StandIn() as upstream, Serving(tmp_path_factory.mktemp("relay"), f"{upstream.url}/prefix/") as proxy:
        yield upstream, proxy
    assert [entry for entry in log_of(proxy.home) if entry["level"] == "error"] == []
    assert proxy.process.returncode == 0


@pytest.fixture
def upstream(running):
    running[0].model = say_ok
    running[0].received.clear()
    return running[0]


@pytest.fixture
def proxy(running):
    return running[1]


def whole(connection):
    response = send(connection).getresponse()
    return response.status, response.getheaders(), response.read()


@pytest.mark.parametrize("streamed", [False, True])
def test_the_sdk_gets_the_same_answer_as_directly(upstream, proxy, mode, streamed):
    import anthropic

    def answer(base_url, **transport):
        http = anthropic.DefaultHttpxClient(trust_env=False, **transport)
        with anthropic.Anthropic(api_key="fake", base_url=base_url, http_client=http, max_retries=0) as client:
            if not streamed:
                return client.messages.create(**REQUEST).to_dict() | {"id": "each has its own"}
            with client.messages.stream(**REQUEST) as stream:
                return stream.get_final_message().to_dict() | {"id": "each has its own"}

    upstream.model = lambda _: [
        {"type": "text", "text": "Ünïcode ☃"},
        {"type": "tool_use", "id": "toolu_1", "name": "Read", "input": {"file_path": "a.py"}},
    ]
    direct = answer(upstream.url)
    if mode == "https":
        assert answer("https://api.anthropic.com", proxy=proxy.https_url, verify=proxy.trust()) == direct
    else:
        assert answer(proxy.url) == direct
    assert direct["content"][0]["text"] == "Ünïcode ☃"
    assert upstream.calls[0].raw == upstream.calls[1].raw


@pytest.mark.parametrize("sized", [True, False])
@pytest.mark.parametrize("status", [200, 400, 401, 413, 429, 500, 503, 529])
def test_status_headers_and_body_are_the_upstreams(upstream, proxy, mode, status, sized):
    body = MESSAGE if status == 200 else b'{"type":"error","error":{"type":"x","message":"prompt is too long"}}'
    headers = QUOTA | ({"Content-Length": str(len(body))} if sized else {})
    upstream.model = lambda _: Scripted(status, headers, [body])
    assert whole(proxy.connect(mode)) == whole(HTTPConnection("127.0.0.1", upstream.port))
    assert len(upstream.calls) == 2


@pytest.mark.parametrize(
    ("encoding", "body"),
    [("gzip", gzip.compress(MESSAGE)), ("br", brotli.compress(MESSAGE)), ("gzip", b"damaged"), ("unheard-of", b"\0")],
    ids=["gzip", "brotli", "damaged", "unknown"],
)
def test_a_compressed_response_keeps_its_bytes(upstream, proxy, mode, encoding, body):
    upstream.model = lambda _: Scripted(200, {"content-encoding": encoding}, [body[:5], body[5:]])
    _, headers, got = whole(proxy.connect(mode))
    assert (dict(headers)["content-encoding"], got) == (encoding, body)


def test_a_request_keeps_its_headers_and_query_under_the_upstreams_path(upstream, proxy, mode):
    headers = {"authorization": "Bearer fake", "anthropic-beta": "one,two", "accept-encoding": "br, zstd"}
    assert ask(proxy.connect(mode), path="/v1/messages?beta=true", headers=headers)[0] == 200
    [call] = upstream.calls
    assert call.path == "/prefix/v1/messages?beta=true"
    assert call.headers.items() >= (headers | {"host": f"127.0.0.1:{upstream.port}"}).items()


@pytest.mark.parametrize(
    ("body", "headers"),
    [(EDITED, {}), (gzip.compress(EDITED), {"content-encoding": "gzip"}), ([EDITED[:9], EDITED[9:]], {})],
    ids=["plain", "gzip", "chunked"],
)
def test_a_view_replaces_a_body_however_that_was_framed(upstream, proxy, mode, body, headers):
    assert ask(proxy.connect(mode), body, headers=headers)[0] == 200
    assert upstream.calls[0].json == REQUEST


def test_a_request_with_no_edit_keeps_its_very_bytes_even_compressed(upstream, proxy, mode):
    body = gzip.compress(BODY)
    assert ask(proxy.connect(mode), body, headers={"content-encoding": "gzip"})[0] == 200
    assert upstream.calls[0].raw == body


@pytest.mark.parametrize(
    ("body", "headers"),
    [(b"", {}), (BODY[:-9], {}), (b"\xff\xfe", {}), (b"[" * 100_000, {}), (BODY, {"content-encoding": "gzip"})],
    ids=["empty", "cut", "binary", "deep", "not-gzip"],
)
def test_a_body_that_cannot_be_read_goes_on_as_it_came(upstream, proxy, mode, body, headers):
    assert ask(proxy.connect(mode), body, headers=headers)[0] == 400
    [call] = upstream.calls
    assert (call.raw, call.headers.get("content-encoding")) == (body, headers.get("content-encoding"))


def test_other_paths_are_relayed_on_the_same_connection(upstream, proxy, mode):
    connection = proxy.connect(mode)
    connection.request("HEAD", "/api/hello")
    assert connection.getresponse().read() == b""
    first = connection.sock
    assert ask(connection, BODY * 5000, "/v1/files")[0] == 404
    assert ask(connection)[0] == 200
    assert connection.sock is first
    assert upstream.received[1].raw == BODY * 5000


def test_a_second_proxy_in_a_chain_leaves_the_view_as_it_is(upstream, proxy, tmp_path):
    asking = {"type": "tool_use", "id": "toolu_chain", "name": "mcp__ctxpager__recall", "input": {}}
    added = [{"role": "assistant", "content": [asking]}, {"role": "user", "content": [no_such_tool(asking)]}]
    body = json.dumps(REQUEST | {"messages": REQUEST["messages"] + added}).encode()
    ask(proxy.connect(), body)
    with Serving(tmp_path, proxy.url) as first:
        assert ask(first.connect(), body)[0] == 200
    alone, chained = upstream.calls
    assert chained.raw == alone.raw != body
    assert log_of(proxy.home)[-1]["untouched"] == "another ctxpager has already rendered it"


def test_a_plain_request_for_another_host_is_not_paged(upstream, proxy):
    with StandIn() as other:
        assert ask(HTTPConnection("127.0.0.1", proxy.https_port), path=f"{other.url}/v1/messages")[0] == 200
    assert ([call.raw for call in other.calls], upstream.received) == ([BODY], [])
