"""The user's ceiling and pins."""

import random

import pytest

from tests.support.paging import listing
from tests.support.wire import Use


def read(agent, path, lines=100):
    return agent.wire.read(path, listing(path, lines))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("preset", ["cautious", "balanced"])
def test_no_request_passes_the_ceiling_and_few_collect(agent, configure, preset, seed):
    configure(preset=preset, max_context=20_000)
    dice, trips = random.Random(seed), []
    agent.say("Work.")
    for number in range(60):
        agent.use(read(agent, f"/{number}.py", dice.randrange(150)), think=dice.random() < 0.7)
        trips.append(agent.last)
    assert max(trip.response.context for trip in trips) <= 20_000
    assert 2 <= sum(bool(trip.event.collection) for trip in trips) <= 12
    assert not any(trip.event.failures for trip in trips)


def test_a_ceiling_that_cannot_be_kept_is_reported_and_costs_no_thinking_for_nothing(agent, configure):
    configure(max_context=5000)
    agent.say("A long specification. " * 1000)
    for _ in range(4):
        agent.use(agent.wire.run("true", "ok"))
    assert "over the ceiling of 5,000 tokens" in agent.last.event.failures[0]
    assert agent.last.view.parts == agent.last.history.parts


@pytest.mark.parametrize("pattern", ["spec.md", "docs/*.md", "./docs/spec.md", "/work/docs/*", "*.md"])
def test_the_newest_reading_of_a_pinned_path_stays(agent, configure, pattern):
    configure(pins={"paths": [pattern]})
    spec = read(agent, "/work/docs/spec.md")
    old, _, other = agent.turn(spec, spec, read(agent, "/work/myspec.mdx"))
    assert agent.collect().out == {old, other}


def test_a_pinned_tools_results_stay(agent, configure):
    configure(pins={"tools": ["mcp__jira__*"]})
    _, other = agent.turn(Use("mcp__jira__issue", {}, listing("issue")), read(agent, "/a.py"))
    assert agent.collect().out == {other}


def test_pins_yield_to_the_ceiling_but_only_after_all_else(agent, configure):
    configure(max_context=12_000, pins={"paths": ["*.md"]})
    [pinned] = agent.turn(read(agent, "/0.md", 200))
    agent.turn(*[read(agent, f"/{number}.py", 200) for number in range(8)])
    assert agent.last.out
    assert pinned not in agent.last.out
    agent.turn(*[read(agent, f"/{number}.md", 200) for number in range(1, 9)])
    assert pinned in agent.last.out
    assert agent.last.response.context <= 12_000


def test_cautious_keeps_every_call(agent, configure):
    configure(preset="cautious")
    calls = agent.turn(read(agent, "/a.py"), read(agent, "/b.py"))
    trip = agent.collect()
    assert trip.out == set(calls)
    assert trip.view.of("call") == trip.history.of("call")
