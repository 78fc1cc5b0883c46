"""Each experiment on an upstream with its rule turned the other way, and the next conversation through a proxy."""

import json
from contextlib import closing
from dataclasses import replace
from functools import partial

import pytest

from pager.core.models import bundled_models
from pager.dialects.messages.responses import whole_reply
from pager.doctor import canary, records
from pager.doctor.experiments.assumptions import SHARED_PREFIX, assumptions
from pager.doctor.experiments.bench import Bench, Failed
from pager.doctor.experiments.observations import Observation, observe
from pager.doctor.standin import CacheRules, Rejected
from pager.doctor.standin.shape import blocks
from pager.engine.state.upstreams import Quirk, Upstream
from pager.home.config import Config
from tests.support.messages import markers
from tests.support.paging import Agent, Proxy, Told, folding, listing
from tests.support.twins import claude_code, reading, with_servers

BINDING, NOT_BINDING = "claude-opus-5-6", "claude-opus-4-8"
ADDRESS, NOW, WEEK = "https://api.test", 1.8e9 - 7200, 7 * 24 * 3600


def experiments(wire, model=BINDING, *, may_wait=False, budget=10):
    clock = [NOW]

    def send(request):
        response = wire.answer(json.dumps(request).encode(), clock[-1], canary.scripted_model(request))
        if response.status != 200:
            raise Failed(response.status)
        return whole_reply(response.body)

    bench = Bench(send, model, bundled_models()[model], budget, lambda seconds: clock.append(clock[-1] + seconds))
    found = list(observe(bench, assumptions(bench.model), may_wait=may_wait))
    assert len(clock) - 1 <= may_wait
    return found


def differences(observations):
    return {each.assumption.name: each.observed for each in observations if each.differs}


def gateway(change, wire=None):
    """An upstream that changes each request in place, and refuses it if `change` returns true."""
    wire = wire or claude_code()

    def answer(body, now, reply, plain=wire.answer):
        request = json.loads(body)
        if change(request, wire):
            reply = Rejected("No.")
        return plain(json.dumps(request).encode(), now, reply)

    wire.answer = answer
    return wire


def refusing(words):
    return lambda request, _: words in json.dumps(request)


def is_thoughtless_call(request, _):
    kinds = [{block["type"] for block in blocks(message["content"])} for message in request["messages"]]
    return any("tool_use" in each and "thinking" not in each for each in kinds)


def has_four_markers(request, _):
    return len(markers(json.dumps(request))) > 3


def heeding_three_markers(request, wire):
    if has_four_markers(request, wire):
        del request["messages"][-1]["content"][-1]["cache_control"]


def heeding_one_marker_in_messages(request, _):
    marked = [block for each in request["messages"] for block in blocks(each["content"]) if "cache_control" in block]
    for block in marked[:-1]:
        del block["cache_control"]


def missing_with_deferred(request, wire):
    if "defer_loading" in json.dumps(request):
        wire.lose_cache()


def dropping_deferred(request, _):
    request["tools"] = [tool for tool in request.get("tools", []) if not tool.get("defer_loading")]
    request["messages"] = json.loads(json.dumps(request["messages"]).replace('"tool_reference"', '"unknown"'))


def apart_by_user(request, _):
    if user := request.get("metadata"):
        request["tools"] = [{"name": "User", "description": user["user_id"], "input_schema": {}}]


def serving(model):
    return lambda request, _: request.update(model=model)


TURNED = [
    ({}, {}),
    ({"caches": False}, {"cache": False}),
    ({"hits": False}, {"cache": False}),
    ({"hour": 300}, {"1h-outlasts": False}),
    ({"five_minutes": 3600}, {"5m-outlasts": True}),
    ({"reports_hour": False}, {"billed-lifetime": False}),
    ({"hour_finds_five_minutes": True}, {"1h-finds-5m": True}),
    ({"five_minutes_finds_hour": False}, {"5m-finds-1h": False}),
    ({"mixes_lifetimes": False}, {"mixed-lifetimes": False}),
    *[({"lookback": steps}, {"lookback": steps}) for steps in (1, 2, 7, 19, 21, 40)],
    ({"lookback": 1000}, {"lookback": 64}),
    ({"defers_tools": False}, {"deferred-free": False}),
    (refusing('"ttl"'), {"hour": False}),
    (refusing("defer_loading"), {"deferred": False}),
    (refusing("tool_reference"), {"loading": False}),
    (refusing("Paged out, intact. To see"), {"ledger": False}),
    (refusing("[Paged out"), {"mask": False}),
    (refusing("block_binding"), {}),
    (is_thoughtless_call, {"ledger": False, "thinking-left-out": False}),
    (has_four_markers, {"marker": False}),
    (heeding_three_markers, {"marker-heeded": False}),
    (heeding_one_marker_in_messages, {"frontier": False}),
    (missing_with_deferred, {"deferred-cached": False}),
    (dropping_deferred, {"loading": False}),
    (apart_by_user, {"other-conversation": False}),
    (serving(NOT_BINDING), {"thinking-bound": False}),
]


@pytest.mark.parametrize(("turned", "expected"), TURNED, ids=[str(expected) for _, expected in TURNED])
def test_a_rule_that_is_turned_is_found_and_no_other(turned, expected):
    wire = claude_code(**turned) if isinstance(turned, dict) else gateway(turned)
    found = experiments(wire, may_wait=True)
    assert differences(found) == expected
    assert expected or all(each.holds for each in found)


def test_nothing_waits_unless_it_is_asked_to():
    untested = {each.assumption.name: each.untested for each in experiments(claude_code()) if not each.holds}
    assert untested.keys() == {"5m-outlasts", "1h-outlasts"} and "--wait" in untested["5m-outlasts"]


@pytest.mark.parametrize("trouble", ["a miss", "an overload", "no more credit"])
def test_trouble_at_any_one_request_proves_nothing(trouble):
    def troubled(first):
        wire, seen = claude_code(), []

        def answer(body, now, reply, plain=wire.answer):
            seen.append(body)
            if trouble == "a miss" and len(seen) == first:
                wire.lose_cache()
            elif trouble == "an overload" and len(seen) == first:
                reply = Rejected("Overloaded", 529)
            elif trouble == "no more credit" and len(seen) >= first:
                reply = Rejected("Your credit balance is too low.")
            return plain(body, now, reply)

        wire.answer = answer
        return experiments(wire, NOT_BINDING)

    runs = [troubled(first) for first in range(1, 46, 3)]
    assert [differences(found) for found in runs] == [{}] * len(runs)
    assert len({sum(each.holds for each in found) for found in runs}) > 1


def test_a_larger_minimum_than_is_listed_is_not_taken_for_no_cache():
    found = experiments(gateway(serving("claude-opus-4-6")))
    assert "cache" not in differences(found) and "cache_minimum" in found[0].untested


def test_nothing_more_is_sent_once_the_agreed_cost_is_reached():
    sent = []
    found = experiments(gateway(lambda request, _: sent.append(request)), budget=0.02)
    assert len(sent) < 8 and "cost" in found[-1].untested


# What the next conversation sends


@pytest.fixture
def both(tmp_path):
    """Does some work in a new home, and in one where the experiments have run. Gives the trips of each."""

    def both(make_wire, work, config=None, *, model=BINDING, observations=None, later=0, **options):
        trips = []
        for home in (tmp_path / "unknown", tmp_path / "tested"):
            wire = make_wire()
            if home.name == "tested":
                found = observations or experiments(wire, model, **options)
                records.keep(home, Upstream(ADDRESS, model), found, NOW)
            with closing(Proxy(home, wire, Told(), config)) as proxy:
                proxy.now += later
                agent = Agent(proxy)
                agent.model = model
                work(agent)
                trips.append(proxy.trips)
        return trips

    return both


def collecting(agent):
    """Up to a collection, which may be rejected."""
    reading(agent, turns=1, files=3, lines=60)
    agent.turn(agent.wire.run("true", "ok"))
    agent.say("Go on.")
    agent.proxy.policy.share = 1
    agent.last = agent.send(agent.wire.reply("Hmm.", "Done.", {}))
    agent.proxy.policy.share = 0
    agent.history = [*agent.history, *agent.last.response.added]


def working_on(agent):
    collecting(agent)
    reading(agent, turns=1, files=3, lines=60)


def lifetimes(trips):
    return {lifetime for trip in trips for lifetime in markers(trip.forwarded)}


@pytest.mark.parametrize(
    "rule", [{"mixes_lifetimes": False}, {"five_minutes_finds_hour": False}, {"hour": 300}], ids=str
)
def test_the_clients_lifetimes_are_kept_where_ours_would_lose(both, rule):
    config = Config.of({"paging": {"retime": "last"}})
    unknown, tested = both(lambda: claude_code(**rule), working_on, config, may_wait=True)
    assert (lifetimes(unknown), lifetimes(tested)) == ({"1h", "5m"}, {"1h"})


def test_where_all_holds_our_lifetimes_need_no_trial_first(both):
    unknown, tested = both(claude_code, Agent.turn, Config.of({"paging": {"retime": "last"}}))
    assert (markers(unknown[0].forwarded)[-1], markers(tested[0].forwarded)[-1]) == ("1h", "5m")


def test_where_an_hour_finds_five_minutes_a_warm_stretch_is_not_held_to_them(both):
    def work(agent):
        working_on(agent)
        agent.proxy.config = Config.of({"paging": {"retime": "none"}})
        agent.proxy.restart()
        agent.turn()

    config = Config.of({"paging": {"retime": "last"}})
    unknown, tested = both(lambda: claude_code(hour_finds_five_minutes=True), work, config)
    assert markers(tested[-2].forwarded)[-1] == "5m"
    assert (markers(unknown[-1].forwarded)[-1], markers(tested[-1].forwarded)[-1]) == ("5m", "1h")
    assert tested[-1].response.cached == tested[-2].response.context


@pytest.mark.parametrize(("later", "is_known"), [(0, True), (WEEK, False)])
def test_markers_are_placed_for_a_short_lookback_for_a_week(both, later, is_known):
    def work(agent):
        working_on(agent)
        agent.history = agent.history + agent.wire.prompt("One.") + agent.wire.prompt("Two.") * 6
        agent.turn()

    unknown, tested = both(lambda: claude_code(lookback=6), work, later=later)
    assert unknown[-1].response.cached < unknown[-2].response.context
    assert (tested[-1].response.cached == tested[-2].response.context) == is_known


@pytest.mark.parametrize("change", [refusing("defer_loading"), refusing("Paged out, intact. To see"), has_four_markers])
def test_the_first_collection_takes_a_form_that_is_accepted(both, change):
    unknown, tested = both(lambda: gateway(change), collecting)
    assert (unknown[-1].response.status, tested[-1].response.status) == (400, 200)
    assert tested[-1].out


def test_thinking_is_left_out_where_it_is_bound_against_the_table(both):
    def work(agent):
        agent.say("Read.")
        for name in "abcd":
            agent.use(agent.wire.read(f"/src/{name}.py", listing(name)))
        agent.use(agent.wire.run("true", "ok"), think=False)
        agent.proxy.policy.share = 1
        agent.send(agent.wire.reply("", "Done.", {}))

    config = folding(paging={"keep_calls": True})
    unknown, tested = both(lambda: gateway(serving(BINDING)), work, config, model=NOT_BINDING)
    assert (unknown[-1].response.status, tested[-1].response.status) == (400, 200)
    assert tested[-1].out


def test_tools_that_would_be_billed_are_never_deferred(both):
    unknown, tested = both(lambda: with_servers(defers_tools=False), Agent.turn, Config())
    assert b"defer_loading" in unknown[0].forwarded and b"defer_loading" not in tested[0].forwarded


def test_without_a_cache_no_marker_is_added(both):
    unknown, tested = both(
        lambda: claude_code(hits=False), lambda agent: agent.turn(agent.wire.run("ls", "a\n" * 999)) and agent.collect()
    )
    assert (len(markers(unknown[-1].forwarded)), len(markers(tested[-1].forwarded))) == (4, 3)


class TestAColdSharedPrefix:
    @pytest.fixture
    def cold(self):
        return [
            Observation(each, False) for each in assumptions(bundled_models()[BINDING]) if each.name == SHARED_PREFIX
        ]

    def test_is_given_up_for_deferred_tools_at_once(self, both, cold):
        def short_conversations(agent):
            for number in range(4):
                Agent(agent.proxy, f"session {number}").turn()
                agent.proxy.now += 7200

        wire = partial(claude_code, "5m", shares_prefix=False)
        unknown, tested = both(wire, short_conversations, Config(), observations=cold)
        assert b"defer_loading" not in unknown[-1].forwarded and b"defer_loading" in tested[-1].forwarded

    def test_is_refuted_by_a_call_that_reads_it(self, both, cold, tmp_path):
        both(claude_code, Agent.turn, observations=cold)
        assert Quirk.COLD_PREFIX in records.first_known(tmp_path / "tested", [Upstream(ADDRESS, BINDING)]).refuted


def test_a_second_run_takes_back_what_no_longer_holds_and_keeps_what_it_did_not_test(tmp_path):
    wire, record = claude_code(mixes_lifetimes=False, hour=300, lookback=5), Upstream(ADDRESS, BINDING)
    records.keep(tmp_path, record, experiments(wire, may_wait=True), NOW)
    wire.api.rules = replace(CacheRules(), hour=300)
    records.keep(tmp_path, record, experiments(wire), NOW)
    kept = records.first_known(tmp_path, [record])
    assert (kept.quirks(NOW), kept.lookback_at(NOW)) == ({Quirk.SHORT_LIFE}, 20)
