"""Replicas on a real PostgreSQL that is stopped, frozen, emptied or out of reach at a commit."""

import threading
from contextlib import closing

import psycopg
import pytest

from pager.engine.plan import plan
from pager.engine.render.versions import RENDERINGS, Rendering
from pager.store.postgres import connections, database
from tests.promises.checks import only_grows
from tests.support.messages import Messages
from tests.support.paging import Agent, Told, listing
from tests.support.postgres import query
from tests.support.replicas import Replicas
from tests.support.stores import eventually


@pytest.fixture
def agent(postgres, tmp_path, monkeypatch):
    """Its requests go to the first of three replicas, until the test chooses another."""
    monkeypatch.setattr(database, "CATCHING_UP", 0)
    with closing(Replicas(postgres, tmp_path / "home", Messages(), Told())) as replicas:
        replicas.chosen = 0
        yield Agent(replicas)


def is_refused(agent):
    """Whether the next request is turned away, with nothing sent upstream."""
    trip = agent.send(agent.wire.reply("", "Lost.", {}), agent.history + agent.wire.prompt("Go on."))
    return trip.response.status == 503 and trip.forwarded is None


def recover(agent):
    """Wait until every replica has reached the database again, and has written all that it did meanwhile."""
    for service in agent.proxy.services:
        eventually(lambda: (service.team.refresh(), service.team.is_reachable)[-1])  # noqa: B023
        service.store.publish()


def test_the_replica_that_knows_the_plan_goes_on_and_the_others_ask_for_a_retry(agent, folded, postgres):
    replicas, before = agent.proxy, agent.last
    replicas.policy.share = 1
    with postgres.down():
        replicas.chosen = 1
        assert is_refused(agent)
        replicas.chosen = 0
        agent.turn(*[agent.wire.read(f"/{name}.py", listing(name)) for name in "de"])
        assert agent.recall(page=agent.handle("a.py")).endswith(listing("a"))
        only_grows(before.view, agent.last.view)
        assert agent.last.out == before.out and agent.last.response.cached > before.response.context
        assert "nothing more is paged out" in agent.last.event.failures[0]
        assert not agent.last.event.warnings and not agent.last.event.paused  # nobody has switched it off
    recover(agent)
    replicas.chosen, replicas.policy.share, during = 1, 0, agent.last
    agent.turn()
    only_grows(during.view, agent.last.view)
    assert agent.last.event.failures == [] and agent.collect().out > before.out


def test_a_plan_that_another_replica_may_have_changed_is_not_known(agent, postgres):
    agent.turn(agent.wire.read("/a.py", listing("a")))
    agent.turn(agent.wire.run("true", "ok"))
    agent.proxy.chosen, agent.proxy.policy.share = 1, 1
    agent.turn()
    assert agent.last.out
    with postgres.down():
        agent.proxy.chosen = 0
        assert is_refused(agent)
    recover(agent)


def test_a_reply_to_a_later_request_is_not_taken_for_the_one_that_was_relayed(agent, postgres):
    agent.turn(agent.wire.read("/a.py", listing("a")))
    agent.turn(agent.wire.run("true", "ok"))
    agent.say("Go on.")
    assert agent.send(agent.wire.reply("", "Interrupted.", {})).response.status == 200  # the client drops this reply
    agent.proxy.chosen, agent.proxy.policy.share = 1, 1
    agent.turn(prompt="No, do this instead.")
    assert agent.last.out
    with postgres.down():
        agent.proxy.chosen = 0
        assert is_refused(agent)
    recover(agent)


def test_a_replica_that_is_not_upgraded_yet_leaves_a_later_releases_plan_to_the_others(agent, monkeypatch):
    with monkeypatch.context() as later_release:
        later_release.setitem(RENDERINGS, plan.RENDERING + 1, Rendering)
        later_release.setattr(plan, "RENDERING", plan.RENDERING + 1)
        agent.turn(agent.wire.read("/a.py", listing("a")))
        assert agent.collect().out
    agent.proxy.chosen = 1
    assert is_refused(agent) and "Upgrade" in agent.proxy.trips[-1].event.failures[0]


def test_a_conversation_can_begin_in_an_outage_but_a_compacted_one_waits_for_its_pages(agent, folded, postgres):
    agent.proxy.chosen, new = 1, Agent(agent.proxy, "new")
    agent.history = agent.wire.prompt(
        "This session is being continued from a previous conversation that ran out of context."
    )
    with postgres.down():
        new.turn(new.wire.read("/n.py", listing("n")))
        assert is_refused(agent)
    recover(agent)
    agent.proxy.chosen = 2
    assert agent.recall(page=folded[0]).endswith(listing("a"))
    assert new.collect().out


def test_a_database_that_says_nothing_is_waited_for_only_once(agent, folded, postgres, monkeypatch):
    silences, drop, before = [], connections.Connections._drop, agent.last
    monkeypatch.setattr(connections.Connections, "_drop", lambda *all_: silences.append(all_[2]) or drop(*all_))
    with postgres.frozen():
        agent.turn(*[agent.wire.run("true", "ok")] * 5)
    only_grows(before.view, agent.last.view)
    assert set(silences) == {"it does not answer"} and len(silences) <= 6  # each replica's threads that were at work
    recover(agent)


@pytest.mark.parametrize("lands", [True, False])
def test_no_view_is_sent_while_nobody_knows_whether_its_plan_was_committed(agent, monkeypatch, lands):
    def execute(connection, statement, *arguments, **options):
        if statement != "COMMIT" or not agent.proxy.policy.share or threading.current_thread() is not main:
            return real(connection, statement, *arguments, **options)
        if lands:
            real(connection, statement)
        agent.proxy.policy.share = 0
        connection.close()
        raise psycopg.OperationalError("the connection was lost")

    calls = agent.turn(agent.wire.read("/a.py", listing("a")))
    agent.turn(agent.wire.run("true", "ok"))
    real, main = psycopg.Connection.execute, threading.current_thread()
    monkeypatch.setattr(psycopg.Connection, "execute", execute)
    agent.proxy.policy.share = 1
    assert is_refused(agent)
    recover(agent)
    agent.proxy.chosen = 1
    agent.turn()
    assert agent.last.out == (set(calls) if lands else set())


def test_an_emptied_database_is_made_again_and_given_the_plan_that_is_known(agent, folded):
    before = agent.last
    query(agent.proxy.store_url, "DROP TABLE ctxpager_rows, ctxpager_state")
    agent.turn()
    agent.proxy.chosen = 1
    assert agent.recall(page=folded[0]).endswith(listing("a"))
    only_grows(before.view, agent.last.view)


def test_a_steady_request_waits_for_three_round_trips(agent, folded, monkeypatch):
    waits, wait = [], connections._Connection.wait
    agent.turn(*[agent.wire.run("true", "ok")] * 3)
    monkeypatch.setattr(
        connections._Connection,
        "wait",
        lambda *all_, **options: waits.append(threading.current_thread()) or wait(*all_, **options),
    )
    agent.proxy.on_leaving = lambda: waits.append("left")
    agent.turn()
    assert waits[: waits.index("left")].count(threading.current_thread()) == 3
