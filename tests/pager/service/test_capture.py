import gzip
import hashlib
import json
import shutil
import stat
import sys
import threading
from collections import Counter
from contextlib import closing
from types import SimpleNamespace

import pytest

from pager.doctor.standin import Scripted, StandIn
from pager.doctor.standin.client import Client
from pager.home.config import Config
from pager.service.capture import writer
from pager.service.capture.files import File
from pager.service.capture.format import Unpacker
from pager.service.service import Service
from replay.demo.model import ScriptedModel
from replay.demo.play import play
from tests.support.programs import CTXPAGER, Serving, execute
from tests.support.stores import eventually, requests
from traces.find import find
from traces.formats.capture import lines
from traces.generate import generate
from traces.read import NotATrace, parse, read

KEY = "sk-ant-api03-0123456789abcdefghij"
REPLY = b'{"content": [{"type": "text", "text": "OK."}], "usage": {"input_tokens": 10}}'


def captured(folder):
    """Each line with its body and its config."""
    [path] = folder.iterdir()
    unpacker = Unpacker()
    found = lines(path.name, path.read_bytes().splitlines(), unpacker, Counter())
    return [(line, unpacker.body(line), json.loads(unpacker.texts[line.config])) for line in found]


def capturing(folder):
    return closing(Service(folder / "home", lambda _: None, replay_clock=True, capture=folder / "capture"))


def send(service, headers, body, status=200, response=REPLY):
    transit = service.begin("/v1/messages", headers, body)
    transit.respond(status, {})
    transit.feed(response)
    transit.finish()
    return transit.event


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    """A conversation with collections and recalls, through the real proxy with a policy that is not the default."""
    folder, trace = tmp_path_factory.mktemp("session"), generate(90, seed=2)
    options = "--replay-clock", "--capture", folder / "capture", "--policy", "frugal", "--max-context", "30000"
    with StandIn() as api, Serving(folder, api.url, *options) as proxy:
        api.model = model = ScriptedModel()
        with Client(proxy.url, trace.calls[0].model, trace.calls[0].preamble, trace.session) as client:
            for call in trace.calls:
                model.cue(call.reply)
                client.say(call.added, call.time)
    assert model.faults
    return SimpleNamespace(folder=folder / "capture", trace=trace, received=api.received)


def test_it_replays_to_the_very_views_that_were_sent(session, tmp_path):
    recorded = captured(session.folder)
    sent = [request.raw for request in session.received]
    assert [line.view for line, _, _ in recorded] == [hashlib.sha256(view).hexdigest() for view in sent]
    assert sum(bool(line.event.collection) for line, _, _ in recorded) > 1
    with closing(Service(tmp_path, lambda _: None, Config.of(recorded[0][2]), replay_clock=True)) as service:
        for (line, body, _), view in zip(recorded, sent, strict=True):
            transit = service.begin(line.event.path, line.headers | {"x-replay-time": str(line.event.time)}, body)
            assert (transit.body or body) == view
            transit.respond(line.event.status, {})
            transit.feed(line.response.encode())
            transit.finish()


def test_its_trace_is_the_conversation_that_there_would_have_been_without_paging(session):
    [trace] = [trace for path in find([session.folder]) for trace in read(path)]
    assert (trace.format, trace.session, trace.warnings) == ("capture", session.trace.session, {})

    def facts(call):
        reply = [block for block in call.reply if block["type"] != "thinking"]  # the stand-in signs it anew
        return call.time, call.model, call.keep, call.added, reply, call.preamble, call.ttl, call.compacted

    assert list(map(facts, trace.calls)) == list(map(facts, session.trace.calls))
    with StandIn() as direct:
        unpaged = play(session.trace, direct, direct.url).usages
    assert session.received[-1].usage.context < 0.6 * unpaged[-1].context
    for tokens in (lambda usage: usage.context, lambda usage: usage.read, lambda usage: usage.write_1h):
        estimate = sum(tokens(call.usage) for call in trace.calls)
        assert estimate == pytest.approx(sum(map(tokens, unpaged)), rel=0.1)


def test_it_is_private(session):
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (session.folder, *session.folder.iterdir())]
    assert modes == [0o700, 0o600]


def test_it_holds_no_credential_wherever_one_appears(tmp_path, standin):
    headers, body = next(requests(generate(1)))
    body = json.loads(body) | {"mcp_servers": [{"name": "a", "authorization_token": "MCP-SECRET"}]}
    body["messages"][0]["content"][0]["text"] = f"env says ANTHROPIC_API_KEY={KEY}"
    headers |= {"x-api-key": KEY, "authorization": "Bearer HEADER-SECRET", "x-gateway": "OTHER-SECRET"}
    standin.model = lambda _: Scripted(401, {"set-cookie": "COOKIE-SECRET"}, [b'{"error": "bad %b"}' % KEY.encode()])
    upstream = standin.url.replace("//", "//me:URL-SECRET@")
    with Serving(tmp_path, upstream, "--capture", tmp_path / "capture") as proxy, closing(proxy.connect()) as client:
        client.request("POST", "/v1/messages?key=QUERY-SECRET", json.dumps(body), headers)
        assert KEY.encode() in client.getresponse().read()
    [path] = (tmp_path / "capture").iterdir()
    text = path.read_text()
    assert "SECRET" not in text and KEY not in text and text.count("[credential]") == 2


def test_it_grows_linearly_across_restarts(tmp_path):
    calls, sizes = list(requests(generate(160))), []
    for start in range(0, 160, 40):
        with capturing(tmp_path) as service:
            for call in calls[start : start + 40]:
                send(service, *call)
        sizes.append(sum(path.stat().st_size for path in (tmp_path / "capture").iterdir()))
    assert sizes[-1] - sizes[0] < 2 * (len(calls[-1][1]) - len(calls[39][1])) + 120 * 1200
    assert [body for _, body, _ in captured(tmp_path / "capture")] == [body for _, body in calls]


def test_a_torn_last_line_costs_only_its_own_request(tmp_path):
    calls = list(requests(generate(6)))
    with capturing(tmp_path) as service:
        for call in calls[:3]:
            send(service, *call)
    [path] = (tmp_path / "capture").iterdir()
    path.write_bytes(path.read_bytes()[:-50])
    assert [(len(trace.calls), trace.warnings) for trace in read(path)] == [(2, {"broken lines skipped": 1})]
    with capturing(tmp_path) as service:
        for call in calls[3:]:
            send(service, *call)
    assert [body for _, body, _ in captured(path.parent)] == [body for _, body in calls[:2] + calls[3:]]


def test_a_capture_that_is_deleted_starts_anew(tmp_path):
    first, second = requests(generate(2))
    with capturing(tmp_path) as service:
        send(service, *first)
        eventually(lambda: any(path.stat().st_size for path in tmp_path.glob("capture/*")))
        shutil.rmtree(tmp_path / "capture")
        send(service, *second)
    assert [body for _, body, _ in captured(tmp_path / "capture")] == [second[1]]


def test_a_disk_that_hangs_holds_up_no_request_and_the_loss_is_reported(tmp_path, monkeypatch):
    disk = threading.Event()
    monkeypatch.setattr(File, "append", lambda *_: disk.wait())
    monkeypatch.setattr(writer, "MAX_WAITING", 1)
    with capturing(tmp_path) as service:
        events = [send(service, *call) for call in requests(generate(3))]
        disk.set()
    assert events[-1].failures == ["a request is missing from the capture (the disk is too slow)"]


def test_only_the_steps_of_a_conversation_are_calls_and_a_compaction_is_marked(tmp_path):
    trace = generate(30, compact_every=10)
    with capturing(tmp_path) as service:
        for call, (headers, body) in zip(trace.calls, requests(trace), strict=True):
            reply = json.dumps({"content": call.reply, "usage": {"input_tokens": 9000}}).encode()
            send(service, headers, body, 529, b'{"error": {"message": "Overloaded"}}')
            send(service, headers, body, 200, b'data: {"type": "message_start", "message": {}}\n\n')
            send(service, headers | {"content-encoding": "gzip"}, gzip.compress(body), 200, reply)
            send(service, headers | {"x-claude-code-request-class": "auxiliary"}, body)
        send(service, headers | {"x-claude-code-agent-id": "helper"}, next(requests(generate(1, seed=9)))[1])
    [path] = (tmp_path / "capture").iterdir()
    main, subagent = read(path)
    assert [(c.keep, c.reply, c.compacted) for c in main.calls] == [(c.keep, c.reply, c.compacted) for c in trace.calls]
    assert any(call.compacted for call in main.calls) and main.warnings == {"failed requests skipped": 60}
    assert (subagent.agent, len(subagent.calls)) == ("helper", 1)


def test_a_session_cannot_name_a_file_and_half_a_character_is_kept(tmp_path):
    body = b'{"model":"m","messages":[{"role":"user","content":"cut \\ud83d"}]}'
    with capturing(tmp_path) as service:
        send(service, {"x-ctxpager-session": "../escaped\udcff"}, body)
    assert [body for _, body, _ in captured(tmp_path / "capture")] == [body]
    [trace] = read(next((tmp_path / "capture").iterdir()))
    assert trace.calls[0].added[0]["content"][0]["text"] == "cut \ufffd"


def test_a_newer_format_and_an_unknown_dialect_are_named(session):
    data = next(session.folder.iterdir()).read_bytes()
    with pytest.raises(NotATrace, match="newer ctxpager"):
        parse("file", data.replace(b'"ctxpager_capture":1', b'"ctxpager_capture":2'))
    with pytest.raises(NotATrace, match="unknown dialect"):
        parse("file", data.replace(b'"dialect":"messages"', b'"dialect":"other"'))


def test_run_captures_into_a_relative_folder(tmp_path, standin):
    agent = """if True:
        import os, urllib.request
        body = b'{"model": "claude-opus-5-6", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}'
        urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", body).read()"""
    options = "--base-url", "--upstream", standin.url, "--capture", "here"
    assert execute(*CTXPAGER, "run", *options, "--", sys.executable, "-c", agent, folder=tmp_path).returncode == 0
    [trace] = read(tmp_path / "here" / "no-session.capture.jsonl")
    assert [(call.reply[0]["text"], call.usage) for call in trace.calls] == [("OK.", standin.received[0].usage)]


@pytest.mark.parametrize("command", [("run", "true"), ("serve", "--port", "0")])
def test_a_folder_that_cannot_be_written_is_named_at_the_start(tmp_path, command):
    (tmp_path / "file").touch()
    result = execute(*CTXPAGER, command[0], "--capture", "file", *command[1:], folder=tmp_path)
    assert result.returncode == 1 and result.stderr.count("\n") == 1 and "--capture" in result.stderr
