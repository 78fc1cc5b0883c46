import pytest

from policies import Page
from policies.priced import Priced
from tests.support.moments import moment


def page(born, tokens=5000, **more):
    return Page("Read", "read", f"/{born}.py", tokens, born, turn=1, **more)


def folded(pages, policy=None, **more):
    return [page.born for page in (policy or Priced()).decide(moment(pages, **more)).fold]


def test_it_waits_until_the_rent_has_caught_up_with_the_price():
    pages = [page(1), page(2)]
    assert folded(pages, call=12, price=7000) == []
    assert folded(pages, call=80, price=7000) == [1, 2]


def test_a_price_that_the_calls_to_come_would_not_repay_is_never_paid():
    assert folded([page(1)], call=5000, price=40_000) == []


def test_an_expired_cache_is_a_reason_at_once_but_the_last_calls_stay():
    decision = Priced().decide(moment([page(born) for born in range(1, 7)], call=7, price=-1, cached=0))
    assert ([page.born for page in decision.fold], decision.reason) == ([1, 2, 3, 4], "cache expired")


def test_inside_a_tool_loop_only_a_large_gain_or_an_expired_cache_will_do():
    assert folded([page(1, 15_000)], turn_start=False) == []
    assert folded([page(1, 45_000)], turn_start=False) == [1]
    assert folded([page(1)], turn_start=False, cached=0) == [1]


@pytest.mark.parametrize(("since", "out"), [(2, [2]), (3, [1, 2])])
def test_a_fault_pins_its_page_for_a_time(since, out):
    assert folded([page(1, faulted=50 - since), page(2)], call=50) == out


@pytest.mark.parametrize(("call", "out"), [(10, [2]), (200, [1, 2])])
def test_a_small_page_with_names_in_constant_use_is_pinned_until_it_has_long_been_idle(call, out):
    assert folded([page(1, 200, habits=9), page(2)], call=call) == out


def test_a_short_page_that_is_dense_with_names_is_pinned_and_a_long_one_or_a_plain_one_is_not():
    assert folded([page(1, 200, names=20), page(2, 200), page(3, names=20)], call=10) == [2, 3]


def test_the_end_of_the_view_expires_while_all_before_it_is_cached():
    assert folded([page(1)], turn_start=False, cached=140_000, fresh=1000) == [1]
    assert folded([page(1)], turn_start=False, cached=140_000, fresh=10_000) == []


def test_a_long_tool_loop_is_taken_to_go_on():
    loop = {"turn_start": False, "call": 200, "price": 60_000}
    assert folded([page(1, 50_000)], turn=1, **loop) == [1]
    assert folded([page(1, 50_000)], turn=2, **loop) == []


def test_a_price_on_faults_pins_more_but_never_what_is_superseded():
    pages = [page(1, names=9), page(2, names=9, superseded=True)]
    assert folded(pages, Priced(fault_price=10**6), call=10) == [2]


def test_a_burst_of_faults_pauses_collections():
    assert folded([page(1)], call=50, faults=[42, 44, 46, 48]) == []
    assert folded([page(1)], call=60, faults=[42, 44, 46, 48]) == [1]


def test_large_ledgers_bring_a_major_collection():
    assert Priced().decide(moment([page(1)], ledger_tokens=60_000)).major
    assert not Priced().decide(moment([page(1)], ledger_tokens=6000)).major


@pytest.mark.parametrize(("call", "out"), [(12, [2]), (200, [1, 2])])
def test_a_file_that_faulted_in_other_conversations_starts_with_a_longer_pin(call, out):
    assert folded([page(1, learnt=3.0), page(2)], call=call) == out
