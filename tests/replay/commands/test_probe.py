"""On the stand-in, whose replies are scripted: these tests say nothing about a real model."""

import itertools
import json
from contextlib import closing

import pytest
from click.testing import CliRunner

from pager.cli.main import main
from pager.core.models import bundled_models
from pager.doctor.standin import Api, Rejected, Scripted, events
from pager.doctor.standin.client import Client
from pager.engine.plan.wording import RECALL
from pager.home.config import Config
from pager.service.service import Service
from replay.demo.model import ScriptedModel
from replay.probe.agreement import paired_difference, wilson
from replay.probe.bodies import runs_tools, to_ask, without_recalls
from replay.probe.samples import Sampler
from tests.support.recordings import ctxpager, figures, save
from traces.generate import generate

KEY = "sk-ant-not-a-real-key-0123456789"


class Captured(Client):
    """A client whose requests pass a capturing service, with no sockets."""

    def post(self, body, now):
        transit = self.service.begin("/v1/messages", self.headers | {"x-replay-time": str(now)}, body)
        answer = self.api.answer(json.loads(transit.body or body), now)
        transit.respond(200, {})
        transit.feed(json.dumps(answer.message).encode())
        transit.finish()
        return answer.content


def capture(folder, calls):
    trace, model, config = generate(calls, seed=2), ScriptedModel(), Config(max_context=14_000)
    service = Service(folder / "home", lambda _: None, config, replay_clock=True, capture=folder / "capture")
    with closing(service), Captured("http://127.0.0.1", trace.calls[0].model, trace.calls[0].preamble) as client:
        client.service, client.api = service, Api(model)
        client.headers["anthropic-beta"] = "oauth-2025-04-20,a-feature"
        for call in trace.calls:
            model.cue(call.reply)
            client.say(call.added, call.time)
    return folder / "capture", trace, model


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder, trace, model = capture(tmp_path_factory.mktemp("session"), 45)
    assert model.faults  # so that the history holds recalls
    return folder, trace


@pytest.fixture
def folder(session):
    return session[0]


@pytest.fixture
def api(standin, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", standin.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    return standin


def call(tool, **arguments):
    return [{"type": "tool_use", "name": tool, "input": arguments}]


def is_view(request):
    return any(tool["name"] == RECALL for tool in request["tools"])


def rates(made, side):
    return [level[side]["rate"] for level in made["agreement"].values()]


def test_each_call_is_asked_twice_in_full_and_once_as_a_view_and_the_api_accepts_all(folder, api):
    made = figures("probe", folder, "--yes", "--samples", 6)
    assert made["compared"] == 6 and not api.rejections
    assert len(api.received) == 3 * made["compared"] and rates(made, "view") == [1, 1, 1]
    for full, again, view in itertools.batched(api.calls, 3):
        assert full.raw == again.raw and again.usage.read and RECALL.encode() not in full.raw
        assert b"Paged out" in view.raw and view.usage.context < full.usage.context
        assert view.headers["anthropic-beta"] == "a-feature" and KEY in str(view.headers)
    assert made["dollars"] == pytest.approx(sum(each.cost for each in api.calls))


def test_the_full_history_is_the_one_without_our_calls_and_their_errors(session):
    folder, trace = session
    last = max(Sampler(bundled_models()).draw(folder.iterdir(), 1000), key=lambda sample: sample.line.event.time)
    asked = to_ask(without_recalls(last.body))
    assert RECALL in str(last.body) and RECALL not in str(asked) and Api().answer(asked)
    assert sum(message["role"] == "assistant" for message in asked["messages"]) == len(trace.calls) - 1


def test_noise_is_told_apart_from_the_effect_of_the_view(folder, api):
    count = itertools.count()
    api.model = lambda request: call("Read", file_path="/b" if is_view(request) else "/a", offset=next(count))
    made = figures("probe", folder, "--yes", "--samples", 8)
    assert (rates(made, "noise"), rates(made, "view")) == ([1, 1, 0], [1, 0, 0])
    assert made["agreement"]["targets"]["difference"]["high"] < 0


def test_a_recall_is_served_and_the_step_after_it_is_compared(session, api):
    folder, trace = session
    page = next(b for c in trace.calls for b in c.added[0]["content"] if len(b.get("content", "")) > 500)

    def model(request):
        if not is_view(request):
            return call("Bash", command="right")
        if not request["messages"][-1]["content"][0].get("tool_use_id", "").startswith("toolu_standin"):
            return [{"type": "thinking", "thinking": "Hm."}, *call(RECALL, page=page["tool_use_id"])]
        served = json.dumps(page["content"][:200])[1:-1] in json.dumps(request["messages"][-1])
        return call("Bash", command="right" if served else "wrong")

    api.model = model
    made = figures("probe", folder, "--yes", "--samples", 3)
    assert (made["recalled"], rates(made, "view"), api.rejections) == (3, [1, 1, 1], [])


def test_a_model_that_only_ever_recalls_is_cut_off_and_disagrees(folder, api):
    api.model = lambda request: call(RECALL, query="x") if is_view(request) else [{"type": "text", "text": "Done."}]
    assert rates(figures("probe", folder, "--yes", "--samples", 1), "view") == [0, 0, 0] and len(api.calls) == 6


def test_it_stops_under_the_cap_and_reports_what_it_has(folder, api):
    api.model = lambda request: [{"type": "text", "text": "word " * 8000}]
    made = figures("probe", folder, "--yes", "--max-cost", 2)
    assert 0 < made["compared"] < made["sampled"] and "cap" in made["stopped"]
    assert 1 < sum(each.cost for each in api.calls) <= 2


@pytest.mark.parametrize(("answer", "requests"), [("", 0), ("n\n", 0), ("y\n", 3)])
def test_it_states_the_cost_and_sends_nothing_without_consent(folder, api, answer, requests):
    result = CliRunner().invoke(main, ["probe", str(folder), "--samples", "1"], input=answer)
    assert "costs about $" in result.stderr and len(api.received) == requests
    assert (result.exit_code == 0) == bool(requests) == ("full history again" in result.stdout)


@pytest.mark.parametrize("failure", ["key", "cut"])
def test_a_failure_midway_still_reports_what_was_paid_for(folder, api, failure):
    def model(request):
        if len(api.calls) <= 3:
            return call("Bash", command="ls")
        if failure == "key":
            raise Rejected("invalid x-api-key", 401, "authentication_error")
        return Scripted(200, {"content-type": "text/event-stream"}, list(events(Api().answer(request).message))[:3])

    api.model = model
    result = ctxpager("probe", folder, "--yes", "--json")
    assert result.exit_code == 1 and json.loads(result.stdout)["compared"] == 1
    assert result.stderr.splitlines()[-1].startswith("ctxpager: The API") and KEY not in result.output


def test_bad_input_is_named_and_costs_nothing(folder, api, tmp_path):
    transcript, (short, *_) = save(generate(3), tmp_path / "one.jsonl"), capture(tmp_path, 1)
    for arguments, variables, cause in [
        ([transcript], {}, "is not a capture"),
        ([short], {}, "no call to probe"),
        ([folder, "--max-cost", 0.01], {}, "Raise --max-cost"),
        ([folder, "--max-cost", "nan"], {}, "--max-cost"),
        ([folder], {"ANTHROPIC_API_KEY": None}, "needs a key"),
    ]:
        result = ctxpager("probe", *arguments, "--yes", **variables)
        assert result.exit_code and cause in result.stderr.splitlines()[-1]
    assert not api.received


def test_requests_with_tools_that_the_api_runs_are_recognised():
    assert runs_tools({"tools": [{"name": "Read"}, {"type": "web_search_20250305", "name": "web_search"}]})
    assert not runs_tools({"tools": [{"name": "Read"}, {"type": "bash_20250124", "name": "bash"}]})


def test_the_intervals_are_those_of_the_textbooks():
    eight_of_ten = wilson([True] * 8 + [False] * 2)
    assert (eight_of_ten.low, eight_of_ten.high) == pytest.approx((0.490, 0.943), abs=0.001)
    same = paired_difference([True] * 18, [True] * 18)
    assert (same.low, same.rate, same.high) == pytest.approx((-0.139, 0, 0.139), abs=0.001)
