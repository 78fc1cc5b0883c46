"""Upstreams whose caches are not as we think: the usage is believed, the edit at fault stops, and the user is told."""

import json
from contextlib import closing
from dataclasses import replace
from functools import partial

import pytest

from pager.home.config import Config
from tests.support.commands import reported
from tests.support.messages import markers
from tests.support.paging import Agent, Proxy, Told, listing
from tests.support.twins import claude_code, reading, twins, with_servers

WEEK = 7 * 24 * 3600
# The rules, the client's lifetime, our `retime`, the pause after each turn, and what the user is told.
ODD = {
    "caches nothing": ({"caches": False}, "1h", "all", 600, "reports no conversation as read from a cache"),
    "never hits": ({"hits": False}, "1h", "last", 0, "reports no conversation as read from a cache"),
    "hardly looks back": ({"lookback": 2}, "1h", "none", 0, "reports no conversation as read from a cache"),
    "the client's hour is five minutes": ({"hour": 300}, "1h", "none", 600, "only five minutes"),
    "our hour is five minutes": ({"hour": 300}, "5m", "all", 600, "only five minutes"),
    "an hour is billed as five minutes": ({"reports_hour": False}, "1h", "last", 0, "does not bill"),
    "five minutes are an hour": ({"five_minutes": 3600}, "5m", "all", 600, "longer than it is asked"),
    "misses on mixed lifetimes": ({"mixes_lifetimes": False}, "1h", "last", 0, "misses its cache on our lifetimes"),
}


@pytest.mark.parametrize(("rules", "lifetime", "retime", "pause", "told"), ODD.values(), ids=ODD)
def test_it_is_noticed_told_and_priced_and_the_lifetimes_are_the_clients_again(
    tmp_path, rules, lifetime, retime, pause, told
):
    work, wire = partial(reading, turns=9, pause=pause), partial(claude_code, lifetime, **rules)
    both = twins(tmp_path, work, wire, paging={"retime": retime, "defer": "mcp"})
    assert told in both.warnings
    assert both.told == pytest.approx(both.bill, abs=0.03)
    assert all(set(markers(trip.forwarded)) == {lifetime} for trip in both.paged[-10:])
    assert sum(bool(trip.event.missed) for trip in both.paged) <= 3


@pytest.mark.parametrize("rules", [{"hits": False}, {"lookback": 2}, {"defers_tools": False}], ids=str)
def test_with_tools_deferred_from_the_start_it_is_noticed_too_and_no_saving_is_invented(tmp_path, rules):
    both = twins(tmp_path, partial(reading, turns=9), partial(claude_code, "1h", **rules))
    assert "the upstream" in both.warnings and both.bill - 0.02 < both.told < both.bill + 0.1
    assert not any(trip.event.missed for trip in both.paged[-20:])


@pytest.mark.parametrize("rules", [{"shares_prefix": False}, {"hour_finds_five_minutes": True}, {}], ids=str)
def test_a_difference_that_costs_nothing_raises_no_alarm(tmp_path, rules):
    both = twins(tmp_path, partial(reading, pause=600), partial(claude_code, "5m", **rules), paging={"defer": "mcp"})
    assert both.told == pytest.approx(both.bill, abs=0.02)
    assert not any(trip.event.warnings or trip.event.missed for trip in both.paged)


def test_deferred_tools_that_are_billed_save_nothing_and_give_way_to_stubs(tmp_path):
    both = twins(tmp_path, partial(reading, turns=3, lines=20), partial(with_servers, defers_tools=False), Told())
    assert "bills deferred tools" in both.warnings
    assert b"defer_loading" in both.paged[0].forwarded and b"defer_loading" not in both.paged[-1].forwarded
    assert both.told == pytest.approx(both.bill, abs=0.02)


def test_in_a_large_prompt_its_growth_shows_them_and_stubs_wait_for_a_cold_cache(tmp_path):
    with closing(Proxy(tmp_path, with_servers(defers_tools=False), Told())) as proxy:
        agent = Agent(proxy)
        agent.turn(prompt="Hello." + " " * 150_000)
        reading(agent, turns=2)
        assert "bills deferred tools" in agent.last.event.warnings[0] and b"defer_loading" in agent.last.forwarded
        assert agent.last.event.cost > agent.last.event.cost_without
        proxy.now += 600
        agent.turn()
        assert b"defer_loading" not in agent.last.forwarded
        Agent(proxy, "new").turn()
        assert b"defer_loading" not in proxy.trips[-1].forwarded


def test_an_upstream_that_misses_whenever_tools_are_deferred_gets_stubs(tmp_path):
    def wire():
        made = with_servers()

        def answer(body, *rest, plain=made.answer):
            if b"defer_loading" in body:
                made.lose_cache()
            return plain(body, *rest)

        made.answer = answer
        return made

    both = twins(tmp_path, partial(reading, turns=3, lines=20), wire, Told())
    assert "misses its cache when tools are deferred" in both.warnings
    assert both.told == pytest.approx(both.bill, rel=0.05) and not both.paged[-1].event.missed


def test_the_apis_reason_for_a_miss_tells_at_once_that_a_deferred_tool_is_in_the_prefix(agent):
    agent.wire.api.rules = replace(agent.wire.api.rules, defers_tools=False)
    reading(agent, turns=1)
    agent.wire.report = lambda message: message | {"diagnostics": {"cache_miss_reason": {"type": "tools_changed"}}}
    event = agent.collect().event
    assert event.missed and "bills deferred tools" in event.warnings[0]


def test_a_first_cut_that_spoils_thinking_where_deferral_is_ignored_is_taken_back_and_not_tried_again(agent, configure):
    def ignoring(body, *rest, answer=agent.wire.answer):
        return answer(body.replace(b',"defer_loading":true', b""), *rest)

    configure(paging={"log_tokens": 200})
    agent.wire.answer = ignoring
    agent.say("Work.")
    agent.use(agent.wire.run("make", listing("log", 300)))
    assert agent.send(agent.wire.reply("", "Done.", {})).retry
    agent.use()
    assert agent.last.forwarded == agent.last.body and "bills deferred tools" in agent.last.event.warnings[0]
    Agent(agent.proxy, "new").turn(agent.wire.run("make", listing("log", 300)))


def test_an_upstream_that_heeds_only_three_markers_gets_none_of_ours(agent):
    def three(body, *rest, answer=agent.wire.answer):
        request = json.loads(body)
        if len(markers(body)) > 3:
            del request["messages"][-1]["content"][-1]["cache_control"]
        return answer(json.dumps(request).encode(), *rest)

    agent.wire.answer = three
    reading(agent, turns=2)
    assert len(markers(agent.collect().forwarded)) == 4
    reading(agent, turns=2)
    assert len(markers(agent.last.forwarded)) == 3 and not agent.last.event.missed
    assert any("when a marker is added" in warning for warning in agent.last.event.warnings)


def test_an_upstream_that_loses_its_cache_at_each_collection_has_them_priced_so(agent):
    def losing(body, *rest, answer=agent.wire.answer):
        if agent.proxy.policy.share:
            agent.wire.lose_cache()
        return answer(body, *rest)

    agent.wire.answer = losing
    for _ in range(2):
        reading(agent, turns=1)
        event = agent.collect().event
    assert "priced as a whole rewrite" in event.warnings[0]


class TestWhatIsRemembered:
    @pytest.fixture
    def proxy(self, tmp_path):
        """Its first conversation has shown that the upstream misses on mixed lifetimes."""
        wire, config = claude_code(mixes_lifetimes=False), Config.of({"paging": {"retime": "last"}})
        with closing(Proxy(tmp_path, wire, Told(), config)) as proxy:
            assert self.retimes(proxy)
            yield proxy

    @staticmethod
    def retimes(proxy, model=None):
        agent, start = Agent(proxy, f"session {next(proxy.numbers)}"), len(proxy.trips)
        agent.model = model or agent.model
        reading(agent, turns=3, lines=60)
        agent.collect()
        reading(agent, turns=1, lines=60)
        return any("lifetime" in trip.event.edits for trip in proxy.trips[start:])

    def test_over_a_restart_and_in_every_conversation_which_need_not_hear_of_it(self, proxy):
        proxy.restart()
        assert not self.retimes(proxy)
        assert not proxy.trips[-1].event.warnings

    def test_status_says_so(self, proxy):
        [warning] = reported(Agent(proxy), "status")["warnings"]
        assert warning["text"].startswith("for claude-opus-5-6, the upstream misses its cache on our lifetimes")

    def test_not_for_another_model(self, proxy):
        assert self.retimes(proxy, proxy.wire.models[1])

    def test_not_for_another_upstream(self, proxy):
        proxy.upstream = "https://other.test"
        assert self.retimes(proxy)

    def test_not_for_ever(self, proxy):
        proxy.now += WEEK
        assert self.retimes(proxy)


def test_a_cache_that_begins_to_work_is_believed_at_once(agent):
    rules = agent.wire.api.rules
    agent.wire.api.rules = replace(rules, caches=False)
    reading(agent, turns=2)
    assert agent.last.event.warnings
    agent.wire.api.rules = rules
    reading(agent, turns=1)
    assert not agent.last.event.warnings
