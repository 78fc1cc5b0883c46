import gzip
import io
import json

import pytest
from mitmproxy.addons.savehar import SaveHar
from mitmproxy.http import Request, Response
from mitmproxy.io import FlowWriter
from mitmproxy.test.tflow import tflow, ttcpflow

from pager.doctor.standin import events
from traces.fields import seconds
from traces.find import find
from traces.read import NotATrace, parse, read

KEY = "sk-fake-1234"


def flow(path, body=b"", answer=b"", status=200):
    request = Request.make("POST", f"https://api.example{path}?key={KEY}", body, {"x-api-key": KEY})
    return tflow(req=request, resp=Response.make(status, answer, {"content-type": "text/event-stream"}))


def flow_file(flows):
    file = io.BytesIO()
    for each in flows:
        FlowWriter(file).add(each)
    return file.getvalue()


def har(flows):
    return json.dumps(SaveHar().make_har(flows)).encode()


@pytest.fixture
def flows(samples):
    """The sample's requests, with streamed and compressed responses, among other traffic."""
    made = [flow("/telemetry", b"\xff\0"), ttcpflow()]
    for line in (samples / "messages.jsonl").read_text("utf-8").splitlines():
        logged = json.loads(line)
        body, stream = json.dumps(logged["request"]), b"".join(events(logged["response"] | {"stop_reason": "end_turn"}))
        call = flow("/v1/messages", body, stream)
        call.request.timestamp_start = seconds(logged["time"])
        call.response.encode("br")
        made += [flow("/v1/messages/count_tokens", body), flow("/v1/messages", body, status=529), call]
    return made


@pytest.mark.parametrize("save", [flow_file, har, lambda flows: gzip.compress(flow_file(flows))])
def test_what_mitmproxy_saved_reads_like_a_log(tmp_path, samples, flows, save):
    (tmp_path / "traffic").write_bytes(save(flows))
    [trace] = read(*find([tmp_path]))
    assert trace.calls == read(samples / "messages.jsonl")[0].calls
    assert trace.warnings == {"failed requests skipped": 3}
    assert KEY not in repr(trace)


def test_a_torn_flow_file_gives_the_flows_before_the_tear(flows):
    [trace] = parse("torn", flow_file(flows)[:-50])
    assert len(trace.calls) == 2
    assert trace.warnings["flow files that are damaged or from a newer mitmproxy, read in part"] == 1


@pytest.mark.parametrize("save", [flow_file, har])
def test_traffic_without_a_model_is_refused(save):
    with pytest.raises(NotATrace, match="requests to the Messages, Chat Completions or Responses API: 0"):
        parse("web", save([flow("/login")]))


@pytest.mark.parametrize("written", ["café", "café".encode().decode("latin-1")], ids=["by a browser", "by mitmproxy"])
def test_a_stream_that_names_no_charset_keeps_its_letters(samples, load, written):
    saved = json.loads((samples / "chat.har").read_bytes())
    chunk = {"choices": [{"delta": {"content": written}, "finish_reason": "stop"}]}
    saved["log"]["entries"][-1]["response"] |= {
        "headers": [{"name": "content-type", "value": "text/event-stream"}],
        "content": {"text": f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n"},
    }
    assert load(saved)[0].calls[-1].reply == [{"type": "text", "text": "café"}]


@pytest.mark.parametrize("status", [b"200.0", b'"200"'])
def test_a_hars_numbers_may_be_saved_in_another_way(samples, status):
    data = (samples / "chat.har").read_bytes()
    changed = data.replace(b'"status": 200', b'"status": ' + status).replace(b'"time": 900', b'"time": "900"')
    assert parse("chat.har", changed) == parse("chat.har", data)
