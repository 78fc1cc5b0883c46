"""Promise 7, and how the model gets the recall tool when there is first something to recall."""

import json
from contextlib import closing
from functools import partial

import pytest

from pager.doctor.standin import Rejected
from pager.engine.state.upstreams import Quirk, Sign, Upstream
from tests.promises.checks import only_grows
from tests.support.openai import Chat, Responses
from tests.support.paging import Agent, Proxy, Told, listing
from tests.support.twins import claude_code, reading, twins
from tests.support.wire import RECALL, Use

OUR_SERVER = [{"name": RECALL, "input_schema": {"type": "object"}}]


@pytest.fixture
def claude(tmp_path):
    with closing(Proxy(tmp_path / "claude", claude_code(), Told())) as proxy:
        yield Agent(proxy)


def loading(trip):
    return trip.view.loading


@pytest.mark.parametrize("guarded", [False, True])
@pytest.mark.parametrize("lifetime", ["5m", "1h"])
@pytest.mark.parametrize("preset", ["cautious", "balanced", "frugal"])
def test_a_conversation_too_short_to_page_is_given_no_recall_tool(tmp_path, preset, lifetime, guarded):
    def work(agent):
        agent.guarded = guarded
        reading(agent, turns=3, files=2, pause=600, lines=10)

    both = twins(
        tmp_path, work, partial(claude_code, lifetime), preset=preset, paging={"retime": "none", "defer": "mcp"}
    )
    assert all(trip.forwarded == trip.body and not trip.event.edits for trip in both.paged)
    assert (both.bill, both.told) == (1, 1)


@pytest.mark.parametrize("wire", [Responses, Chat])
def test_so_it_does_in_the_other_dialects(tmp_path, wire):
    with closing(Proxy(tmp_path, wire(), None)) as proxy:
        reading(Agent(proxy), turns=2, files=2, lines=10)
    assert all(trip.forwarded == trip.body and trip.event.conversation for trip in proxy.trips)


def test_the_tools_of_our_own_server_cost_nothing(claude):
    claude.wire.tools = [*claude.wire.tools, *OUR_SERVER]
    claude.turn()
    assert claude.last.response.cached > 5000 and RECALL not in claude.last.view.tools


def test_nor_do_they_in_a_side_request_of_a_conversation_that_we_have_not_met(claude):
    wire, history = claude.wire, claude.wire.prompt("Hello.")
    direct = wire.answer(wire.body(claude.model, history), claude.proxy.now, wire.reply("Hmm.", "Hello.", {}))
    wire.tools = [*wire.tools, *OUR_SERVER]
    trip = claude.send(wire.reply("", "A summary.", {}), [*history, *direct.added, *wire.prompt("Sum up.")], side=True)
    assert trip.event.untouched and trip.response.cached == direct.context


def test_the_first_collection_keeps_the_preamble_and_loads_recall_by_the_clients_own_search(claude):
    claude.turn()
    preamble = claude.last.response.context
    reading(claude, turns=1)
    before, trip = claude.last, claude.collect()
    assert trip.view.loaded_tools == before.view.loaded_tools and trip.view.offers_recall
    assert trip.response.cached > 0.95 * preamble
    call, result = loading(trip)
    assert (call.tool, json.loads(call.text)) == ("ToolSearch", {"query": f"select:{RECALL}"})
    assert json.loads(result.spelling)["content"] == [{"type": "tool_reference", "tool_name": RECALL}]


def test_the_shared_prefix_is_still_warm_after_a_night(claude):
    claude.turn()
    shared = claude.last.response.cached
    reading(claude, turns=1)
    claude.collect()
    claude.proxy.now += 40_000
    claude.turn()
    assert claude.last.response.cached == shared > 0


def test_the_loading_stays_once_whatever_is_folded_around_it(claude):
    for major in (False, False, True):
        reading(claude, turns=1)
        trip = claude.collect(major=major)
        claude.proxy.restart()
        claude.turn()
        only_grows(trip.view, claude.last.view)
        assert len(loading(trip)) == 2


@pytest.mark.parametrize(
    "change",
    [
        {"model": "claude-opus-4-1"},
        {"settings": {"context_management": {"edits": [{"type": "clear_tool_uses_20250919"}]}}},
    ],
    ids=["a model that can't defer", "a server that clears results"],
)
def test_where_it_cannot_be_loaded_it_is_declared_plainly_and_that_is_priced(claude, change):
    class Asking(Told):
        def decide(self, moment):
            quotes.append(moment.quote(moment.pages, False).price / moment.write + moment.quote(moment.pages, False)[0])
            return super().decide(moment)

    quotes, claude.proxy.policy = [], Asking()
    claude.proxy.restart()
    vars(claude).update(change)
    reading(claude, turns=1)
    trip = claude.collect()
    assert trip.view.loaded_tools[0][0] == RECALL and not loading(trip) and not trip.response.cached
    assert quotes[-1] > 0.9 * claude.proxy.trips[-2].response.context  # all that was cached is lost


def test_a_switch_to_a_model_that_cannot_defer_keeps_recall(agent, folded):
    agent.model = "claude-opus-4-1"
    assert listing("a") in agent.recall(page=folded[0])
    assert agent.last.view.offers_recall and not loading(agent.last)


def test_after_the_client_has_compacted_recall_is_there_if_it_was_before(agent, folded):
    agent.history = []
    agent.turn(prompt="A summary.")
    assert agent.last.view.offers_recall
    assert agent.last.view.loaded_tools == agent.last.history.loaded_tools
    assert listing("a") in agent.recall(page=folded[0])


def test_a_loading_at_the_end_of_a_view_stays_put_whatever_the_reply_opens_with(agent, folded):
    agent.history = agent.wire.prompt("A summary.")
    search = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "x"}}
    first = agent.send([search, *agent.wire.reply("Hmm.", "Found.", {})])
    agent.history += first.response.added
    agent.turn()
    assert loading(first) and 0 < first.response.context - agent.last.response.cached < 400
    only_grows(first.view, agent.last.view)


def test_with_manual_thinking_it_never_opens_a_turn(agent, folded):
    agent.model, agent.settings = "claude-opus-4-5", {"thinking": {"type": "enabled", "budget_tokens": 2000}}
    agent.history = []
    for _ in range(2):
        agent.turn(prompt="A summary.")
        assert agent.last.view.offers_recall and not loading(agent.last)


def test_a_compaction_of_a_conversation_that_was_never_paged_adds_nothing_and_loses_nothing(agent):
    [call] = agent.turn(agent.wire.read("/a", listing("a")))
    agent.history = []
    agent.turn(prompt="A summary.")
    assert agent.last.forwarded == agent.last.body
    assert listing("a") in agent.recall(page=call)


def test_a_call_of_recall_before_anything_is_out_costs_no_cache_and_no_thinking(agent):
    [call] = agent.turn(agent.wire.read("/a", listing("a", 200)))
    before = agent.last
    assert listing("a", 200) in agent.recall(page=call)
    only_grows(before.view, agent.last.view)


def test_a_reference_by_the_client_to_our_tool_never_dangles(claude):
    claude.wire.tools = [*claude.wire.tools, *OUR_SERVER]
    claude.turn(Use("ToolSearch", {"query": "recall"}, [{"type": "tool_reference", "tool_name": RECALL}]))
    assert RECALL in claude.last.view.tools and claude.last.view.of("thinking")


def test_the_first_cut_loads_recall_behind_itself_and_spoils_nothing(agent, configure):
    configure(paging={"log_tokens": 200})
    agent.turn()
    before = agent.last
    agent.turn(agent.wire.run("make", listing("log", 300)))
    assert agent.last.view.offers_recall and agent.last.event.edits == ["cuts", "recall"]
    assert agent.last.view.of("thinking") == agent.last.history.of("thinking")
    only_grows(before.view, agent.last.view)


def test_nothing_is_cut_while_recall_would_cost_the_whole_cache(agent, configure):
    configure(paging={"log_tokens": 200})
    agent.model = "claude-opus-4-1"
    agent.turn(agent.wire.run("make", listing("log", 300)))
    assert agent.last.forwarded == agent.last.body


@pytest.mark.parametrize("error", ["defer_loading: not permitted", "Bad request."])
def test_an_upstream_that_rejects_a_deferred_recall_gets_it_plainly_from_then_on(agent, error):
    answer = agent.wire.answer
    agent.wire.answer = lambda body, now, reply: answer(body, now, Rejected(error) if b"defer_load" in body else reply)
    agent.proxy.policy.share = 1
    for each in (agent, Agent(agent.proxy, "another")):
        for _ in range(6):
            each.say("Go on.")
            if each.send(agent.wire.reply("", "A try.", {})).retry:
                assert each.send(agent.wire.reply("", "A try.", {})).response.status == 200
            each.use(agent.wire.read("/a", listing("a")))
            each.use()
        assert each.last.out and each.last.view.loaded_tools[1:] == each.last.history.loaded_tools
        agent.proxy.restart()
    assert sum(trip.retry for trip in agent.proxy.trips) == 1
    assert "rejects deferred tools" in " ".join(agent.last.event.warnings)


def test_where_deferral_is_known_to_be_refused_the_recall_tool_is_never_tried_deferred(agent):
    upstream = Upstream(agent.proxy.upstream, agent.model)
    agent.proxy.service.store.note(upstream.after({Quirk.REFUSES_DEFERRED: Sign.PROOF}, agent.proxy.now))
    agent.turn(agent.wire.read("/a", listing("a")))
    assert agent.collect().view.offers_recall and b"defer_loading" not in agent.last.forwarded
