"""Histories that are larger than the model's window."""

import re

import pytest

from tests.support.messages import text
from tests.support.paging import listing

WINDOW = 200_000


@pytest.fixture
def agent(agent):
    agent.model = "claude-haiku-4-5"
    return agent


def big(agent, name):
    return agent.wire.read(f"/{name}.py", listing(name, 4000))  # about 28,000 tokens


@pytest.mark.parametrize("guarded", [False, True])
def test_a_history_of_several_windows_goes_on_in_one_turn_and_can_be_compacted(agent, guarded):
    agent.guarded = guarded
    calls = agent.turn(*[big(agent, number) for number in range(22)])
    assert agent.wire.count(agent.last.body).context > 3 * WINDOW
    agent.proxy.restart()
    summary = agent.send([text("A summary.")], agent.wire.asking_for_summary(agent.history), side=True)
    assert summary.response.status == 200
    agent.history = []
    agent.turn(prompt="A summary.")
    assert listing(0, 4000) in agent.recall(page=calls[0])


def test_the_user_is_warned_while_they_could_still_leave_and_until_they_compact(agent):
    warned = {}
    for number in range(9):
        agent.turn(big(agent, number))
        warned[agent.wire.count(agent.last.body).context] = "/compact" in " ".join(agent.collect().event.warnings)
    assert not any(warning for size, warning in warned.items() if size < WINDOW / 2)
    assert any(warning for size, warning in warned.items() if size < WINDOW)
    assert all(warning for size, warning in warned.items() if size > WINDOW)
    agent.history = []
    agent.turn(prompt="A summary.")
    assert agent.last.event.warnings == []


def test_a_switch_to_a_smaller_window_collects_at_once(agent):
    small, agent.model = agent.model, "claude-opus-4-8"
    agent.turn(*[big(agent, number) for number in range(9)])
    assert not agent.last.out
    agent.model = small
    agent.turn()
    assert agent.last.out


def test_thinking_leaves_when_nothing_else_can_and_the_view_would_not_fit(agent):
    agent.model = "claude-opus-4-5"
    for _ in range(6):
        agent.say("Think.")
        trip = agent.send(agent.wire.reply("Hmm. " * 40_000, "Yes.", {}))
        assert trip.response.status == 200
        agent.history += trip.response.added


def test_the_user_is_told_when_what_may_never_leave_fills_the_window(agent):
    agent.say("My own words. " * 60_000)
    trip = agent.send([text("OK.")])
    assert trip.view.parts == trip.history.parts and not trip.retry
    assert "compact" in trip.event.failures[0]


def test_usage_that_is_summed_over_the_servers_own_tool_calls_forces_no_collection(agent, monkeypatch):
    agent.turn(*[big(agent, number) for number in range(3)])
    answer = agent.wire.answer
    search = b'data: {"type":"content_block_start","content_block":{"type":"web_search_tool_result"}}\n\n'

    def searching(*request):
        response = answer(*request)
        thrice = re.sub(rb'(?<=input_tokens":)\d+', lambda count: b"%d" % (3 * int(count[0])), response.body)
        return response._replace(body=search + thrice)

    with monkeypatch.context() as patch:
        patch.setattr(agent.wire, "answer", searching)
        agent.turn()
    assert agent.last.event.usage.context > WINDOW
    agent.turn()
    assert not agent.last.out


def test_a_request_for_the_server_to_compact_is_no_time_to_collect(agent, folded):
    agent.turn(agent.wire.read("/d.py", listing("d")), agent.wire.run("true", "ok"))
    agent.proxy.policy.share, agent.settings = 1, {"compaction": {"type": "summarize"}}
    agent.turn()
    assert agent.last.out == set(folded)
