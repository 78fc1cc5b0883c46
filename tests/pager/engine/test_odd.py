"""Odd upstreams and odd histories. Afterwards paging must still work, and each branch reach its own pages alone."""

import json
import re
from contextlib import ExitStack, closing
from itertools import takewhile

import pytest

from pager.doctor.standin import Rejected
from pager.engine.render.ids import id_like
from tests.support.commands import ctxpager
from tests.support.messages import Messages, text
from tests.support.odd import TOO_LONG, Program, odd
from tests.support.openai import Chat, Responses
from tests.support.paging import Agent, Proxy, Told, folding, listing
from tests.support.wire import RECALL

WIRES = pytest.mark.parametrize("wire", [Messages, Responses, Chat])


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:

        def start(wire, ids="random", **config):
            proxy = Proxy(tmp_path / "home", wire, Told(), folding(**config))
            return Program(stack.enter_context(closing(proxy)), ids)

        yield start


def rejected(agent):
    return [trip for trip in agent.proxy.trips if trip.response.status != 200]


def paged(agent):
    """Reads and collects, until that is accepted. Returns the name of a file that is out."""
    for _ in range(4):
        [name] = agent.read()
        if f"OUTPUT {name} línea/7" not in " ".join(part.text for part in agent.collect().view.of("result")):
            return name
    pytest.fail("nothing was paged out")


@WIRES
def test_rejections_that_are_not_ours_are_held_against_nothing(start, wire):
    agent = start(odd(wire()))
    agent.read(3)
    agent.proxy.policy.share = 1
    for attempt in range(5):
        trip = agent.send(
            agent.wire.reply("", "I see.", {}), agent.history + agent.wire.prompt(f"bad picture {attempt}")
        )
        assert b"Could not process" in trip.response.body and not trip.retry
    assert agent.reaches(paged(agent)) and "pages" in agent.last.event.edits
    assert not any(trip.event.failures or trip.event.warnings for trip in agent.proxy.trips)


def test_the_ceiling_is_kept_through_rejections(start):
    agent = start(odd(Chat(), "reasoning"), max_context=8000)
    for _ in range(6):
        agent.read(2, lines=200)
        agent.send(agent.wire.reply("", "I see.", {}), agent.history + agent.wire.prompt("bad picture"))
    assert max(trip.response.context for trip in agent.proxy.trips) <= 8000
    assert max(len(trip.forwarded) for trip in rejected(agent)) < len(agent.last.body) / 2


@pytest.mark.parametrize(
    ("wire", "rule", "most"),
    [(Chat, "reasoning", 1), (Messages, "reasoning", 3), (Messages, "three markers", 4), (Messages, "no deferral", 1)],
)
def test_a_gentler_form_is_found_and_remembered(start, wire, rule, most):
    agent, counts = start(odd(wire(), rule)), []
    for session in ("first", "second", "third"):
        agent = Program(agent.proxy, session=session)
        agent.model = agent.wire.models[1] if rule == "reasoning" else agent.model
        assert agent.reaches(paged(agent))
        counts.append(len(rejected(agent)))
        agent.proxy.restart()
    assert 0 < counts[0] <= most and counts[2] == counts[1] <= 2 * counts[0]


def test_a_retry_in_which_the_client_gave_something_up_proves_nothing(start):
    agent = start(Messages())
    agent.read(2)
    agent.say("Next.")
    agent.proxy.policy.share = 1
    assert Agent.send(agent, Rejected("Invalid request.")).retry
    agent.settings = {"output_config": {"effort": "low"}}
    agent.use()
    assert agent.collect().view.ledger and not agent.last.event.warnings


def test_an_error_that_names_thinking_settles_it_at_once(start):
    agent = start(odd(Messages(), "reasoning", refusal="The thinking must be passed back."))
    agent.model = agent.wire.models[1]
    assert agent.reaches(paged(agent)) and len(rejected(agent)) == 1


@WIRES
def test_our_ids_look_like_the_clients(start, wire):
    agent = start(odd(wire(), "nine characters"), "nine characters")
    name = paged(agent)
    agent.compact()
    assert agent.reaches(name) and not rejected(agent)


@pytest.mark.parametrize(
    ("sample", "form"),
    [
        ("toolu_bdrk_01Ab3dEfGh1jKlMn0pQrStUv", r"toolu_bdrk_[A-Za-z0-9]{24}"),
        ("3f2b8c1e-9a4d-4e6f-b1c2-0d9e8f7a6b5c", r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
        ("functions.read:3", r"functions\.read:9\d{5}"),
    ],
)
def test_an_id_of_ours_has_the_form_of_its_sample(sample, form):
    made = {id_like(sample, str(number)) for number in range(20)}
    assert len(made) == 20 and all(re.fullmatch(form, each) for each in made)


@pytest.mark.parametrize(("wire", "words"), [(Messages, TOO_LONG[0]), *[(Chat, words) for words in TOO_LONG[1:]]])
def test_a_smaller_window_is_learnt_from_one_error_and_the_retry_passes(start, wire, words):
    agent = start(odd(wire(), window=16_384, words=words))
    for session in ("first", "second"):
        agent = Program(agent.proxy, session=session)
        for _ in range(5):
            agent.read(2, lines=300)
    [trip] = rejected(agent)
    retry = agent.proxy.trips[agent.proxy.trips.index(trip) + 1]
    assert len(retry.forwarded) < len(trip.forwarded) and "takes only about" in retry.event.warnings[-1]


def test_calls_that_stayed_beside_their_placeholders_leave_when_nothing_else_can(start):
    agent = start(Responses(), paging={"fold": "large"}, max_context=9000)
    agent.thinks_last = False
    agent.proxy.policy.share = 1
    for _ in range(12):
        agent.read(3)
    assert max(trip.response.context for trip in agent.proxy.trips) <= 9000 and agent.reaches(agent.files[0])


def test_what_cannot_fit_is_not_answered_with_more_and_teaches_no_window(start):
    agent = start(odd(Chat(), window=16_384))
    agent.read(2)
    undone = agent.fork(agent.session)
    undone.say("Show the log.")
    undone.use(agent.wire.read("/big.log", listing("big", 4000)))
    assert not undone.send(agent.wire.reply("", "Long.", {})).retry
    sizes = [len(trip.forwarded) for trip in rejected(agent)]
    assert sizes == sorted(sizes, reverse=True) and agent.reaches(paged(agent))


@pytest.mark.parametrize("is_known", [True, False])
def test_a_recall_is_cut_to_fit(start, is_known):
    agent = start(odd(Chat(), window=16_384), **{"max_context": 16_384} if is_known else {})
    [name] = agent.read(lines=1300)
    agent.collect()
    agent.turn(prompt="A specification. " * 1500)
    answer = agent.recall(page=f"{name}.py")
    assert f"OUTPUT {name} línea/7" in answer and "For more, recall with offset" in answer
    assert len(rejected(agent)) == (0 if is_known else 1)


@pytest.mark.parametrize("beta", ["", "context-1m-2025-08-07"])
def test_the_window_follows_the_requests_betas(start, beta, monkeypatch):
    agent = start(Messages())
    agent.model, headers = "claude-sonnet-4-5", agent.wire.headers
    monkeypatch.setattr(agent.wire, "headers", lambda *who: headers(*who) | {"anthropic-beta": beta})
    agent.read(3, lines=9000)
    agent.turn()
    trips = takewhile(lambda trip: trip.response.status == 200, agent.proxy.trips)  # the stand-in knows no beta
    assert any(trip.event.collection == "window" for trip in trips) == (not beta)


@pytest.mark.parametrize("ids", ["constant", "long constant", "counted"])
def test_repeated_ids_keep_their_lines_through_a_prune_and_their_handles_through_a_compaction(start, ids):
    agent = start(Chat(), ids)
    agent.say("A long specification. " * 4000)  # beside which our small edits don't open the breaker
    names = agent.read(3)
    before = agent.collect().view.ledger
    handles = [agent.handle(f"{name}.py") for name in names]
    agent.clear_oldest_result()
    agent.turn()
    assert agent.last.view.ledger == before
    for _ in range(2):
        agent.ask_for_summary("A long summary. " * 4000)
        agent.use()
        names += agent.read(2)
        agent.collect()
        handles += [agent.handle(f"{name}.py") for name in names[-2:]]
    assert all(listing(name) in agent.recall(page=handle) for name, handle in zip(names, handles, strict=True))


@pytest.mark.parametrize("ids", ["random", "counted"])
@pytest.mark.parametrize("event", ["compact", "clear_oldest_result"])
def test_of_two_windows_on_one_session_each_reaches_its_own_pages(start, ids, event):
    one = start(Messages(), ids)
    [shared] = one.read()
    other = one.fork(one.session)
    [own], [anothers] = one.read(), other.read()
    getattr(one, event)()
    assert [one.reaches(name) for name in (shared, own, anothers)] == [True, True, False]


def test_a_summary_is_known_by_its_text_in_whichever_session_it_goes_on(start):
    one = start(Messages())
    one.read()
    other = one.fork(one.session)
    [own], [anothers] = one.read(), other.read()
    one.ask_for_summary("We read the first file and found it sound. " * 6)
    other.ask_for_summary("We read the second file and found a bug. " * 6)
    one = one.fork()
    one.use()
    assert [one.reaches(name) for name in (own, anothers)] == [True, False]


def test_a_summary_that_is_the_same_as_the_last_is_no_retry(start):
    agent = start(Messages())
    for _ in range(3):
        agent.read()
        agent.ask_for_summary()
        agent.history = agent.wire.prompt(
            "This session is being continued from a previous conversation. All went well."
        )
        agent.turn()
        assert all(agent.reaches(name) for name in agent.files)


def test_a_window_keeps_its_pages_when_another_writes_the_same_summary(start):
    one = start(Messages())
    one.read()
    other = one.fork(one.session)
    [own], [anothers] = one.read(), other.read()
    one.compact()
    other.compact()
    assert [one.reaches(name) for name in (own, anothers)] == [True, False]


def test_two_sessions_whose_summaries_are_alike_keep_their_own_pages(start):
    one = start(Messages())
    other = Program(one.proxy, session="another")
    [own], [anothers] = one.read(), other.read()
    for each in (one, other):
        each.ask_for_summary("The user asked for the same thing, at some length. " * 20)
    one.use()
    assert [one.reaches(name) for name in (own, anothers)] == [True, False]


@pytest.mark.parametrize("error", ["The input is too large.", "The image is 24000 pixels wide; the limit is 8000."])
def test_what_the_user_withdraws_teaches_no_window(start, error):
    agent = start(Chat())
    agent.read(9, lines=300)
    Agent.send(agent, Rejected(error), agent.history + agent.wire.prompt("See this."))
    agent.read()
    assert not agent.last.out and not agent.last.event.warnings


def test_pages_from_before_a_compaction_outlast_many_clearings(start):
    agent = start(Messages())
    [first] = agent.read()
    agent.compact()
    for _ in range(18):
        agent.read(lines=8)
        agent.clear_oldest_result()
    assert agent.reaches(first) and agent.reaches(agent.files[1])


def test_a_shared_cache_key_shares_no_page(start):
    one = start(Chat(), "constant")
    one.session, one.settings = "", {"prompt_cache_key": "support"}
    other = one.fork()
    other.session = ""
    [name] = one.read()
    other.read()
    assert not other.reaches(name)


def test_a_conversation_that_was_forgotten_goes_on_without_a_rejection(start):
    agent = start(Messages())
    paged(agent)
    ctxpager(agent, "forget", agent.last.event.conversation, "--yes")
    agent.turn()
    assert not rejected(agent)


def test_with_the_whole_home_lost_the_retry_passes_and_the_user_is_told(start, tmp_path):
    agent = start(Messages())
    paged(agent)
    agent.proxy.restart(tmp_path / "new")
    agent.turn()
    agent.turn()
    [trip] = rejected(agent)
    assert "thinking" in trip.event.failures[0]


def test_a_history_that_is_sent_again_in_auto_mode_spoils_neither_reply(start):
    agent = start(Messages())
    paged(agent)
    agent.say("Next.")
    twin = agent.fork(agent.session)
    twin.guarded = True
    for each in (agent, twin):
        each.use()
    for each in (agent, twin):
        each.turn()
    assert not rejected(agent)


def test_no_marker_of_ours_lands_on_a_message_that_is_to_be_cleared(start):
    agent = start(Messages(), paging={"retime": "all"})
    reminder = {"role": "system", "content": [text("Mind the time.")], "clear_at": "next_user_message"}
    request = agent.wire.request

    def marked_by_the_api(model, history):
        return request(model, history) | {"messages": history, "cache_control": {"type": "ephemeral", "ttl": "1h"}}

    agent.wire.request = marked_by_the_api
    for turn in range(4):
        agent.say("Go on.")
        for number in range(12):
            agent.use(agent.wire.read(f"/{turn}/{number}.py", listing("a")), think=False)
            agent.history = [*agent.history, reminder]
            agent.proxy.policy.share = 1 if number == 10 else 0
        agent.use()
    sent = [message for trip in agent.proxy.trips for message in json.loads(trip.forwarded)["messages"]]
    assert "marker" in agent.last.event.edits and all(each == reminder for each in sent if "clear_at" in each)


def test_the_clients_own_clearing_spares_our_ledgers(start):
    agent = start(Messages())
    edit = {"type": "clear_tool_uses_20250919", "exclude_tools": ["memory"]}
    agent.settings = {"context_management": {"edits": [edit]}}
    agent.read()
    assert agent.last.forwarded == agent.last.body
    paged(agent)
    assert agent.last.view.settings["context_management"]["edits"] == [edit | {"exclude_tools": ["memory", RECALL]}]
