"""`pages search` finds by its index just what reading every page would."""

import re
from contextlib import closing
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from structlog.testing import capture_logs

from pager.dialects.known import DIALECTS
from pager.search import grams
from pager.store import page_index
from pager.store.opening import open_storage
from pager.store.tables import Erasure
from tests.support.commands import ctxpager, reported
from tests.support.paging import Agent, listing
from tests.support.stores import eventually, noise, on_both_stores

TRICKY = st.text("aAiIİıſsSßΣσςKkK日本語 \n\t\ud83d_-/1", max_size=40)  # noqa: RUF001


@settings(derandomize=True, max_examples=300, deadline=None)
@given(TRICKY, TRICKY, TRICKY, st.sampled_from([str, str.upper, str.lower]))
def test_a_filter_never_rules_out_what_a_text_contains(before, wanted, after, recase):
    text, filter_ = before + recase(wanted) + after, grams.Filter()
    filter_.add(text)
    if re.search(re.escape(wanted), text, re.IGNORECASE):
        assert grams.has_all(grams.Filter(filter_.stored()).stored(), grams.bits_of(wanted))
        assert grams.fold(wanted) in grams.fold(text)


@pytest.mark.parametrize("size", [40_000, 400_000])
def test_no_part_of_a_huge_text_is_ruled_out(size):
    text, filter_ = Random(0).randbytes(size).hex(":", 50).replace("0", "é")[:size], grams.Filter()
    filter_.add(text + Random(1).randbytes(size - 40_000).decode("latin-1"))
    stored = filter_.stored()
    assert all(grams.has_all(stored, grams.bits_of(text[start : start + 8])) for start in range(0, 40_000, 3))


@pytest.fixture
def several(agent):
    """Three conversations, of which the last fills several shelves. Each page has some text that no other has."""
    agents = [Agent(agent.proxy, f"session {number}") for number in range(3)]
    for number, (each, pages) in enumerate(zip(agents, (1, 1, 12), strict=True)):
        each.turn(*[each.wire.run("cat", noise(100 * number + page, 8000)) for page in range(pages)])
    return agents


def part_of(number, page):
    return noise(100 * number + page, 8000)[3001:3017].upper()


def found(agent, text):
    return [(page["conversation"], page["call"]) for page in reported(agent, "pages", "search", text)]


def in_store(agent, work):
    agent.proxy.close()
    with closing(open_storage(agent.proxy.home, agent.proxy.store_url)) as storage:
        result = work(storage)
    agent.proxy.restart()
    return result


def suspects(agent, text):
    def work(transaction):
        return page_index.Search(text, DIALECTS).suspects(
            transaction, [each.id for each in transaction.conversations()]
        )

    return [each.conversation for each in in_store(agent, lambda storage: storage.read(work))]


@on_both_stores
def test_a_search_reads_only_the_conversation_that_has_the_text(agent, several):
    name = several[2].last.event.conversation
    for page in (0, 5, 11):
        assert found(agent, part_of(2, page)) == [(name, page + 1)]
        assert suspects(agent, part_of(2, page)) == [name]
    assert suspects(agent, "nowhere at all") == []


@on_both_stores
def test_a_running_proxy_indexes_what_it_stores(agent, monkeypatch):
    monkeypatch.setattr("pager.store.store._INDEX_EVERY", 0)
    agent.turn(agent.wire.read("/a.py", listing("a")))
    storage = agent.proxy.service.store.storage
    eventually(lambda: storage.read(lambda each: each.conversations() and not page_index.behind(each)))
    search, name = page_index.Search("línea/30", DIALECTS), agent.last.event.conversation
    eventually(lambda: storage.read(lambda each: search.is_in(each, name)))


def test_an_error_in_indexing_does_not_stop_the_store_from_writing(agent, monkeypatch):
    monkeypatch.setattr("pager.store.store._INDEX_EVERY", 0)
    monkeypatch.setattr(grams.Filter, "add", lambda *_: 1 / 0)
    storage = agent.proxy.service.store.storage
    with capture_logs() as logged:
        agent.turn(agent.wire.read("/a.py", listing("a")))
        eventually(lambda: logged)
        Agent(agent.proxy, "later").turn()
        eventually(lambda: len(storage.read(lambda transaction: transaction.conversations())) == 2)
        agent.proxy.restart()


@pytest.mark.parametrize("lost", ["filters", "indexed"])
def test_what_the_index_lacks_is_found_all_the_same(agent, several, lost):
    def lose(transaction):
        return Erasure(rows={(lost, key): None for key in transaction.tables.keys(lost)})

    found(agent, "nothing")
    in_store(agent, lambda storage: storage.erase(lose))
    assert len(suspects(agent, "nowhere at all")) == 3
    assert found(agent, part_of(2, 7)) == [(several[2].last.event.conversation, 8)]
    assert suspects(agent, "nowhere at all") == []


def test_pages_that_came_after_the_index_are_found_though_the_store_is_busy(agent, several, monkeypatch):
    found(agent, "nothing")
    monkeypatch.setattr("pager.store.store._INDEX_AT_END", 0)
    several[0].turn(agent.wire.run("date", "a latecomer"))
    agent.proxy.restart()
    with open_storage(agent.proxy.home).database.folder.locked(60):
        assert found(agent, "LATECOMER") == [(several[0].last.event.conversation, 3)]


@on_both_stores
def test_forgotten_text_leaves_the_index_and_the_rest_is_found_again(agent, several):
    found(agent, "nothing")
    ctxpager(agent, "forget", "--text", part_of(2, 3).lower(), "--yes")
    assert found(agent, part_of(2, 3)) == [] and suspects(agent, part_of(2, 3)) == []
    assert len(found(agent, part_of(2, 4))) == 1


@pytest.mark.parametrize("meanwhile", ["nothing", "another shelver", "more pages", "an erasure"])
def test_each_item_is_shelved_once_whatever_happens_between_two_shelves(agent, several, monkeypatch, meanwhile):
    monkeypatch.setattr("pager.store.store._INDEX_AT_END", 0)
    monkeypatch.setattr(page_index, "_SHELF_ITEMS", 4)
    name = several[2].last.event.conversation
    shelver = page_index.Shelver(name, DIALECTS)

    def lose(transaction):
        return Erasure(rows={("filters", key): None for key in transaction.tables.keys("filters")})

    def finish(storage):
        while not shelver.advance(storage, patience=5):
            pass

    def shelved_and_stored(transaction):
        tables, start = transaction.tables, bytes.fromhex(name)
        items = [item for _, shelf in tables.scan("filters", page_index.Shelf, start) for item in shelf.items]
        keys = [*tables.keys("messages", start), *tables.keys("changes", start)]
        return sorted([item[1:] for item in items]), sorted([key.removeprefix(start) for key in keys])

    assert not in_store(agent, lambda storage: shelver.advance(storage, patience=5))
    if meanwhile == "another shelver":
        in_store(agent, lambda storage: page_index.catch_up(storage, DIALECTS, name, patience=5))
    elif meanwhile == "more pages":
        several[2].turn(agent.wire.run("date", "a latecomer"))
    elif meanwhile == "an erasure":
        in_store(agent, lambda storage: storage.erase(lose))
    in_store(agent, finish)
    shelved, stored = in_store(agent, lambda storage: storage.read(shelved_and_stored))
    assert shelved == stored and name not in suspects(agent, "nowhere at all")
