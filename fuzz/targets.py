"""What must hold for any bytes given to a parser of ours. Each target comes with the samples that it starts from."""

import gzip
import io
import json
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path

import brotli
import zstandard
from mitmproxy.io import FlowWriter
from mitmproxy.io.har import request_to_flow

from pager.core.history import Caller
from pager.core.models import bundled_models
from pager.dialects.base import Undecodable, Unpageable
from pager.dialects.compression import decompress
from pager.dialects.messages import Messages
from pager.dialects.openai import Chat, Responses
from pager.doctor.standin import Api, events
from pager.engine.engine import Engine
from pager.engine.state.branch import Branch
from pager.engine.state.volatile import VolatileRecords
from policies import Decision
from tests.support import messages, openai
from traces.read import NotATrace, parse

DIALECT = Messages(bundled_models())
_PACKERS = {"gzip": gzip.compress, "deflate": zlib.compress, "br": brotli.compress, "zstd": zstandard.compress}


class FoldAll:
    def decide(self, moment):
        moment.quote(moment.pages, True)
        return Decision(moment.pages, major=True)


def _request_samples():
    wire = messages.Messages()
    picture = {"type": "image", "source": {"type": "base64", "data": "R0lGODlhEAAQAAAAAA=="}}
    uses = [wire.read("/a.py", "1\tx = 1\n" * 30), wire.run("make", [messages.text("\ud83d"), picture], error=True)]
    for last in (wire.recall(page="c0", offset=2), wire.recall(query="x ="), *wire.lasting("Mine.")[3:]):
        history = wire.prompt("Hello.")
        for number, use in enumerate([*uses, last]):
            calls = {f"c{number}": use}
            history += [{"role": "assistant", "content": wire.reply("Hmm.", "", calls)}, *wire.results(calls)]
        history += [{"role": "assistant", "content": "Done."}, *wire.prompt("More.")]
        for guarded in (False, True):
            yield wire.body(wire.models[guarded], history, guarded, system="Be brief.")


_REQUESTS = list(_request_samples())
_EARLIER = DIALECT.decode(_REQUESTS[0], Caller(), None)


def requests(body, dialect=DIALECT, earlier=_EARLIER):
    """It is refused, or keeps its meaning, reads the same after another request, and can be paged."""
    try:
        request = dialect.decode(body, Caller("session"), None)
    except (Undecodable, Unpageable):
        return
    again = dialect.encode(request, request.tools, [link.message for link in request.history])
    assert _meaning(again) == _meaning(body)
    assert dialect.decode(body, Caller(), earlier).history[-1].head == request.history[-1].head
    engine = Engine(dialect, VolatileRecords(), FoldAll(), bundled_models())
    with suppress(Unpageable):
        steps = [engine.step(Branch(dialect), request, 0) for _ in range(2)]
        views = [dialect.encode(request, step.tools, step.messages) for step in steps]
        assert steps[0].failures == [] and _meaning(views[0]) == _meaning(views[1])


def responses(body, dialect=DIALECT):
    """Streamed or plain, it always yields a reply, whose usage can be priced."""
    reply = dialect.reply(body)
    assert reply.usage is None or bundled_models()[reply.model].cost(reply.usage) >= 0


def _response_samples():
    wire = messages.Messages()
    reply = wire.reply("Hmm.", "Look.", {"c0": wire.recall(page="a")})
    message = Api().answer(json.loads(wire.body(wire.models[0], wire.prompt("Hello."))), reply=reply).message
    return [json.dumps(message).encode(), b"".join(events(message)), b'{"error": {"message": "No."}}']


def compression(data):
    """Any bytes are unpacked or refused, and come back whole from each packing."""
    for name, pack in _PACKERS.items():
        with suppress(Undecodable):
            decompress(data, name)
        assert decompress(pack(data), name) == data


def traces(data):
    with suppress(NotATrace):
        assert all(trace.calls for trace in parse("sample", data))


def _trace_samples():
    folder, flows = Path("tests/traces/samples"), io.BytesIO()
    for entry in json.loads((folder / "chat.har").read_bytes())["log"]["entries"]:
        FlowWriter(flows).add(request_to_flow(entry))
    return [*(path.read_bytes() for path in sorted(folder.iterdir())), flows.getvalue()]


def _meaning(body):
    return json.loads(body.decode(errors="surrogateescape"), parse_int=str, parse_float=str)


def _openai_targets(dialect, wire):
    def sample(last):
        history = wire.prompt("Hello.")
        for number, use in enumerate([*[wire.run(f"make {n}", "x = 1\n" * 30) for n in range(5)], last, None]):
            calls = {f"c{number}": use} if use else {}
            response = wire.answer(wire.body(wire.models[0], history), 0, wire.reply("Hmm.", "Next.", calls))
            history += [*response.added, *wire.results(calls)]
        return wire.body(wire.models[0], history + wire.prompt("More.")).replace(
            b"You write code. ", b""
        ), response.body

    bodies, streams = zip(*map(sample, [wire.recall(page="c0"), *wire.lasting("Mine.")[2:]]), strict=True)
    earlier = dialect.decode(bodies[0], Caller(), None)
    return {
        f"{dialect.name}-requests": (partial(requests, dialect=dialect, earlier=earlier), list(bodies)),
        f"{dialect.name}-responses": (partial(responses, dialect=dialect), list(streams[:1])),
    }


TARGETS = {
    **_openai_targets(Responses(bundled_models()), openai.Responses()),
    **_openai_targets(Chat(bundled_models()), openai.Chat()),
    "requests": (requests, _REQUESTS),
    "responses": (responses, _response_samples()),
    "compression": (compression, [pack(b"some text " * 20) for pack in _PACKERS.values()]),
    "traces": (traces, _trace_samples()),
}
