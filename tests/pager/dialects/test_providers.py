"""Envelopes and frames, and what the service makes of them."""

import gzip
import json
from contextlib import closing

import pytest

from pager.core.models import bundled_models
from pager.dialects.messages.responses import read_reply
from pager.dialects.providers.frames import Frames
from pager.dialects.providers.table import PROVIDERS
from pager.doctor.standin import events
from pager.doctor.standin.frames import FRAMES, frame, framed
from pager.engine.state.upstreams import Quirk, Sign, Upstream
from pager.home.prices import users_models
from pager.service.service import Service
from tests.support.network import HEADERS, REQUEST

MESSAGE = {
    "model": "claude-opus-5-5",
    "content": [{"type": "text", "text": "é" * 9000}],
    "usage": {"input_tokens": 7, "output_tokens": 3},
    "stop_reason": "end_turn",
}
STREAM = [framed(event) for event in events(MESSAGE)]
VERTEX = "/v1/projects/p/locations/{}/publishers/anthropic/models/{}"


@pytest.fixture
def service(tmp_path):
    with closing(Service(tmp_path, lambda _: None)) as service:
        yield service


def begin(service, path, provider=None, **members):
    body = {key: value for key, value in REQUEST.items() if key != "model"} | members
    return service.begin(path, HEADERS, json.dumps(body).encode(), "https://cloud.test", provider)


@pytest.mark.parametrize("size", [1, 100, 1 << 20])
def test_frames_give_their_events_however_the_stream_is_divided(size):
    stream, frames = b"".join(STREAM), Frames()
    read = b"".join(frames.events(stream[start : start + size]) for start in range(0, len(stream), size))
    assert read == b"".join(event[event.index(b"data:") :] for event in events(MESSAGE))


@pytest.mark.parametrize("damage", [STREAM[1][:-1] + b"?", b"\xff" * 40, frame(b"{", message_type="event")])
def test_what_came_before_a_damaged_frame_is_still_read(damage):
    read = Frames().events(STREAM[0] + damage + b"".join(STREAM[2:]))
    assert read.count(b"data:") == 1 and read_reply(read).usage.uncached == 7


def test_an_exception_in_a_stream_is_read_as_an_error():
    exception = frame(b'{"message":"Slow down"}', message_type="exception", exception_type="throttlingException")
    assert read_reply(Frames().events(STREAM[0] + exception)).error == "Slow down"


def test_a_stream_that_a_gateway_has_compressed_is_read(service):
    transit = begin(service, "/model/m/invoke-with-response-stream")
    transit.respond(200, {"content-type": FRAMES, "content-encoding": "gzip"})
    transit.feed(gzip.compress(b"".join(STREAM)))
    transit.finish()
    assert transit.event.usage.output == 3


@pytest.mark.parametrize(
    ("path", "factor"),
    [
        ("/model/global.anthropic.claude-opus-4-6-v1/invoke", 1),
        ("/gateway/model/us.anthropic.claude-opus-4-6-v1%3A0/invoke?a=b", 1.1),
        ("/model/arn:aws:bedrock:eu-west-1:1:inference-profile%2Fapac.anthropic.claude-opus-4-6-v1/invoke", 1.1),
        ("/model/us.anthropic.claude-opus-4-1-20250805-v1:0/invoke", 3),  # its own price, with no surcharge
        (VERTEX.format("global", "claude-opus-4-6@default:streamRawPredict"), 1),
        (VERTEX.format("us-east5", "claude-opus-4-6:rawPredict"), 1.1),
    ],
)
def test_the_path_names_the_model_and_its_prices(service, path, factor):
    step = begin(service, path).step
    assert step.model.prices.read == pytest.approx(factor * bundled_models()["claude-opus-4-6"].prices.read)


def test_a_count_of_tokens_on_vertex_is_for_the_same_model_as_the_call(service):
    count = begin(service, VERTEX.format("eu", "count-tokens:rawPredict"), model="claude-opus-4-6").event
    assert (
        count.counting and count.model == begin(service, VERTEX.format("eu", "claude-opus-4-6:rawPredict")).event.model
    )


@pytest.mark.parametrize(("betas", "window"), [([], 200_000), (["a", "context-1m-2025-08-07"], 1_000_000)])
def test_on_bedrock_the_body_asks_for_the_long_window(service, betas, window):
    assert begin(service, "/model/anthropic.claude-sonnet-4-5/invoke", anthropic_beta=betas).step.model.window == window


def test_a_deployment_is_known_by_its_answer_also_after_a_restart(service, tmp_path):
    transit = begin(service, "/v1/messages", PROVIDERS["foundry"], model="our-deployment")
    transit.respond(200, {})
    transit.feed(json.dumps(MESSAGE).encode())
    transit.finish()
    assert users_models(tmp_path)["our-deployment"] == bundled_models()["claude-opus-5-5"]
    assert bundled_models()["our-deployment"].assumed
    (tmp_path / "aliases.json").write_text("[")
    assert users_models(tmp_path)["our-deployment"].assumed


@pytest.mark.parametrize(
    ("model", "betas", "quirks"),
    [
        ("claude-opus-4-1", [], {Quirk.SHORT_LIFE, Quirk.REFUSES_DEFERRED}),
        ("claude-opus-4-6", ["tool-search-tool-2025-10-19"], {Quirk.SHORT_LIFE}),
        ("claude-opus-5-5", ["tool-search-tool-2025-10-19"], set()),
    ],
)
def test_what_bedrock_lacks_is_presumed(service, model, betas, quirks):
    assert begin(service, f"/model/us.anthropic.{model}/invoke", anthropic_beta=betas).step.quirks == quirks
    assert begin(service, "/v1/messages", model=model).step.quirks == set()


def test_a_presumption_does_not_override_what_the_usage_has_shown(service):
    service.store.note(Upstream("https://cloud.test", "claude-opus-4-6").after({Quirk.SHORT_LIFE: Sign.AGAINST}, 0))
    assert begin(service, "/model/claude-opus-4-6/invoke").step.quirks == set()


def test_without_botocore_bedrock_is_relayed_with_the_remedy(service, monkeypatch):
    monkeypatch.setattr("pager.service.service.has_botocore", lambda: False)
    transit = begin(service, "/model/m/invoke")
    assert transit.step is None and "ctxpager[aws]" in transit.event.failures[0]
