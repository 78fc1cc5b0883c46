"""Connections that stall or break, with the test playing the upstream by hand."""

import json
import os
import select
import signal
import socket
import sys
from http.client import IncompleteRead
from pathlib import Path
from threading import Thread

import pytest

from pager.dialects.limits import MAX_BODY
from tests.support.network import BODY, HEADERS, ask, reset, send
from tests.support.programs import Serving, log_of

STREAM = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
WHOLE = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n{}"
PING = b'event: ping\ndata: {"type": "ping"}\n\n'

endings = pytest.mark.parametrize("end", [socket.socket.close, reset])


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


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


def test_a_stream_goes_on_after_the_machine_has_slept(upstream, proxy, mode):
    client = send(proxy.connect(mode))
    with upstream.accept() as server:
        server.sendall(STREAM + chunk(PING))
        response = client.getresponse()
        proxy.process.send_signal(signal.SIGSTOP)
        server.sendall(chunk(PING) + chunk(b""))
        proxy.process.send_signal(signal.SIGCONT)
        assert response.read() == PING * 2


def test_a_connection_that_a_change_of_network_has_killed_costs_one_retry(upstream, proxy, mode):
    client = send(proxy.connect(mode))
    server = upstream.accept()
    server.sendall(WHOLE)
    client.getresponse().read()
    send(client)
    server.recv(1)
    reset(server)  # as a router does that has forgotten the connection
    with pytest.raises(ConnectionError):
        client.getresponse()
    assert not upstream.is_called_again()
    send(client)
    with upstream.accept() as server:
        server.sendall(WHOLE)
        assert client.getresponse().read() == b"{}"


@pytest.mark.skipif(not Path("/proc/net/tcp").exists(), reason="only Linux shows a socket's timers")
def test_a_silent_upstream_connection_is_probed_within_a_minute(upstream, proxy):
    client = send(proxy.connect())
    with upstream.accept() as server:
        server.sendall(STREAM)  # which acknowledges the request, so that no other timer runs
        client.getresponse()
        ends = [f"0100007F:{end[1]:04X}" for end in (server.getpeername(), server.getsockname())]
        [row] = (row for row in map(str.split, Path("/proc/net/tcp").read_text().splitlines()) if row[1:3] == ends)
    timer, hundredths = (int(field, 16) for field in row[5].split(":"))
    assert (timer, hundredths < 6000) == (2, True)


@pytest.mark.parametrize("sized", [True, False])
def test_a_body_past_the_apis_limit_is_relayed_before_it_has_ended(upstream, proxy, sized):
    client, megabyte = proxy.connect(), bytes(1 << 20)
    framing = {"content-length": str(MAX_BODY + 1)} if sized else {"transfer-encoding": "chunked"}
    start = [megabyte] if sized else [chunk(megabyte)] * ((MAX_BODY >> 20) + 1)
    sending = Thread(target=send, args=(client, start), kwargs={"headers": framing})
    sending.start()
    with upstream.listener.accept()[0] as server, server.makefile("rb") as request:
        assert request.readline().startswith(b"POST /v1/messages ")
        assert len(request.read(len(start) << 20)) == len(start) << 20
        sending.join()
        server.sendall(b"HTTP/1.1 413 Too Large\r\ncontent-length: 2\r\n\r\n{}")
        response = client.getresponse()
        assert (response.status, response.read()) == (413, b"{}")
        client.close()


def test_endless_headers_end_the_connection(proxy):
    with socket.create_connection(("127.0.0.1", proxy.port)) as client, pytest.raises(ConnectionError):
        client.sendall(b"GET / HTTP/1.1\r\nx: " + b"x" * (64 << 20))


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


@pytest.fixture
def faulty(upstream, tmp_path):
    """A proxy whose engine first reads the file that a request names: it fails on a missing one and waits on a pipe."""
    script = """from pager.cli.main import main
from pager.service.service import Service
begin = Service.begin
def faulty(self, path, headers, *rest):
    open(headers.get("x-read", "/dev/null")).read()
    return begin(self, path, headers, *rest)
Service.begin = faulty
main()"""
    with Serving(tmp_path, upstream.url, program=(sys.executable, "-c", script)) as proxy:
        yield proxy


def test_a_slow_request_holds_nobody_up_and_is_not_sent_once_its_client_has_left(upstream, faulty, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    slow = send(faulty.connect(), headers={"x-read": str(tmp_path / "pipe")})
    with (tmp_path / "pipe").open("w"):
        slow.close()
        client = send(faulty.connect())
        with upstream.accept() as server:
            server.sendall(WHOLE)
            assert client.getresponse().read() == b"{}"
    assert not upstream.is_called_again()


def test_an_error_on_the_way_to_the_engine_sends_nothing_and_logs_no_header(upstream, faulty):
    status, body = ask(faulty.connect(), headers={"x-read": "/no/such/SECRET"})
    assert (status, json.loads(body)["error"]["type"]) == (500, "api_error")
    assert not upstream.is_called_again()
    log = str(log_of(faulty.home))
    assert ("FileNotFoundError" in log, "SECRET" in log) == (True, False)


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
