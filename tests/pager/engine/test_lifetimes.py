"""How long the prompt is cached. The stand-in, like the API, lets no marker for an hour find five minutes' entry."""

import json
from functools import partial

import pytest
from msgspec.structs import replace

from pager.core.errors import UserError
from pager.doctor.standin import Rejected
from pager.home.config import Config
from tests.support.commands import ctxpager
from tests.support.messages import markers
from tests.support.paging import Agent, Proxy, Told, folding, listing
from tests.support.twins import claude_code, reading, twins


@pytest.fixture
def start(tmp_path):
    proxies = []

    def start(lifetime, **config):
        proxies.append(Proxy(tmp_path, claude_code(lifetime), Told(), Config.of(config)))
        return Agent(proxies[-1])

    yield start
    for proxy in proxies:
        proxy.close()


def after_others(agent, turns=1, files=1, pause=0, conversations=1):
    """The same user's next conversation, on another day."""
    for _ in range(conversations):
        reading(Agent(agent.proxy, f"session {next(agent.proxy.numbers)}"), turns, files, pause, lines=40)
        agent.proxy.now += 24 * 3600
    return agent


@pytest.fixture
def brief(start):
    """A subscriber who has worked without a pause, and whose view now ends in a stretch of five minutes."""
    agent = after_others(start("1h", paging={"retime": "last", "defer": "mcp"}))
    reading(agent, turns=3, lines=40)
    agent.collect()
    reading(agent, turns=1)
    return agent


def pause(agent, seconds=600):
    agent.proxy.now += seconds
    agent.turn()
    return agent.last


def reads_all(before, after):
    return after.response.cached == before.response.context


@pytest.mark.parametrize("lifetime", ["5m", "1h"])
@pytest.mark.parametrize("config", [{"preset": "cautious"}, {"paging": {"retime": "none"}}], ids=str)
def test_the_lifetimes_can_be_left_to_the_client(start, config, lifetime):
    agent = start(lifetime, **config)
    for seconds in (0, 0, 0, 600, 600):
        reading(agent, turns=1, pause=seconds, lines=40)
        agent.collect()
    assert {ttl for trip in agent.proxy.trips for ttl in markers(trip.forwarded)} == {lifetime}


def test_a_subscriber_begins_with_five_minutes_once_the_hour_has_been_seen_to_cost_more(start):
    agent = start("1h")
    reading(agent, turns=2, lines=40)
    first, *rest = [markers(trip.forwarded) for trip in agent.proxy.trips]
    assert first == ["1h"] * 3 and all(each == ["1h", "1h", "5m"] for each in rest)
    agent.proxy.now += 7200
    (second := Agent(agent.proxy, "second")).turn()
    assert markers(second.last.forwarded)[-2:] == ["5m", "5m"]


@pytest.mark.parametrize("lifetime", ["5m", "1h"])
def test_a_user_of_long_conversations_with_many_pauses_gets_the_hour_from_the_start(start, lifetime):
    agent = after_others(start(lifetime), turns=30, pause=600, conversations=2)
    agent.turn()
    assert markers(agent.last.forwarded)[:2] == ["1h", "1h"]
    (subagent := Agent(agent.proxy, agent.session, "a subagent")).turn()  # a kind of run of which nothing is known
    assert markers(subagent.last.forwarded)[-1] == "5m"


def test_a_collection_finds_the_old_frontier_and_writes_the_new_one(start):
    agent = after_others(start("5m"), turns=2, pause=600)
    reading(agent, turns=2, files=12, pause=600, lines=20)
    first = agent.collect()
    for _ in range(3):
        before, _ = pause(agent), reading(agent, turns=2, files=12, lines=20)
        agent.proxy.policy.share = 1
        collected = pause(agent)
        agent.proxy.policy.share = 0
        assert markers(collected.forwarded) == ["1h", "1h", "1h", "5m"] and not collected.event.missed
        assert collected.response.cached >= before.response.cached
        assert pause(agent).response.cached > collected.response.cached > first.response.cached
        assert b'"scope":"global"' in agent.last.forwarded  # the marker was only borrowed


def test_under_exact_only_markers_change_and_a_key_pays_less(tmp_path):
    both = twins(tmp_path, partial(reading, turns=8, pause=600), partial(claude_code, "5m"), preset="exact")
    assert all(trip.view.everything == trip.history.everything for trip in both.paged)
    assert all(trip.view.tools == trip.history.tools and set(trip.event.edits) <= {"lifetime"} for trip in both.paged)
    assert both.told == pytest.approx(both.bill, abs=0.02) and both.bill < 0.7 and not both.warnings


def test_under_exact_a_subscriber_keeps_the_hour(tmp_path):
    both = twins(tmp_path, partial(reading, turns=3, pause=600), preset="exact")
    assert all(trip.forwarded == trip.body for trip in both.paged)


def test_exact_takes_no_policy_unless_that_is_chosen_in_its_place():
    with pytest.raises(UserError, match="takes no `policy`"):
        Config.of({"preset": "exact", "policy": "lru"})
    assert not Config.of({"preset": "exact"}).choosing("lru").options().markers_only


@pytest.mark.parametrize("lifetime", ["1h", "5m"])
def test_waits_amid_reasoning_get_the_hour_since_no_collection_can_follow_them(tmp_path, lifetime):
    def work(agent):
        agent.say("Make the slow tests pass.")
        for number in range(40):
            agent.use(agent.wire.read(f"/src/{number}.py", listing(f"f{number}", 200)))
            agent.proxy.now += 400 if number % 5 == 4 else 0

    both = twins(tmp_path, work, partial(claude_code, lifetime))
    assert markers(both.paged[-1].forwarded)[-1] == "1h" and both.bill < 1.02


def test_exact_can_keep_no_ceiling():
    with pytest.raises(UserError, match="choose another preset"):
        Config.of({"preset": "exact", "max_context": 50_000})


def test_an_upstream_that_refuses_mixed_lifetimes_gets_the_clients_from_then_on(start):
    agent = after_others(start("1h", paging={"retime": "last"}))
    agent.say("Go on.")
    assert agent.send(Rejected("cache_control: all must have one ttl")).retry
    agent.use()
    (other := Agent(agent.proxy, "other")).turn()
    assert markers(agent.last.forwarded) == markers(other.last.forwarded) == ["1h"] * 3


def test_the_end_gets_five_minutes_and_the_frontier_keeps_the_hour(brief):
    assert markers(brief.last.forwarded) == ["1h", "1h", "1h", "5m"]
    collected = next(trip for trip in brief.proxy.trips if trip.event.collection)
    assert collected.response.cached < pause(brief).response.cached < collected.response.context


def test_it_never_goes_back_to_the_hour_while_that_stretch_is_warm(brief):
    for _ in range(12):  # after these the hour would pay
        pause(brief, 400)
    assert markers(brief.last.forwarded)[-1] == "1h"
    brief.proxy.restart()
    for _ in range(12):
        reading(brief, turns=1, files=9, lines=5)
    trips = brief.proxy.trips[-100:]
    assert all(map(reads_all, trips, trips[1:]))


def test_a_side_request_finds_the_same_entries(brief):
    side = brief.send(brief.wire.reply("", "A title.", {}), brief.history + brief.wire.prompt("Name it."), side=True)
    assert reads_all(brief.last, side)


def test_someone_who_keeps_pausing_keeps_the_hour(start):
    agent = after_others(start("1h", paging={"retime": "last"}))
    for _ in range(6):  # mostly talk, which no collection could take out
        agent.turn(prompt="Think about this. " * 2000)
        agent.proxy.now += 600
    reading(agent, turns=1, lines=40)
    assert markers(agent.collect().forwarded) == ["1h"] * 4


def test_the_apis_own_marker_is_retimed_too(brief):
    def automatic(*arguments, body=brief.wire.body):
        request = json.loads(body(*arguments))
        request["cache_control"] = request["messages"][-1]["content"][-1].pop("cache_control")
        return json.dumps(request).encode()

    brief.wire.body = automatic
    brief.turn()
    sent = brief.last.forwarded
    assert (markers(sent), json.loads(sent)["cache_control"]) == (["1h"] * 3, {"type": "ephemeral"})


@pytest.fixture
def pausing(start):
    """Someone with an API key, who is being paged and has paused once."""
    agent = start("5m", paging={"defer": "mcp"})
    reading(agent, turns=2)
    agent.collect()
    assert markers(pause(agent).forwarded) == ["5m"] * 4  # which shows that a pause does empty this cache
    return agent


def test_what_survives_gets_the_hour_but_only_when_the_cache_is_cold(pausing):
    before = pausing.last
    assert reads_all(before, pause(pausing, 0)) and markers(pausing.last.forwarded) == ["5m"] * 4
    lengthened = pause(pausing)
    assert markers(lengthened.forwarded) == ["1h", "1h", "1h", "5m"]
    assert lengthened.view.settings == lengthened.history.settings and b'"scope":"global"' in lengthened.forwarded
    assert reads_all(lengthened, pause(pausing, 0))
    assert pause(pausing).response.cached > 1.5 * lengthened.response.cached > 0


def test_an_upstream_that_refuses_the_hour_gets_the_clients_markers_in_every_conversation(pausing):
    pausing.proxy.now += 600
    pausing.say("Go on.")
    assert pausing.send(Rejected("cache_control.ttl: Extra inputs are not permitted")).retry
    pausing.use()
    assert markers(pausing.last.forwarded) == ["5m"] * 4
    assert "rejects our cache lifetimes" in pausing.last.event.warnings[0]
    other = Agent(pausing.proxy, "other")
    reading(other, turns=2, pause=600)
    other.collect()
    assert markers(pause(other).forwarded) == ["5m"] * 4


@pytest.mark.parametrize("by", ["this release", "0.1.0"])
def test_without_retiming_a_warm_stretch_is_held_until_it_is_rewritten_anyway(brief, by):
    before, store = brief.last, brief.proxy.service.store
    if by == "0.1.0":  # which noted less of a conversation
        conversation = store.known(before.event.conversation, b"").conversation
        store.note(replace(conversation, edits=frozenset(), ttl=0, sizes={}, baseline_cache=None))
    brief.proxy.config = folding()
    brief.proxy.restart()
    assert reads_all(before, pause(brief, 0)) and markers(brief.last.forwarded)[-1] == "5m"
    assert brief.last.event.cost_without < 2 * before.event.cost_without
    assert markers(pause(brief).forwarded) == ["1h"] * 4 and not brief.last.event.missed


def test_off_returns_to_the_clients_lifetime_at_once(brief):
    ctxpager(brief, "off")
    assert markers(pause(brief, 0).forwarded) == ["1h"] * 3 and not brief.last.event.missed
