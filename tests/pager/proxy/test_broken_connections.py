"""Connections that stall or break, with the test playing the upstream by hand."""

import json
import select
import socket
from http.client import IncompleteRead

import pytest

from tests.support.network import BODY, HEADERS, ManualUpstream, ask, reset, send
from tests.support.programs import Serving, log_of

STREAM = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
WHOLE = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n{}"
PING = b'event: ping\ndata: {"type": "ping"}\n\n'

endings = pytest.mark.parametrize("end", [socket.socket.close, reset])


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


@pytest.fixture(scope="module")
def upstream():
    upstream = ManualUpstream()
    with upstream.listener:
        yield upstream


@pytest.fixture(scope="module")
def proxy(upstream, tmp_path_factory):
    with Serving(tmp_path_factory.mktemp("broken"), upstream.url) as proxy:
        yield proxy
    assert [entry for entry in log_of(proxy.home) if entry["level"] == "error"] == []


def test_each_chunk_is_relayed_before_the_next_is_sent(upstream, proxy, mode):
    client = send(proxy.connect(mode))
    with upstream.accept() as server:
        server.sendall(STREAM)
        response = client.getresponse()
        for piece in (PING, PING[:7], PING[7:], b"x"):
            server.sendall(chunk(piece))
            assert response.read(len(piece)) == piece
        server.sendall(chunk(b""))
        assert response.read() == b""


def test_a_silent_upstream_is_silent_for_the_client(upstream, proxy):
    client = send(proxy.connect())
    with upstream.accept() as server:
        assert select.select([client.sock], [], [], 0.3)[0] == []
        server.sendall(WHOLE)
        assert client.getresponse().read() == b"{}"


@endings
def test_an_upstream_that_hangs_up_unanswered_does_so_on_the_client_and_is_not_asked_again(upstream, proxy, mode, end):
    client = send(proxy.connect(mode))
    end(upstream.accept())
    with pytest.raises(ConnectionError):
        client.getresponse()
    assert not upstream.is_called_again()


@endings
@pytest.mark.parametrize("start", [STREAM + chunk(PING), b"HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n" + PING])
def test_a_cut_response_reaches_the_client_cut(upstream, proxy, mode, end, start):
    client = send(proxy.connect(mode))
    server = upstream.accept()
    server.sendall(start)
    response = client.getresponse()
    assert response.read(len(PING)) == PING
    end(server)
    with pytest.raises((IncompleteRead, ConnectionError)):
        response.read()
    assert not upstream.is_called_again()


@pytest.mark.parametrize("streaming", [False, True])
def test_a_client_that_hangs_up_cancels_the_upstream_request(upstream, proxy, mode, streaming):
    client = send(proxy.connect(mode))
    with upstream.accept() as server:
        if streaming:
            server.sendall(STREAM + chunk(PING))
            client.getresponse().read(len(PING))
        client.close()
        assert server.recv(1) == b""


def test_an_idle_connection_that_the_upstream_closed_is_replaced(upstream, proxy, mode):
    client = proxy.connect(mode)
    for _ in range(2):
        send(client)
        with upstream.accept() as server:
            server.sendall(WHOLE)
            assert client.getresponse().read() == b"{}"
            server.shutdown(socket.SHUT_WR)
            assert server.recv(1) == b""


def test_stalled_uploads_hold_nobody_up(upstream, proxy, mode):
    stalled = [proxy.connect(mode) for _ in range(40)]  # more than the proxy has workers
    for connection in stalled:
        connection.request("POST", "/v1/messages", BODY[:20], HEADERS | {"content-length": str(len(BODY))})
    client = send(proxy.connect(mode))
    with upstream.accept() as server:
        server.sendall(WHOLE)
        assert client.getresponse().read() == b"{}"
    for connection in stalled:
        connection.close()
    assert not upstream.is_called_again()


def test_an_unreachable_upstream_gets_an_error_in_the_apis_shape_until_it_is_back(tmp_path):
    with socket.socket() as unready:
        unready.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unready.getsockname()[1]}"
        with Serving(tmp_path, url) as proxy:
            for mode in ("base-url", "https"):
                client = proxy.connect(mode)
                for path in ("/v1/messages", "/v1/files"):
                    status, body = ask(client, path=path)
                    answer = json.loads(body)
                    assert (status, answer["type"], answer["error"]["type"]) == (502, "error", "api_error")
                    assert f"can't reach the upstream {url}" in answer["error"]["message"]
            unready.listen()
            send(client)
            with unready.accept()[0] as server:
                assert server.recv(17) == b"POST /v1/messages"
