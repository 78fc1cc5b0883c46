from random import Random

import pytest

from replay.measures.bootstrap import interval
from replay.measures.conversation import Conversation
from replay.measures.figures import figures
from replay.measures.report import policy
from replay.measures.tally import Tally


def tally(**counts):
    return Tally(**dict.fromkeys(Tally.__struct_fields__, 0) | counts)


def conversation(calls, without, paged, kind="interactive", priced=True, **counts):
    unpaged, run = tally(calls=calls, read=without, context=100 * calls), tally(calls=calls, read=paged, **counts)
    return Conversation("", "", kind, "", priced, None, 0, 0, 0, unpaged, tally(read=without / 4), None, (run,))


def test_totals_are_ratios_of_sums():
    made = figures(
        "",
        [
            conversation(10, 1, 1.2, context=1000),
            conversation(90, 9, 3.8, context=2000, faulted_calls=4, faults=6, rereads=1, evictions=60, page_calls=2000),
        ],
        policy(0),
    )
    assert (made.bill, made.context, made.fault_rate, made.worst_bill) == pytest.approx((0.5, 0.3, 0.04, 1.2))
    faults = made.faults
    assert (faults.per_eviction, faults.per_page_call, faults.rereads_per_page_call) == (0.1, 0.003, 0.0005)


def test_subagents_and_single_prompts_are_apart_from_the_split_by_length():
    lengths = [conversation(calls, 4, 3) for calls in (24, 25, 99, 200)]
    others = [conversation(30, 4, 5, "subagent"), conversation(30, 4, 4, "single prompt")]
    assert [
        (g.name, g.conversations, g.saved, g.floor_bill) for g in figures("", lengths + others, policy(0)).groups
    ] == [
        ("under 25 calls", 1, 1, 0.25),
        ("25 to 99 calls", 2, 2, 0.25),
        ("200 calls or more", 1, 1, 0.25),
        ("single-prompt runs", 1, 0, 0.25),
        ("subagents", 1, -1, 0.25),
    ]


def test_assumed_prices_are_never_dollars_nor_added_to_them():
    known, unknown = conversation(1, 10, 8), conversation(1, 1000, 100, priced=False)
    both, alone = figures("", [known, unknown], policy(0)), figures("", [unknown], policy(0))
    assert (both.bill, both.dollars.total) == (0.8, 8)
    assert (alone.bill, alone.dollars, alone.groups[0].saved) == (0.1, None, None)


def test_an_interval_is_as_wide_as_theory_says_and_always_the_same():
    random = Random(1)
    pairs = [(random.gauss(0.8, 0.1), 1) for _ in range(100)]
    low, high = interval(pairs)
    assert low < sum(part for part, _ in pairs) / 100 < high
    assert high - low == pytest.approx(2 * 1.96 * 0.1 / 100**0.5, rel=0.2)
    assert interval(pairs) == (low, high)


def test_a_few_conversations_get_no_interval():
    assert interval([(1, 2), (2, 3)]) is None
