"""Responses that don't end, or that unpack to far more than they seem: the client gets them, and we stay small."""

import gzip
import re
from concurrent.futures import ThreadPoolExecutor
from http.client import IncompleteRead
from pathlib import Path

import pytest

from tests.support.network import send
from tests.support.programs import log_of
from tests.support.stores import eventually

MEGABYTE = 1 << 20
SENT = 150  # megabytes, which stand for no end
ALLOWED = 100 * MEGABYTE


def head(status, *headers):
    return b"\r\n".join([b"HTTP/1.1 %d Status" % status, *headers, b"", b""])


def memory(proxy, field):
    status = Path(f"/proc/{proxy.process.pid}/status").read_text()
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", status)[1])


@pytest.fixture
def staying_small(proxy):
    """Fails if the proxy's memory has grown by much, at any time until the test's request is settled."""
    if not Path("/proc/self/clear_refs").exists():
        pytest.skip("only Linux can reset a process's peak of memory")
    Path(f"/proc/{proxy.process.pid}/clear_refs").write_text("5")
    before, logged = memory(proxy, "VmRSS"), len(log_of(proxy.home))
    yield
    eventually(lambda: len(log_of(proxy.home)) > logged)
    assert memory(proxy, "VmHWM") - before < ALLOWED


@pytest.mark.parametrize(("status", "start"), [(400, b'{"error": ['), (500, b"["), (200, b"{"), (200, b"data: [")])
def test_an_endless_body_is_relayed_and_not_kept(upstream, proxy, staying_small, status, start):
    client, piece = send(proxy.connect()), b"[0]," * (MEGABYTE // 4)

    def pour():
        server.sendall(head(status) + start)
        for _ in range(SENT):
            server.sendall(piece)

    with upstream.accept() as server, ThreadPoolExecutor(1) as thread:
        thread.submit(pour)
        response = client.getresponse()
        assert (response.status, response.read(len(start))) == (status, start)
        assert all(response.read(len(piece)) == piece for _ in range(SENT))
    assert response.read() == b""


@pytest.mark.parametrize("status", [200, 400])
def test_a_small_body_that_unpacks_to_a_huge_one_is_relayed_and_not_unpacked(upstream, proxy, staying_small, status):
    client, body = send(proxy.connect()), gzip.compress(b" " * MEGABYTE) * SENT
    with upstream.accept() as server:
        server.sendall(head(status, b"content-encoding: gzip", b"content-length: %d" % len(body)) + body)
        assert client.getresponse().read() == body


@pytest.mark.parametrize("start", [b"HTTP/1.1 400 Bad\r\nx: ", head(200, b"transfer-encoding: chunked") + b"1;"])
def test_endless_headers_or_framing_end_the_connection(upstream, proxy, mode, start):
    client = send(proxy.connect(mode))
    with upstream.accept() as server, pytest.raises(ConnectionError):
        server.sendall(start + b"x" * (32 * MEGABYTE))
    with pytest.raises((ConnectionError, IncompleteRead)):
        client.getresponse().read()


def test_a_rejection_that_trickles_reaches_the_client_as_it_comes(upstream, proxy, mode):
    client = send(proxy.connect(mode))
    with upstream.accept() as server:
        server.sendall(head(400) + b"first")
        response = client.getresponse()
        assert (response.status, response.read(5)) == (400, b"first")
        server.sendall(b"second")
        assert response.read(6) == b"second"
    assert response.read() == b""


def test_a_rejection_that_is_cut_reaches_the_client_cut(upstream, proxy, mode):
    client = send(proxy.connect(mode))
    with upstream.accept() as server:
        server.sendall(head(400, b"transfer-encoding: chunked") + b"5\r\nfirst\r\n")
    response = client.getresponse()
    assert (response.status, response.read(5)) == (400, b"first")
    with pytest.raises((IncompleteRead, ConnectionError)):
        response.read()
