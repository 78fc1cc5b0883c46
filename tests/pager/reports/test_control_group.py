"""The measured difference between the two groups. benchmarks/control_group.py has the long runs."""

from random import Random

import pytest

from pager.core.experiment import Draw, Work
from pager.core.totals import Totals
from pager.engine.state.records import Conversation
from pager.reports import control_group_text
from pager.reports.control_group import comparison_of
from pager.reports.intervals import Session, difference, relative_change
from pager.reports.inventory import Listed
from pager.store.summaries import Summary
from tests.support.commands import ctxpager, reported
from tests.support.experiment import Experiment, play, run
from tests.support.paging import Agent, listing

SEEDS = {f"session {seed}": seed for seed in range(24)}


def listed(draw, cost, work, *, in_dollars=True):
    totals = Totals(work.calls, cost, cost, cost if in_dollars else 0.0)
    return Listed(Conversation("00", 0, 0, draw=draw), Summary(days={1: totals}, work=work))


def sessions(number, holdout, cost, work, **more):
    """So many of each group. `cost` and `work` are given whether a session is in the control group."""
    draws = [Draw(f"{holdout} {index} {side}", holdout, side) for side in (True, False) for index in range(number)]
    return [listed(draw, cost(draw.is_control), work(draw.is_control), **more) for draw in draws]


def test_the_interval_covers_the_true_saving_and_the_same_calls_give_no_warning():
    def bill(holdout):
        experiment = Experiment(holdout)
        return sum(play(experiment, session, seed) for session, seed in SEEDS.items())

    truth, comparison = bill(0) / bill(1) - 1, run(0.5, SEEDS)
    low, high = comparison.cost_per_turn.interval
    assert truth < -0.1 and low < truth < high
    assert not control_group_text.warnings(comparison)


def test_a_model_that_takes_more_calls_when_paged_sets_off_the_warning(agent, configure):
    configure(holdout=0.5)
    for number in range(30):
        own, calls = Agent(agent.proxy, f"session {number}"), 9 + number % 3
        own.say(f"Task {number}.")
        own.use(own.wire.run("ls", "a.py"))
        if not own.last.event.untouched:
            calls += 3
        for _ in range(calls - 1):
            own.use(own.wire.run("git status", "Nothing to commit."))
    low, high = reported(agent, "status")["control_group"]["calls_per_turn"]["interval"]
    assert 0 < low < 0.3 < high
    assert "Warning: with paging the model takes" in ctxpager(agent, "status").stdout


def test_the_interval_holds_for_a_small_control_group_with_a_heavy_tail():
    """A turn costs more in a long session, so a few of those make most of the bill."""
    dice, covered = Random(0), 0

    def group(size, factor):
        lengths = [1 + int(dice.lognormvariate(1, 1.2)) for _ in range(size)]
        return [Session(factor * turns**1.3 * dice.lognormvariate(0, 0.8), turns) for turns in lengths]

    for _ in range(300):
        change = relative_change(group(12, 1), group(100, 0.7))
        covered += change.low < -0.3 < change.high
    assert 0.92 < covered / 300 < 1


def test_with_one_turn_each_and_equal_spreads_it_is_students_interval():
    control = [Session(amount, 1) for amount in range(10)]
    change = difference(control, [Session(each.amount + 2, 1) for each in control])
    margin = 2.262 * 3.02765 * (2 / 10) ** 0.5
    assert change == pytest.approx((2, 2 - margin, 2 + margin), abs=0.005)


def test_a_changed_holdout_does_not_pass_dearer_work_off_as_a_saving():
    """Half of a dear month is in the control group, and a tenth of a cheap one. Paging changes nothing."""
    dear = sessions(50, 0.5, lambda _: 10.0, lambda _: Work(1, 1))
    cheap = sessions(90, 0.1, lambda _: 1.0, lambda _: Work(1, 1))[80:]
    assert comparison_of(dear + cheap).cost_per_turn.change == pytest.approx(0, abs=1e-6)


def test_mishaps_are_compared_once_there_are_some_even_if_one_group_has_none():
    found = comparison_of(sessions(12, 0.5, lambda _: 1.0, lambda is_control: Work(4, 9, 0 if is_control else 1)))
    assert found.failed_edits_per_turn.change == 0.25 and found.interruptions_per_turn.interval is None
    assert control_group_text.rows(found)[3:] == [
        ["Failed edits in 100 turns", "0.0", "25.0", "+25.0", "+25.0 to +25.0"],
        ["Interruptions in 100 turns", "0.0", "0.0", "-", "too little data"],
    ]


def test_a_subscriber_sees_the_change_of_the_cost_but_no_dollars():
    found = sessions(10, 0.5, lambda is_control: 4.0 if is_control else 3.0, lambda _: Work(1, 1), in_dollars=False)
    assert control_group_text.rows(comparison_of(found))[1][:4] == ["Cost per turn", "-", "-", "-25.0%"]


def test_an_upstream_that_reports_no_usage_still_has_its_calls_compared():
    found = comparison_of(sessions(10, 0.5, lambda _: 0.0, lambda is_control: Work(1, 2 if is_control else 3)))
    assert found.cost_per_turn.interval is None and found.calls_per_turn.change == 0.5


def test_status_measures_sessions_with_their_subagents_by_the_reported_usage(agent, configure):
    agent.turn()  # from before the experiment
    assert reported(agent, "status")["control_group"] is None
    configure(holdout=0.5)
    bills = {True: [], False: []}
    for number in range(30):
        agent.proxy.trips.clear()
        Agent(agent.proxy, f"session {number}").turn(prompt=f"Task {number}.")
        Agent(agent.proxy, f"session {number}", "helper").turn(prompt=listing("task", 10 + number))
        bills[bool(agent.proxy.trips[0].event.untouched)].append(sum(each.response.cost for each in agent.proxy.trips))
        if number == 5:
            assert "Control group: too little data so far" in ctxpager(agent, "status").stdout
    found = reported(agent, "status")["control_group"]
    for name, own in (("control", bills[True]), ("paged", bills[False])):
        assert found[name] == {"sessions": len(own), "turns": len(own)}
        assert found["cost_per_turn"][name] == pytest.approx(sum(own) / len(own), abs=1e-6)
        assert found["calls_per_turn"][name] == 2
    assert f"measured on {len(bills[True])} untouched sessions" in ctxpager(agent, "status").stdout
