"""What benchmarks/proxy.py measures with: an upstream that does no work, the contenders, and a client."""

import json
import math
import os
import re
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.proxy_dialects import PATHS, openai_stream
from pager.doctor.standin.api import events
from pager.doctor.standin.client import USER_AGENT
from pager.doctor.standin.frames import FRAMES, framed

BIN = Path(sys.executable).parent
TICKS = "x-ticks"  # asks the upstream for a stream of timestamps, for so many seconds at most
TICK_SECONDS = 0.005
PATIENCE = 120  # seconds
LATEST_START = 12  # seconds within which a contender begins the work that it has put off
IDLE = 5  # milliseconds of CPU a second


class Sink(ThreadingHTTPServer):
    """An upstream that notes when it has the whole of each request."""

    def __init__(self, dialect: str = "messages") -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.dialect = dialect
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.arrived = 0.0
        self.ticking = threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    server: Sink
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        size = len(self.rfile.read(int(self.headers["content-length"])))
        if not (seconds := float(self.headers.get(TICKS, 0))):
            self.server.arrived = time.perf_counter()
        usage = {"input_tokens": 1, "cache_read_input_tokens": size // 4, "output_tokens": 1}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-opus-5-6", "usage": usage}
        stream = list(events(message | {"content": [{"type": "text", "text": "OK."}], "stop_reason": "end_turn"}))
        if self.path in (PATHS["responses"], PATHS["chat"]):
            stream = openai_stream(self.path, size // 4)
        kind = b"text/event-stream"
        if self._is_framed():
            kind, stream = FRAMES.encode(), list(map(framed, stream))
        self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-type: %b\r\ntransfer-encoding: chunked\r\n\r\n" % kind)
        self._send(b"".join(stream[:-3]))
        if seconds:
            self._tick(time.perf_counter() + seconds)
        self._send(b"".join(stream[-3:]))
        self._send(b"")

    def _tick(self, until: float) -> None:
        self.server.ticking.set()
        while self.server.ticking.is_set() and time.perf_counter() < until:
            time.sleep(TICK_SECONDS)
            stamp = f"@{time.perf_counter()}@"
            delta = json.dumps(
                {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": stamp}}
            )
            event = f"event: content_block_delta\ndata: {delta}\n\n".encode()
            self._send(framed(event, padding=stamp) if self._is_framed() else event)
        self.server.ticking.clear()

    def _is_framed(self) -> bool:
        return self.path.endswith("/invoke-with-response-stream")

    def _send(self, chunk: bytes) -> None:
        self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def log_message(self, *_: object) -> None:
        pass


class Contender:
    def __init__(self, sink: Sink, port: int, pid: int = 0) -> None:
        self._sink, self._port, self._process = sink, port, Path(f"/proc/{pid}")
        self._connection = HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
        self.path, self.login = PATHS[sink.dialect], {"x-api-key": "not-a-key"}

    def delay(self, body: bytes, session: str) -> float:
        """Milliseconds until the upstream has the whole request; infinite if we gave up."""
        start = time.perf_counter()
        try:
            self._post(self._connection, body, session)
            response = self._connection.getresponse()
        except TimeoutError:
            self.reconnect()
            return math.inf
        answer = response.read()
        if response.status != 200 or self._sink.arrived < start:
            raise RuntimeError(f"{response.status}: {answer[:300]!r}")
        return (self._sink.arrived - start) * 1000

    def reconnect(self) -> None:
        self._connection.close()

    def chunk_delays(self, body: bytes, seconds: float) -> list[float]:
        connection = HTTPConnection("127.0.0.1", self._port, timeout=PATIENCE)
        self._post(connection, body, "stream", seconds)
        response, delays = connection.getresponse(), []
        while data := response.read1():
            now = time.perf_counter()
            delays += [(now - float(sent)) * 1000 for sent in re.findall(rb"@([\d.]+)@", data)]
        return delays

    def cpu_ms(self) -> float:
        if not self._process.exists():
            return 0.0
        clock = (~int(self._process.name) << 3) | 2  # Linux's for that process, which counts threads that have ended
        return 1000 * time.clock_gettime(clock)

    def wait_until_idle(self) -> None:
        """Let it finish what it does in the background, such as ctxpager's page index."""
        if not self._process.exists():
            return
        time.sleep(LATEST_START)
        before = -math.inf
        while (now := self.cpu_ms()) - before > IDLE:
            before = now
            time.sleep(1)

    def peak_mb(self) -> float:
        status = self._process / "status"
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024 if status.exists() else 0

    def _post(self, connection: HTTPConnection, body: bytes, session: str, ticks: float = 0) -> None:
        usual = {"content-type": "application/json", "anthropic-version": "2023-06-01"}
        claude = {"user-agent": USER_AGENT, "x-claude-code-session-id": session}
        caller = claude if self._sink.dialect == "messages" else {"x-ctxpager-session": session}
        connection.request("POST", self.path, body, usual | self.login | caller | {TICKS: str(ticks)})


def commands(headroom: Path | None) -> dict[str, list[str]]:
    """With `{port}`, `{upstream}` and `{home}` to fill in."""
    options = {
        BIN / "mitmdump": "-q --mode reverse:{upstream}@127.0.0.1:{port} --set confdir={home} -s {home}/relay.py",
        BIN / "ctxpager": "serve --port {port} --upstream {upstream} --home {home}",
    }
    if headroom:
        options[headroom.absolute()] = (
            "proxy --port {port} --anthropic-api-url {upstream} --no-rate-limit --no-telemetry "
            "--no-subscription-tracking"
        )
    return {"direct": []} | {program.name: [str(program), *rest.split()] for program, rest in options.items()}


@contextmanager
def started(command: list[str], sink: Sink, variables: Mapping[str, str] | None = None) -> Iterator[Contender]:
    if not command:
        yield Contender(sink, sink.server_port)
        return
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with TemporaryDirectory() as home:
        Path(home, "relay.py").write_text("def responseheaders(flow):\n    flow.response.stream = True\n")
        command = [command[0], *(word.format(port=port, upstream=sink.url, home=home) for word in command[1:])]
        # The sink refuses to be a proxy, so no contender reaches the network.
        offline = {"HTTPS_PROXY": sink.url, "HTTP_PROXY": sink.url, "NO_PROXY": "127.0.0.1", "HF_HUB_OFFLINE": "1"}
        environment = {"PATH": os.defpath, "HOME": home, **(variables or {})} | offline
        quiet = subprocess.DEVNULL
        with subprocess.Popen(command, env=environment, cwd=home, stdout=quiet, stderr=quiet) as process:
            try:
                _wait_for(process, port)
                yield Contender(sink, port, process.pid)
            finally:
                process.kill()


def _wait_for(process: subprocess.Popen[bytes], port: int) -> None:
    while process.poll() is None:
        with suppress(ConnectionError):
            connection = HTTPConnection("127.0.0.1", port)
            connection.request("GET", "/healthz")
            connection.getresponse()
            return
        time.sleep(0.01)
    raise RuntimeError(f"This did not start: {process.args!r}")
