"""How long the prompt is cached."""

import json

import pytest

from replay.standin import Rejected
from tests.support.messages import markers
from tests.support.paging import listing

HOUR = b'{"type": "ephemeral", "ttl": "1h"}'
FIVE_MINUTES = b'{"type": "ephemeral"}'


@pytest.fixture
def hasty(agent, monkeypatch):
    """A client that asks for five minutes. The usual one asks for the hour."""
    body = agent.wire.body
    monkeypatch.setattr(agent.wire, "body", lambda *args, **more: body(*args, **more).replace(HOUR, FIVE_MINUTES))
    return agent


def after(agent, lines):
    """The request that follows a reading of so many lines."""
    agent.say("Read.")
    agent.use(agent.wire.read(f"/{len(agent.history)}.py", listing(len(agent.history), lines)))
    agent.use()
    return agent.last


def test_a_large_result_is_cached_briefly_and_the_next_small_one_insures_it(agent):
    assert markers(after(agent, 2000).forwarded) == ["1h", "1h", "5m"]
    agent.turn()
    insured = agent.last
    assert markers(insured.forwarded) == ["1h", "1h", "1h"]
    agent.proxy.now += 1800
    agent.turn()
    assert agent.last.response.cached == insured.response.context


def test_the_frontier_keeps_the_hour(agent):
    after(agent, 500)
    agent.collect()
    assert markers(after(agent, 2000).forwarded) == ["1h", "1h", "1h", "5m"]


def test_someone_who_keeps_pausing_always_gets_the_hour(agent):
    for _ in range(30):
        agent.proxy.now += 600
        agent.turn()
    assert markers(after(agent, 2000).forwarded)[-1] == "1h"


def test_a_miss_after_a_pause_ends_the_gamble(agent):
    after(agent, 2000)
    after(agent, 1)
    agent.wire.lose_cache()  # as if the hour had not covered the five-minute prefix
    agent.proxy.now += 600
    agent.turn()
    assert markers(after(agent, 4000).forwarded) == ["1h", "1h", "1h"]


def test_the_apis_own_marker_is_retimed_too(agent, monkeypatch):
    def automatic(*args, body=agent.wire.body):
        request = json.loads(body(*args))
        request["cache_control"] = request["messages"][-1]["content"][-1].pop("cache_control")
        return json.dumps(request).encode()

    monkeypatch.setattr(agent.wire, "body", automatic)
    sent = after(agent, 2000).forwarded
    assert (markers(sent), json.loads(sent)["cache_control"]) == (["1h", "1h"], {"type": "ephemeral"})


def test_retiming_can_be_switched_off(agent, configure):
    configure(paging={"retime": "none"})
    assert markers(after(agent, 2000).forwarded) == ["1h", "1h", "1h"]


@pytest.mark.parametrize(("preset", "ttl"), [("balanced", "5m"), ("frugal", "1h")])
def test_only_frugal_asks_for_more_than_the_client_did_and_only_after_a_pause(hasty, configure, preset, ttl):
    configure(preset=preset)
    assert markers(after(hasty, 1).forwarded) == ["5m"] * 3
    hasty.proxy.now += 600
    after(hasty, 2000)
    hasty.turn()
    trip = hasty.last
    assert markers(trip.forwarded) == [ttl] * 3
    assert trip.view.settings == trip.history.settings


def test_an_upstream_that_refuses_the_hour_gets_the_clients_markers_again(hasty, configure):
    configure(preset="frugal")
    hasty.turn()
    hasty.proxy.now += 600
    hasty.turn()
    hasty.say("Go on.")
    assert hasty.send(Rejected("cache_control.ttl: Extra inputs are not permitted")).retry
    hasty.use()
    assert markers(hasty.last.forwarded) == ["5m"] * 3
