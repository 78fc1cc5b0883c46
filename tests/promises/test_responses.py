"""Promise 1: whatever the upstream answers, the client gets it as it would directly."""

from contextlib import closing
from http.client import HTTPConnection

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pager.doctor.standin import Scripted, StandIn
from tests.support.network import EDITED, send
from tests.support.programs import Serving

HEADERS = st.fixed_dictionaries(
    {},
    optional={
        "Content-Type": st.sampled_from(["text/event-stream", "application/json", "text/html; charset=latin-1"]),
        "content-encoding": st.sampled_from(["gzip", "br", "zstd", "identity", "unheard-of"]),
        "x-should-retry": st.just("false"),
        "Retry-After": st.integers(0, 99).map(str),
        "anthropic-ratelimit-unified-status": st.text("abc ,;=é", max_size=8).map(str.strip),
    },
)
CHUNKS = st.lists(
    st.binary(max_size=40)
    | st.sampled_from(
        [
            b'event: message_start\ndata: {"message": {"usage": {"input_tokens": 7}}}\n\n',
            b'data: {"type": "error", "error": {"message": "Overloaded"}}\r\n\r\n',
            b'{"type": "error", "error": {"message": "messages.1: bad"}}',
            b'{"usage": {"input_tokens": "many"}}',
            b"0\r\n\r\n",
            b"x" * 70_000,
        ]
    ),
    max_size=4,
)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with StandIn() as upstream, Serving(tmp_path_factory.mktemp("responses"), upstream.url) as proxy:
        yield upstream, proxy


def response_on(connection, body):
    with closing(connection):
        response = send(connection, body).getresponse()
        return response.status, response.getheaders(), response.read()


@pytest.mark.parametrize("way", ["base-url", "https"])
@settings(max_examples=40, derandomize=True, database=None, deadline=None)
@given(st.sampled_from([200, 200, 400, 401, 413, 429, 500, 529]), HEADERS, CHUNKS, st.booleans())
def test_responses_are_never_changed(running, way, status, headers, chunks, sized):
    upstream, proxy = running
    body = EDITED
    upstream.model = lambda _: [{"type": "text", "text": "OK."}]
    response_on(proxy.connect(way), body)  # once a plan has been accepted, a 400 earns no retry header

    length = {"content-length": str(sum(map(len, chunks)))} if sized else {}
    upstream.model = lambda _: Scripted(status, headers | length, chunks)
    through = response_on(proxy.connect(way), body)
    assert upstream.received[-1].raw != body
    assert through == response_on(HTTPConnection("127.0.0.1", upstream.port), body)
