"""Traces that are easily billed wrong, and a policy that can't be measured."""

import json

import pytest

from policies.priced import Priced
from tests.support.recordings import PROSE, ctxpager, figures, save
from tests.traces.formats.test_claude_code import reply, text, user
from tests.traces.formats.test_codex import META, SPAWNED, item, timed, turn
from traces.generate import generate


def written(folder, *records):
    path = folder / "trace.jsonl"
    path.write_text("\n".join(map(json.dumps, records)))
    return path


def dollars(path):
    return figures("replay", path)["bounds"]["unpaged"]["dollars"]["total"]


@pytest.mark.parametrize(
    ("model", "more", "cost", "warning"),
    [
        ("claude-opus-5", {"speed": "standard"}, 0.5, ""),
        ("claude-opus-5", {"speed": "fast"}, 1.0, ""),
        ("claude-sonnet-5", {"speed": "fast"}, 0.2, "calls in fast mode priced as standard"),
        ("claude-opus-5", {"service_tier": "batch"}, 0.5, "calls with service_tier batch"),
    ],
)
def test_a_call_at_another_rate_is_billed_at_it_or_named(tmp_path, model, more, cost, warning):
    said = reply("m", text("Hello."), model=model, usage={"input_tokens": 100_000, **more}, timestamp=1)
    path = written(tmp_path, user(text("Hi.")), said)
    assert dollars(path) == pytest.approx(cost, rel=0.001)
    for command in ("replay", "audit"):
        stderr = ctxpager(command, path).stderr
        assert warning in stderr and ("Warnings" in stderr) == bool(warning)


def test_requests_without_tools_are_not_paged(tmp_path):
    requests = [
        {"time": call.time, "request": {"model": call.model, "messages": list(history)}}
        for call, history in generate(60).histories()
    ]
    path = written(tmp_path, *requests)
    made = figures("replay", path, "--policy", "mask")
    assert (made["bill"], made["context"]) == (1, 1)
    assert "requests without tools, which the proxy leaves as they are: 60" in ctxpager("replay", path).stderr


def test_a_logged_request_without_a_system_prompt_is_given_none(tmp_path):
    path = written(tmp_path, {"model": "claude-opus-5", "messages": [{"role": "user", "content": PROSE}]})
    assert figures("replay", path)["bounds"]["unpaged"]["peak_tokens"] == pytest.approx(len(PROSE) / 3, rel=0.05)


@pytest.mark.parametrize(("read", "cost"), [(29_900, 0.008), (0, 0.075)])
def test_a_codex_subagent_pays_for_its_own_call_alone(tmp_path, read, cost):
    def say(words):
        return item("message", role="assistant", content=[{"type": "output_text", "text": words}])

    opening = [("session_meta", {"id": "two", **SPAWNED}), META[1], *turn(PROSE), say("a"), *turn("B")]
    usage = {"input_tokens": 30_000, "cached_input_tokens": read}
    counted = "event_msg", {"type": "token_count", "info": {"total_token_usage": usage, "last_token_usage": usage}}
    path = tmp_path / "rollout.jsonl"
    path.write_bytes(timed(*[(0, line) for line in opening], (5, say("b")), (5, counted)))
    assert (figures("replay", path)["calls"], dollars(path)) == (1, pytest.approx(cost, rel=0.1))


@pytest.mark.parametrize(
    "command", [["replay"], ["replay", "--json"], ["replay", "--sweep", "keep=1,2"], ["tune", "--trials", "2"]]
)
def test_a_policy_that_raises_shows_its_traceback_and_fails(tmp_path, monkeypatch, command):
    def decide(self, moment):
        raise LookupError("no such page")

    monkeypatch.setattr(Priced, "decide", decide)
    monkeypatch.setattr("replay.executor._cores", lambda: 1)
    for seed in range(12):
        save(generate(30, seed), tmp_path / "traces" / f"{seed}.jsonl")
    result = ctxpager(*command, tmp_path / "traces", "--home", tmp_path / "home")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "Traceback" in result.stderr and "in decide" in result.stderr and "no such page" in result.stderr
    assert result.stderr.splitlines()[-1].startswith("ctxpager: The policy Priced raised LookupError")
