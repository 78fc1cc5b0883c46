"""Finding a request's plan."""

import json

import pytest

from tests.promises.checks import only_grows
from tests.support.messages import TOOLS, text
from tests.support.paging import Agent, listing
from tests.support.wire import RECALL


def test_the_clients_own_copy_of_the_recall_tool_changes_no_view(agent, folded):
    before = agent.last.view
    agent.wire.tools = [*TOOLS, {"name": RECALL, "description": "Other words.", "input_schema": {"type": "object"}}]
    agent.turn()
    only_grows(before, agent.last.view)


def test_a_conversation_met_midway_gets_the_tool_at_its_first_collection(agent):
    begin = agent.proxy.service.begin
    agent.proxy.service.begin = lambda path, headers, body, *_, **__: begin(path, {}, body)
    [call] = agent.turn(agent.wire.read("/a.py", listing("a")))
    agent.proxy.restart()
    agent.turn()
    assert agent.last.view == agent.last.history
    assert agent.collect().out == {call}
    assert listing("a") in agent.recall(page=call)


@pytest.mark.parametrize("event", ["restart", "fork", "stripped thinking", "system message", "no session"])
def test_the_plan_is_found_after(agent, folded, event):
    ledger = agent.last.view.ledger
    agent.say("Next.")
    match event:
        case "restart":
            agent.proxy.restart()
        case "fork":
            agent = agent.fork()
        case "stripped thinking":
            agent.history = agent.wire.without_thinking(agent.history)
        case "system message":
            agent.history += agent.wire.instruction("The date has changed.")
        case "no session":
            agent.session = ""
    agent.use()
    assert agent.last.view.ledger == ledger and agent.last.out == set(folded)
    assert listing("b") in agent.recall(page=folded[1])


def test_a_collection_on_one_branch_does_not_reach_another(agent):
    agent.turn(agent.wire.read("/a.py", listing("a")))
    other = agent.fork(agent.session)
    assert agent.collect().out
    other.turn(prompt="Something else.")
    assert other.last.view.parts == other.last.history.parts


def test_conversations_that_open_with_the_same_words_are_told_apart(agent):
    other = Agent(agent.proxy, "other")
    for each in (agent, other):
        each.turn(prompt="Hello.")
    assert agent.last.event.conversation != other.last.event.conversation


def test_ids_mean_nothing_outside_their_conversation(agent, folded):
    other = Agent(agent.proxy, "other")
    other.say("Another task.")
    uses = {folded[0]: agent.wire.read("/src/a.py", listing("other"))}
    other.history += [{"role": "assistant", "content": agent.wire.reply("", "", uses)}, *agent.wire.results(uses)]
    other.use()
    assert other.last.out == set()
    assert listing("other") in other.recall(page=folded[0])


def test_a_view_passes_a_second_proxy_untouched(agent, folded):
    second = agent.proxy.send(agent.last.forwarded, agent.wire.headers("session"), [text("OK.")])
    assert second.forwarded == agent.last.forwarded


@pytest.mark.parametrize(
    "change",
    [
        {"tools": []},
        {"tools": None},
        {"tools": [{"type": "web_search_20250305", "name": "web_search"}]},
        {"thread": {"type": "continue"}},
        {"tool_choice": {"type": "tool", "name": "Read"}, "messages": [{"role": "user", "content": "Is this safe?"}]},
    ],
    ids=["no tools", "null tools", "server tools", "thread", "classifier"],
)
def test_requests_that_are_no_conversation_pass_untouched_and_disturb_none(agent, folded, change):
    before = agent.last.view
    body = json.dumps(json.loads(agent.last.body) | change).encode()
    trip = agent.proxy.send(body, agent.wire.headers("session"), [text("OK.")])
    assert trip.forwarded == body and not trip.event.failures
    agent.turn()
    only_grows(before, agent.last.view)


def test_count_tokens_counts_the_view_and_changes_nothing(agent, folded):
    agent.turn(agent.wire.read("/d.py", listing("d")), agent.wire.run("true", "ok"))
    agent.say("Next.")
    agent.proxy.policy.share = 1
    counted = agent.send()
    assert counted.out == set(folded)
    agent.use()
    assert agent.last.out > set(folded)


def test_a_side_request_is_rendered_and_never_collects(agent, folded):
    agent.turn(agent.wire.read("/d.py", listing("d")), agent.wire.run("true", "ok"))
    agent.say("Suggest a title.")
    agent.proxy.policy.share = 1
    trip = agent.send([text("A title.")], side=True)
    assert trip.response.status == 200 and trip.out == set(folded)


def test_a_side_request_with_fewer_tools_has_no_dangling_reference(agent):
    agent.turn(agent.wire.run("search", [{"type": "tool_reference", "tool_name": RECALL}]))
    agent.history = agent.wire.without_thinking(agent.history)
    agent.wire.tools = TOOLS[:1]
    agent.say("Suggest a title.")
    assert agent.send([text("A title.")], side=True).response.status == 200
