"""The split of a saving by its causes, against the true bills for the same work with one kind of edit at a time."""

from collections import Counter
from dataclasses import replace

import pytest

from pager.core.effects import Effect
from pager.core.events import Event
from pager.reports.effects import effect_rows
from pager.store.summaries import Summary
from tests.support.twins import claude_code, reading, twins, with_servers


def effects_of(trips):
    effects = Counter()
    for trip in trips:
        effects.update(trip.event.effects)
        assert sum(trip.event.effects.values()) == pytest.approx(trip.event.cost_without - trip.event.cost, abs=1e-9)
    return effects


def saved(done):
    return sum(trip.response.cost for trip in done.direct) - sum(trip.response.cost for trip in done.paged)


def with_pauses(agent):
    reading(agent, turns=5, files=3, pause=600)


@pytest.mark.parametrize(
    ("effect", "wire", "config"),
    [
        (Effect.LIFETIMES, lambda: claude_code("5m"), {"preset": "exact"}),
        (Effect.HISTORY, lambda: claude_code("5m"), {"paging": {"retime": "none", "defer": "none"}}),
        (Effect.TOOLS, with_servers, {"policy": "none", "paging": {"defer": "mcp", "retime": "none"}}),
    ],
)
def test_one_kind_of_edit_gets_the_whole_saving(tmp_path, effect, wire, config):
    done = twins(tmp_path, with_pauses, wire, **config)
    assert saved(done) > 0 and effects_of(done.paged)[effect] == pytest.approx(saved(done), rel=0.1)


def test_with_all_edits_on_the_tools_get_what_they_save_alone(tmp_path):
    alone = twins(tmp_path / "alone", with_pauses, with_servers, paging={"retime": "none"})
    effects = effects_of(twins(tmp_path / "all", with_pauses, with_servers).paged)
    assert effects[Effect.TOOLS] == pytest.approx(effects_of(alone.paged)[Effect.TOOLS], rel=0.1)
    assert effects[Effect.HISTORY] > 0 and effects[Effect.LIFETIMES]


def test_a_rewrite_a_recall_and_a_miss_are_each_a_cost_of_their_own(agent, folded):
    assert effects_of(agent.proxy.trips)[Effect.REWRITES] < 0
    agent.recall(page=folded[0])
    assert effects_of(agent.proxy.trips)[Effect.EXTRA_CALLS] == -agent.proxy.trips[-2].response.cost
    agent.turn()
    agent.wire.api.rules = replace(agent.wire.api.rules, lookback=0)
    agent.turn()
    assert agent.last.event.missed and agent.last.event.effects[Effect.MISSES] < 0


def test_what_an_earlier_release_saved_is_shown_as_not_split(agent, folded):
    summary, usage = Summary(), agent.last.event.usage
    summary.add(Event(0, "", usage=usage, cost=6, cost_without=10, effects={Effect.HISTORY: 5, Effect.REWRITES: -1}), 0)
    summary.add(Event(0, "", usage=usage, cost=8, cost_without=10), 0)
    bills = [bill for _, bill in effect_rows([summary])[1:]]
    assert bills == ["saved 25.0% ($5.00)", "cost 5.0% ($1.00)", "-", "-", "-", "-", "saved 10.0% ($2.00)"]


def test_the_lifetimes_get_what_would_be_lost_without_them(tmp_path):
    """For a subscriber they pay only because collections follow the pauses, so the order of the split matters."""

    def work(agent):
        reading(agent, turns=8, files=3, pause=600)

    without, done = twins(tmp_path / "none", work, paging={"retime": "none"}), twins(tmp_path / "all", work)
    effects = effects_of(done.paged)
    assert effects[Effect.LIFETIMES] == pytest.approx(saved(done) - saved(without), rel=0.35)
