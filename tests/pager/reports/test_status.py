"""`ctxpager status`, against the events that it sums and a stand-in's own bill."""

import time

import pytest

from pager.core.models import bundled_models
from pager.service.transit import Transit
from tests.support.commands import ctxpager, reported
from tests.support.paging import Agent, listing

DAY = 24 * 3600
LIMITS = {"anthropic-ratelimit-unified-5h-utilization": "0.42", "anthropic-ratelimit-unified-7d-utilization": "nan"}


def work(agent, project, turns=2):
    agent.turn(*[agent.wire.read(f"/{name}.py", listing(name, 400)) for name in "abc"], prompt=f"<cwd>{project}</cwd>")
    agent.collect()
    for _ in range(turns):
        agent.turn()


def watched(agent, monkeypatch):
    events, send = [], agent.proxy.send
    monkeypatch.setattr(agent.proxy, "send", lambda *args: events.append((trip := send(*args)).event) or trip)
    return events


def test_savings_are_split_by_period_and_by_project(agent, monkeypatch):
    events = watched(agent, monkeypatch)
    for age, project in ((45, "/src/old"), (3, "/src/shop"), (0, "/src/shop")):
        agent.proxy.now = time.mktime((*time.localtime(time.time() - age * DAY)[:3], 12, 0, 0, 0, 0, -1))
        work(Agent(agent.proxy, f"session {age}"), project)
    status, each = reported(agent, "status"), len(events) // 3
    assert [status[period]["requests"] for period in ("today", "last_30_days", "total")] == [each, 2 * each, 3 * each]
    cost, without = sum(event.cost for event in events), sum(event.cost_without for event in events)
    assert status["total"]["saved"] == pytest.approx(1 - cost / without, abs=1e-4)
    assert status["total"]["dollars"]["cost"] == pytest.approx(cost, abs=1e-6)
    read, context = sum(event.usage.read for event in events), sum(event.usage.context for event in events)
    assert status["total"]["cache_hit_rate"] == pytest.approx(read / context, abs=1e-4)
    projects = {each["project"]: (each["conversations"], each["today"]["requests"]) for each in status["projects"]}
    assert projects == {"/src/shop": (2, each), "/src/old": (1, 0)}


def test_a_recall_that_outweighs_the_saving_is_shown_as_a_loss(agent, folded):
    before = reported(agent, "status")["total"]["dollars"]["saved"]
    agent.recall(page=folded[0])
    total = reported(agent, "status")["total"]
    assert total["dollars"]["saved"] < min(before, 0) and total["faults"] == 1
    assert f"lost {-total['saved']:.1%} ($" in ctxpager(agent, "status").stdout


def test_a_collections_price_is_what_it_added_to_the_call(agent):
    """The twin makes the same calls with no collection, and the stand-in bills both."""
    twin, events = Agent(agent.proxy, "twin"), []
    for each, share in ((twin, 0), (agent, 1)):
        each.wire.lose_cache()
        each.turn(each.wire.read("/a.py", listing("a", 900)), prompt=f"Task {share}.")
        each.turn(each.wire.run("true", "ok"), prompt="Long words. " * 2000)
        each.proxy.policy.share = share
        each.turn()
        events.append(each.last.event)
    plain, collected = events
    assert collected.collection and not plain.collection_price
    assert collected.collection_price == pytest.approx(collected.cost - plain.cost, rel=0.05)
    assert collected.tokens_out == pytest.approx(plain.usage.context - collected.usage.context, rel=0.1)


def test_a_subscriber_sees_shares_and_limits_but_no_dollars(agent, monkeypatch):
    monkeypatch.setattr("pager.service.transit.Transit.respond", respond_with(LIMITS))
    work(agent, "/src/shop")
    status, screen = reported(agent, "status"), ctxpager(agent, "status").stdout
    assert status["total"]["dollars"] is None and status["total"]["saved"]
    assert status["quotas"] == {"5h": {"used": 0.42, "resets": 0}}
    assert "5h is 42% used" in screen and "$" not in screen


def respond_with(headers):
    respond = Transit.respond
    return lambda transit, status, _: respond(transit, status, headers)


def test_a_model_of_unknown_prices_gets_no_dollars(agent):
    agent.model = "claude-novel-9"
    assert bundled_models()[agent.model].assumed
    agent.turn()
    assert reported(agent, "status")["total"]["dollars"] is None


def test_failures_warnings_and_untouched_requests_are_listed_with_their_reasons(agent, folded, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(agent.proxy.policy, "decide", lambda moment: 1 / 0)
        agent.turn(agent.wire.run("ls", listing("ls")))
        agent.turn()
    ctxpager(agent, "off")
    agent.turn()
    agent.proxy.send(agent.last.body, {"user-agent": "stranger"}, agent.wire.reply("", "Hello.", {}))
    screen = ctxpager(agent, "status").stdout
    assert "Failure: the policy raised ZeroDivisionError" in screen
    assert "Paging is off for: all" in screen and "Warning: paging is" in screen
    assert "Passed through untouched: the client is not known to survive a call to the recall tool (1 request" in screen
    assert reported(agent, "status")["conversations"] == 1


def test_a_replays_impossible_clock_and_escapes_in_a_project_do_no_harm(agent):
    agent.proxy.now = 1e300
    agent.turn(prompt="<cwd>/src/\x1b[2Jshop</cwd>")
    assert "/src/ [2Jshop" in ctxpager(agent, "status").stdout
    assert "/src/ [2Jshop" in ctxpager(agent, "pages", "conversations").stdout
