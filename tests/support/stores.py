"""Records for a store, and generated conversations for a service."""

import os
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from random import Random

import pytest
import zstandard

from pager.core.history import chain
from pager.core.models import bundled_models
from pager.dialects.messages import Messages
from pager.doctor.standin.client import USER_AGENT, request_body
from pager.doctor.standin.reading import encode
from pager.engine.plan.parts import Out
from pager.engine.plan.plan import NO_PLAN, RENDERING, Change
from pager.engine.state.records import Head, Record, Unwritable
from pager.store.opening import open_for_proxy
from pager.store.store import Store
from tests.support.postgres import query
from tests.support.programs import PATIENCE

DIALECT = Messages(bundled_models())
on_both_stores = pytest.mark.parametrize("back_end", ["lmdb", "postgres"])
on_postgres = pytest.mark.parametrize("back_end", ["postgres"])


@contextmanager
def opened(home, limits=None, user=""):
    """A store on the test's back end."""
    with (
        closing(open_for_proxy(home, os.environ["CTXPAGER_STORE"])) as storage,
        closing(Store(home, limits, user, storage)) as store,
    ):
        yield store


def name(number):
    return f"{number:016x}"


def noise(seed, size):
    """Text that compresses to half, so that its size on disk is known."""
    return Random(seed).randbytes(size // 2).hex()


def record(number, *results):
    """A conversation with one page for each of `results`, all of them paged out."""
    history, plan = [], NO_PLAN
    chain(history, DIALECT.message("user", [DIALECT.text(f"prompt {number}")]))
    for index, result in enumerate(results, 1):
        call = DIALECT.tool_call(f"{number}_{index}", "Read", {"file_path": f"/src/file_{index}.py"})
        chain(history, DIALECT.message("assistant", [call]))
        chain(history, DIALECT.message("user", [DIALECT.result(call.call_id, [DIALECT.text(result)])]))
        plan = plan.then(Change(rendering=RENDERING, out={(index, call.call_id): Out("handle", result[:12], index)}))
    return Record([history[-1].head], Head(name(number), plan.id, b""), plan, history, b"lane %d" % number)


def holds(store, record):
    """Whether all of the record can be read back, byte for byte."""
    conversation = record.head.conversation
    sent = [(link.message.role, [bytes(block.wire) for block in link.message.blocks]) for link in record.history]
    return (
        store.heads(record.keys) == {record.keys[0]: record.head}
        and store.history(conversation, record.history[-1].head) == sent
        and store.changes(conversation).items() >= record.plan.changes.items()
    )


def commit_when_free(store, record):
    """As a conversation does, which tries again at its next request."""
    while True:
        try:
            return store.commit(record)
        except Unwritable as error:
            assert "is holding it" in str(error)


# The first is what a stopped ctxpager holds. The second is what one that was killed leaves held, on macOS.
HOLDERS = {
    "folder": "import fcntl, os; fcntl.flock(os.open(os.path.dirname(path), os.O_RDONLY), fcntl.LOCK_EX)",
    "lmdb": "import lmdb; transaction = lmdb.open(path, subdir=False).begin(write=True)",
}


@contextmanager
def held(home, lock):
    """Another process has one of the store's two locks for writing."""
    script = f"import sys; path = sys.argv[1]; {HOLDERS[lock]}; print(flush=True); sys.stdin.read()"
    command = [sys.executable, "-c", script, data_file(home)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        yield


def data_file(home):
    [path] = (home / "store").glob("*.mdb")
    return path


def on_disk(home):
    """Every file, and all that can be unpacked from anywhere in it, whether or not the tree still leads there.

    For a store in PostgreSQL, its rows too.
    """
    found = [path.read_bytes() for path in home.rglob("*") if path.is_file()]
    if url := os.environ.get("CTXPAGER_STORE"):
        found += [key + payload for key, payload in query(url, "SELECT key, payload FROM ctxpager_rows")]
    for data in list(found):
        start = -1
        while (start := data.find(zstandard.FRAME_HEADER, start + 1)) >= 0:
            with suppress(zstandard.ZstdError):
                found.append(zstandard.ZstdDecompressor().decompressobj().decompress(data[start:]))
    return b"".join(found)


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def requests(trace):
    """The headers and body of each call, as the client would send them."""
    for call, history in trace.histories():
        headers = {"user-agent": USER_AGENT, "x-claude-code-session-id": trace.session, "x-replay-time": str(call.time)}
        yield headers, encode(request_body(call.model, call.preamble, history))


def through(service, headers, body):
    """One accepted request."""
    transit = service.begin("/v1/messages", headers, body)
    transit.respond(200, {})
    transit.feed(b'{"usage": {"input_tokens": %d}}' % transit.step.forecast.usage.context)
    transit.finish()
    return transit
