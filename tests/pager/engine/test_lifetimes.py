"""How long the prompt is cached. The stand-in, like the API, lets no marker for an hour find five minutes' entry."""

import json

import pytest
from msgspec.structs import replace

from pager.doctor.standin import Rejected
from pager.home.config import Config
from tests.support.commands import ctxpager
from tests.support.messages import markers
from tests.support.paging import Agent, Proxy, Told
from tests.support.twins import claude_code, reading


@pytest.fixture
def start(tmp_path):
    proxies = []

    def start(lifetime, **config):
        proxies.append(Proxy(tmp_path, claude_code(lifetime), Told(), Config.of(config)))
        return Agent(proxies[-1])

    yield start
    for proxy in proxies:
        proxy.close()


@pytest.fixture
def brief(start):
    """A subscriber who has worked without a pause, and whose view now ends in a stretch of five minutes."""
    agent = start("1h", paging={"retime": "last"})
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
@pytest.mark.parametrize("preset", ["cautious", "balanced"])
def test_by_default_the_lifetimes_are_the_clients(start, preset, lifetime):
    agent = start(lifetime, preset=preset)
    for seconds in (0, 0, 0, 600, 600):
        reading(agent, turns=1, pause=seconds, lines=40)
        agent.collect()
    assert {ttl for trip in agent.proxy.trips for ttl in markers(trip.forwarded)} == {lifetime}


@pytest.mark.parametrize("retime", ["last", "all"])
def test_nothing_is_shortened_before_anything_is_paged(start, retime):
    agent = start("1h", paging={"retime": retime})
    reading(agent, turns=5, lines=40)
    assert all(trip.forwarded == trip.body for trip in agent.proxy.trips)


def test_the_end_gets_five_minutes_and_the_frontier_keeps_the_hour(brief):
    assert markers(brief.last.forwarded) == ["1h", "1h", "1h", "5m"]
    collected = next(trip for trip in brief.proxy.trips if trip.event.collection)
    assert collected.response.cached < pause(brief).response.cached < collected.response.context


def test_it_never_goes_back_to_the_hour_while_that_stretch_is_warm(brief):
    for _ in range(3):  # after these the hour would pay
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
    agent = start("1h", paging={"retime": "last"})
    reading(agent, turns=3, pause=600, lines=40)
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
    """Someone with an API key under `frugal`, who is being paged and has paused once."""
    agent = start("5m", preset="frugal")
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
    assert "rejects an hour's cache" in pausing.last.event.warnings[0]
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
    brief.proxy.config = Config()
    brief.proxy.restart()
    assert reads_all(before, pause(brief, 0)) and markers(brief.last.forwarded)[-1] == "5m"
    assert brief.last.event.cost_without < 2 * before.event.cost_without
    assert markers(pause(brief).forwarded) == ["1h"] * 4 and not brief.last.event.missed


def test_off_returns_to_the_clients_lifetime_at_once(brief):
    ctxpager(brief, "off")
    assert markers(pause(brief, 0).forwarded) == ["1h"] * 3 and not brief.last.event.missed
