"""The failure table: to stop paging is to freeze the plan."""

import errno
import shutil
import sys
import threading

import pytest
from structlog.testing import capture_logs

from pager.doctor.standin import Rejected
from pager.engine.planning.planner import Planner
from pager.store.lmdb.database import Database
from policies import Decision, Page
from tests.promises.checks import only_grows
from tests.support.messages import text
from tests.support.paging import listing


def fail(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


def ready_to_collect(agent):
    agent.turn(agent.wire.read("/d.py", listing("d")), agent.wire.run("true", "ok"))
    agent.say("Next.")
    agent.proxy.policy.share = 1
    return agent.last.view


@pytest.mark.parametrize(
    "decide",
    [fail, sys.exit, lambda _: None, lambda _: Decision(fold=7), lambda _: Decision(fold=[[]]), "hang"],
    ids=["raises", "exits", "returns nothing", "returns nonsense", "returns no pages", "hangs"],
)
def test_a_policy_that_fails_keeps_the_plan_and_recall_works(agent, folded, decide):
    before, end = ready_to_collect(agent), threading.Event()
    agent.proxy.policy.decide = (lambda _: end.wait()) if decide == "hang" else decide
    [call] = agent.use(agent.wire.recall(page=folded[0]))
    end.set()
    only_grows(before, agent.last.view)
    assert "policy" in agent.last.event.failures[0]
    agent.use()
    assert listing("a") in agent.last.view.results[call].text


def test_a_policy_cannot_fold_a_page_that_it_was_not_offered(agent):
    agent.say("Work.")
    offered = []
    agent.proxy.policy.decide = lambda moment: Decision(offered.extend(moment.pages) or [])
    agent.use(agent.wire.read("/a.py", listing("a")), think=False)
    agent.turn(agent.wire.run("true", "ok"))
    agent.turn()
    agent.proxy.policy.decide = lambda _: Decision([Page("Read", "read", "/a.py", 500, 1, 1)])
    agent.turn()
    assert offered and agent.last.out == set()


def test_an_internal_error_sends_the_frozen_view_and_not_the_history(agent, folded, monkeypatch):
    before = ready_to_collect(agent)
    with monkeypatch.context() as patch, capture_logs():
        patch.setattr(Planner, "read_pages", fail)
        agent.use()
    only_grows(before, agent.last.view)
    assert "internal error" in agent.last.event.failures[0]
    assert agent.collect().out > set(folded)


def test_while_the_store_cannot_be_written_no_page_leaves_and_recall_answers_are_held(agent, folded, monkeypatch):
    before = ready_to_collect(agent)
    with monkeypatch.context() as patch:
        patch.setattr(Database, "write", fail)
        [call] = agent.use(agent.wire.recall(page=folded[0]))
        only_grows(before, agent.last.view)
        assert "No space left" in agent.last.event.failures[0]
        agent.use()
        assert listing("a") in agent.last.view.results[call].text
    before, agent.proxy.policy.share = agent.last.view, 0
    agent.proxy.restart()
    agent.turn()
    only_grows(before, agent.last.view)


def test_while_the_store_cannot_be_written_no_log_is_cut(agent, folded, configure, monkeypatch):
    configure(paging={"log_tokens": 100})
    monkeypatch.setattr(Database, "write", fail)
    assert agent.shown(agent.wire.run("make", listing("log", 300))).text == listing("log", 300)


@pytest.mark.parametrize("running", [True, False])
def test_when_the_store_is_gone_pages_are_rebuilt_from_the_history(agent, folded, running):
    handle = agent.handle("b.py")
    answer = agent.shown(agent.wire.recall(page=folded[0]))
    agent.proxy.restart()
    shutil.rmtree(agent.proxy.home / "store")
    if not running:
        agent.proxy.restart()
    assert listing("b") in agent.recall(page=handle)
    assert agent.last.view.results[answer.call] == answer


@pytest.mark.parametrize(("status", "restart"), [(400, False), (400, True), (422, False)])
def test_a_rejection_of_a_new_plan_steps_back_and_asks_for_a_retry(agent, folded, status, restart):
    before = ready_to_collect(agent)
    rejected = agent.send(Rejected("messages.3: something new", status))
    assert rejected.out > set(folded) and rejected.retry
    if restart:
        agent.proxy.restart()
    again = agent.send(Rejected("messages.3: something new"))
    only_grows(before, again.view)
    assert not again.retry and not rejected.event.failures + again.event.failures
    agent.use()
    assert agent.last.view == rejected.view


def test_a_model_whose_page_was_in_a_rejected_request_is_told_to_ask_again(agent, folded):
    agent.say("Look again.")
    [call] = agent.use(agent.wire.recall(page=folded[0]))
    assert agent.send(Rejected("messages.9: something new")).retry
    agent.proxy.restart()
    agent.use()
    notice = agent.last.view.results[call].text
    assert "recall it again" in notice and "No such tool" not in notice
    assert listing("a") in agent.recall(page=folded[0])


def test_when_no_gentler_form_is_accepted_the_conversation_pauses_and_recall_works(agent, folded):
    before = ready_to_collect(agent)
    for _ in range(5):  # two find a gentler form to try
        assert agent.send(Rejected("messages.3: something new")).retry
        agent.use()
        assert "rejected" in agent.last.event.failures[0]
        agent.say("Next.")
    agent.use()
    assert listing("a") in agent.recall(page=folded[0])
    only_grows(before, agent.last.view)

    agent.say("Recall what the API will refuse.")
    agent.use(agent.wire.recall(page=folded[1]))
    assert agent.send(Rejected("messages.9: could not process image")).retry
    agent.use()
    assert not any(listing("b") in result.text for result in agent.last.view.of("result"))
    assert "rejected 3 of its new views" in agent.last.event.warnings[0]
    agent.proxy.now += 3600
    assert agent.collect().out > set(folded)


@pytest.mark.parametrize(
    "error",
    [
        Rejected("prompt is too long: 1000001 tokens > 1000000 maximum"),
        Rejected("Overloaded", 529),
        Rejected("invalid x-api-key", 401),
    ],
    ids=str,
)
def test_an_error_that_is_not_about_the_view_keeps_the_new_plan(agent, folded, error):
    ready_to_collect(agent)
    first = agent.send(error)
    agent.use()
    assert not first.retry and agent.last.view == first.view


def test_a_failed_thinking_check_is_relayed_counted_and_not_hidden(agent, folded):
    ready_to_collect(agent)
    first = agent.send(Rejected("Invalid `signature`. The block is bound to a different conversation."))
    assert first.retry and "thinking" in first.event.failures[0]
    agent.history = agent.wire.without_thinking(agent.history)
    agent.use()
    assert agent.last.view == first.view and b"drop_block" not in agent.last.forwarded


def test_a_400_in_auto_mode_never_steps_back_to_a_view_without_the_calls(agent, folded):
    agent.guarded = True
    agent.say("Next.")
    trips = [agent.send(Rejected("messages.3: something new")) for _ in range(4)] + [agent.send([text("OK.")])]
    assert all(trip.view.of("call") == trip.history.of("call") for trip in trips)
    assert not trips[-2].retry and trips[-1].response.status == 200
