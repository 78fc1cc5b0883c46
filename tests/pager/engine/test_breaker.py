"""The circuit breaker, driven by the usage that the stand-in reports."""

import pytest

from tests.promises.checks import only_grows
from tests.support.paging import listing


def read(agent, name, lines=300):
    return agent.turn(agent.wire.read(f"/src/{name}.py", listing(name, lines)))


def miss(agent, times):
    for _ in range(times):
        agent.wire.lose_cache()
        agent.turn()
    return agent.last.event


@pytest.fixture
def paged(agent):
    for name in "abcdef":
        read(agent, name)
    assert agent.collect().out
    return agent


def test_views_that_keep_missing_the_cache_pause_collections_even_over_a_restart(paged):
    assert not miss(paged, 2).warnings
    event, before = miss(paged, 1), paged.last
    assert event.tripped and "3 of its last 4 views missed the prompt cache" in event.warnings[0]
    paged.proxy.restart()
    read(paged, "g")
    after = paged.collect()
    assert after.out == before.out and after.event.paused == "breaker" and after.event.warnings == event.warnings
    only_grows(before.view, after.view)
    assert listing("a", 300) in paged.recall(page=paged.handle("a.py"))


@pytest.mark.parametrize("pause", ["calls", "time"])
def test_it_tries_again_after_a_pause_and_waits_longer_the_next_time(paged, pause):
    def wait():
        paged.proxy.now += 1800 * (pause == "time")
        for _ in range(30 * (pause == "calls")):
            paged.turn()
        [call] = read(paged, f"after{paged.proxy.now}")
        return call in paged.collect().out

    assert miss(paged, 3).tripped
    assert wait() and not paged.last.event.warnings
    assert miss(paged, 3).tripped
    assert not wait()
    assert wait()


def test_misses_before_any_collection_are_not_ours(agent):
    read(agent, "a")
    assert not miss(agent, 6).paused and not any(trip.event.tripped or trip.event.missed for trip in agent.proxy.trips)


def test_a_collection_that_has_yet_to_repay_itself_is_left_alone(agent):
    for name in "abc":
        read(agent, name)
    agent.turn(prompt="A long prompt. " * 2000)
    events = [agent.collect().event]
    for _ in range(12):
        agent.turn()
        events.append(agent.last.event)
    assert sum(event.cost for event in events) > 1.3 * sum(event.cost_without for event in events)
    assert not any(event.warnings for event in events)


def test_recalls_that_cost_more_than_the_fold_saves_pause_collections(paged):
    handles = [paged.handle(f"{name}.py") for name in "abcdef"]
    for handle in handles:
        paged.recall(page=handle)
    assert "paging has cost more than it saved" in paged.last.event.warnings[0]
