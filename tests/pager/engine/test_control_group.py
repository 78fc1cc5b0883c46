"""Who is in the control group, that nothing of theirs is changed, and what is counted of their work."""

import itertools
import json
from contextlib import closing

import pytest
from msgspec.structs import replace

from pager.core.errors import UserError
from pager.core.experiment import Draw, Work
from pager.doctor.standin import Rejected
from pager.home.config import Config
from pager.service.service import Service
from pager.store.transaction import Transaction
from tests.support.commands import ctxpager, reported
from tests.support.messages import Messages, text
from tests.support.paging import Agent, Proxy, Told, folding, listing
from tests.support.replicas import Replicas
from tests.support.stores import on_both_stores
from tests.support.twins import claude_code, reading
from tests.support.wire import RECALL, Use

SUMMARY = "This session is being continued from a previous conversation. We read three files."


def session_in(group, holdout=0.5):
    """The name of a session that is drawn into this group."""
    names = (f"session {number}" for number in itertools.count())
    return next(name for name in names if Draw.of(name, holdout).is_control == (group == "control"))


def group_of(agent):
    """By what the upstream gets when the policy wants everything out, and by the event, which must agree."""
    agent.turn(agent.wire.read(f"/{len(agent.history)}.py", listing("a")))
    trip = agent.collect()
    is_untouched = trip.forwarded == trip.body
    assert is_untouched == bool(trip.event.untouched)
    if not trip.event.work:
        return "untouched, and in neither" if is_untouched else "neither"
    return "control" if is_untouched else "paged"


def work_of(agent):
    return sum([trip.event.work for trip in agent.proxy.trips], Work())


def test_the_share_of_sessions_is_the_holdout():
    drawn = [Draw.of(f"session {number}", 0.1).is_control for number in range(10_000)]
    assert sum(drawn) == pytest.approx(1000, abs=90)


@pytest.mark.parametrize("value", [-0.1, 10, "10%", float("nan")])
def test_a_holdout_that_is_no_share_is_refused(value):
    with pytest.raises(UserError, match="`holdout` can't be"):
        Config.of({"holdout": value})


def test_it_is_off_by_default(agent):
    assert group_of(agent) == "neither"


@pytest.mark.parametrize("holdout", [0, 1])
def test_no_byte_of_a_control_session_changes_where_every_kind_of_edit_is_due(tmp_path, holdout):
    wire, config = claude_code(), Config.of({"preset": "frugal", "max_context": 22_000, "holdout": holdout})
    with closing(Proxy(tmp_path, wire, None, config)) as proxy:
        agent = Agent(proxy)
        reading(agent, turns=3, files=3, pause=4000)
        agent.turn(wire.run("make", listing("log", 900)))
        agent.say("Suggest a prompt.")
        agent.send([text("Go on.")], side=True)
        agent.send([text("A title.")], history=wire.prompt("Name it."), side=True)
        agent.send()
    assert all(trip.forwarded == trip.body for trip in proxy.trips) == bool(holdout)
    if holdout:
        assert all(trip.event.cost_without == trip.event.cost == trip.response.cost for trip in proxy.trips)
        assert not any(trip.event.warnings or trip.event.failures for trip in proxy.trips)


def test_the_control_group_does_not_pay_for_the_tools_of_our_mcp_server(tmp_path):
    """Without ctxpager the agent would not have had them, so they would flatter paging."""
    wire = claude_code(tools=[{"name": RECALL, "input_schema": {"type": "object"}}])
    with closing(Proxy(tmp_path, wire, None, Config.of({"holdout": 1}))) as proxy:
        agent = Agent(proxy)
        agent.turn()
    sent = json.loads(agent.last.body)
    theirs = [tool for tool in sent["tools"] if tool["name"] != RECALL]
    assert json.loads(agent.last.forwarded) == sent | {"tools": theirs} != sent
    assert agent.last.event.untouched


@pytest.mark.parametrize("group", ["control", "paged"])
def test_replicas_agree_on_a_group_though_their_holdouts_differ(postgres, tmp_path, group):
    with closing(Replicas(postgres, tmp_path / "home", Messages(), Told(), folding(holdout=0.5))) as replicas:
        replicas.config = folding(holdout=0 if group == "control" else 1)
        replicas.services.append(replicas.new_service())
        agent, replicas.chosen = Agent(replicas, session_in(group)), 0
        agent.say("Have a helper do it.")
        agent.use(Use("Agent", {}, "Done."))
        replicas.chosen = -1
        assert group_of(Agent(replicas, agent.session, "helper")) == group
        replicas.chosen = None
        agent.use()
        assert group_of(agent) == group
        summaries = replicas.service.store.storage.read(Transaction.summaries)
    assert sum([each.work for each in summaries.values()], Work()) == Work(turns=4, calls=len(replicas.trips))


@on_both_stores
def test_each_user_has_an_experiment_of_their_own(agent, configure):
    """Both name the same session, which for Ann began before there was an experiment."""
    for name in ("ann", "bob"):
        ctxpager(agent, "users", "add", name)
    agent.proxy.user, agent.session = "ann", session_in("control")
    agent.turn()
    configure(holdout=0.5)
    agent.proxy.user = "bob"
    assert group_of(Agent(agent.proxy, agent.session)) == "control"
    agent.proxy.user = "ann"
    assert group_of(Agent(agent.proxy, agent.session, "helper")) == group_of(agent) == "neither"
    assert reported(agent, "status", "--user", "bob")["control_group"]["control"] == {"sessions": 1, "turns": 3}
    assert reported(agent, "status", "--user", "ann")["control_group"] is None


@pytest.mark.parametrize("group", ["control", "paged"])
@pytest.mark.parametrize("event", ["restart", "compaction", "fork", "other model", "subagent", "subagent of a fork"])
def test_a_group_is_kept_though_the_holdout_has_changed(agent, configure, group, event):
    configure(holdout=0.5)
    agent.session = session_in(group)
    assert group_of(agent) == group
    configure(holdout=0 if group == "control" else 1)
    if event == "compaction":
        agent.history = agent.wire.prompt(SUMMARY)
        agent.use()
    if event == "other model":
        agent.model, agent.history = agent.wire.models[1], agent.wire.reshaped(agent.history)
    if event.endswith("fork"):
        agent = agent.fork()
        agent.turn()
    if event.startswith("subagent"):
        agent = Agent(agent.proxy, agent.session, "helper")
    assert group_of(agent) == group


@pytest.mark.parametrize("group", ["control", "paged"])
def test_a_draw_is_on_the_disk_before_the_first_request_leaves(agent, configure, group):
    """So another proxy on the store finds it, even for a subagent that the first reply starts."""
    configure(holdout=0.5)
    agent.session, found = session_in(group), []
    storage = agent.proxy.service.store.storage
    agent.proxy.on_leaving = lambda: found.extend(storage.read(lambda transaction: transaction.conversations()))
    agent.say("Have a helper do it.")
    agent.use(Use("Agent", {}, "Done."))
    assert [each.is_control for each in found] == [group == "control"]
    agent.proxy.on_leaving = lambda: None
    configure(holdout=0 if group == "control" else 1)
    assert group_of(Agent(agent.proxy, agent.session, "helper")) == group


@pytest.mark.parametrize("event", ["going on", "subagent", "lost store", "lost store and a compaction"])
def test_a_session_from_before_the_experiment_is_in_neither_group(agent, folded, configure, tmp_path, event):
    configure(holdout=1)
    if event.startswith("lost store"):
        agent.proxy.restart(tmp_path / "other")
        agent.history = agent.wire.without_thinking(agent.history)
    if event.endswith("compaction"):
        agent.history = agent.wire.prompt(SUMMARY)
    if event == "subagent":
        agent = Agent(agent.proxy, agent.session, "helper")
    assert group_of(agent) == "neither"


def test_an_edited_plan_outranks_a_record_that_says_control(agent, folded):
    """Two proxies with different holdouts may be given the same first request at once."""
    store = agent.proxy.service.store
    conversation = store.known(agent.last.event.conversation, b"").conversation
    store.note(replace(conversation, draw=Draw("session", 0.5, is_control=True)))
    agent.turn()
    assert agent.last.out == set(folded)


def test_without_a_session_each_conversation_is_drawn_by_itself(agent, configure):
    configure(holdout=0.5)
    groups = set()
    for number in range(8):
        nameless = Agent(agent.proxy, "")
        nameless.turn(prompt=f"Task {number}.")
        groups.add(bool(nameless.last.event.untouched))
    assert groups == {True, False}


def test_a_shadow_draws_nobody(agent, tmp_path):
    config = Config.of({"holdout": 1})
    agent.proxy.close()
    agent.proxy.service = Service(tmp_path / "shadow", lambda _: None, config, policy=Told(), in_shadow=True)
    agent.turn()
    assert agent.last.event.shadow and not agent.last.event.untouched


@pytest.mark.parametrize(
    "error", ["The block is bound to a different conversation", "prompt is too long: 9 tokens > 5"]
)
def test_a_rejection_in_the_control_group_is_the_clients_own(agent, configure, error):
    configure(holdout=1)
    agent.turn(agent.wire.read("/a.py", listing("a")), agent.wire.read("/b.py", listing("b")))
    agent.say("Next.")
    assert not agent.send(Rejected(error)).retry
    agent.use()
    assert agent.last.forwarded == agent.last.body


@pytest.mark.parametrize("group", ["control", "paged"])
def test_turns_calls_failed_edits_and_interruptions_are_each_counted_once(agent, configure, group):
    configure(holdout=0.5)
    agent.session, wire = session_in(group), agent.wire
    failed = Use("Edit", {"file_path": "/a.py"}, "<tool_use_error>String to replace not found</tool_use_error>", True)
    refused = Use("Edit", {"file_path": "/a.py"}, "The user doesn't want to proceed with this tool use.", True)

    agent.say("Mend it.")
    agent.use(failed, wire.run("pytest", "1 failed", error=True))
    agent.send(Rejected("Overloaded", 529))
    agent.use(wire.read("/log.txt", "1\t[Request interrupted by user]"), said="A hook's remark.")
    agent.use(refused, said="[Request interrupted by user for tool use]")
    agent.turn(prompt="Not that way.")
    assert work_of(agent) == Work(turns=2, calls=4, failed_edits=1, interruptions=1)

    Agent(agent.proxy, agent.session, "helper").turn(failed)
    agent.send([text("Go on.")], history=agent.history + wire.prompt("Suggest a prompt."), side=True)
    agent.history = wire.prompt(SUMMARY)
    agent.use()
    assert work_of(agent) == Work(turns=2, calls=7, failed_edits=2, interruptions=1)

    agent.turn(prompt="<system-reminder>The date has changed.</system-reminder>")
    agent.turn(prompt="<task-notification>The tests have ended.</task-notification>")
    agent.turn(prompt="Thanks.")
    assert work_of(agent).turns == 3
