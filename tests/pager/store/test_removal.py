import itertools
from contextlib import closing
from dataclasses import replace

import pytest

from pager.dialects.known import DIALECTS
from pager.engine.pages.handles import handle_of
from pager.engine.plan.decisions import FORGOTTEN
from pager.engine.plan.parts import Answer
from pager.engine.plan.plan import RENDERING, Change
from pager.engine.state.records import Head
from pager.service.service import Service
from pager.store.lmdb.salvage import salvage
from pager.store.removal import forget_conversations, forget_text
from tests.support.commands import ctxpager, reported
from tests.support.messages import TOOLS, text
from tests.support.paging import Agent, listing
from tests.support.stores import DIALECT, holds, name, on_both_stores, on_disk, opened, record, requests, through
from tests.support.tools import find, servers, tool
from tests.support.wire import Use
from traces.generate import generate

pytestmark = on_both_stores

SECRET = 'hunter2-"päss"-0123456789'


def test_a_forgotten_conversation_is_in_no_file(store, tmp_path, back_end):
    store.commit(record(1, SECRET))
    store.commit(other := record(2, "harmless"))
    if back_end == "lmdb":
        salvage(store.storage.database.folder, store.storage.database.number)  # which keeps a copy
    assert b"hunter2" in on_disk(tmp_path)
    forget_conversations(store.storage, [name(1)])
    assert b"hunter2" not in on_disk(tmp_path)
    assert store.latest(b"lane 1") is None and holds(store, other)


def test_forgotten_text_leaves_pages_ledgers_and_answers_and_does_not_come_back(store, tmp_path):
    made = record(1, "harmless", f"{SECRET} and more")
    answer = Answer.of([DIALECT.text(f"Page: {SECRET}")], "no such tool")
    plan = made.plan.then(Change(rendering=RENDERING, answers={(3, "toolu_recall"): answer}))
    store.commit(made := replace(made, plan=plan, head=Head(name(1), plan.id, b"")))
    store.commit(other := record(2, "harmless"))
    assert forget_text(store.storage, DIALECTS, SECRET) == {name(1): 1}
    store.commit(made)
    left = on_disk(tmp_path)
    assert b"hunter2" not in left and b"file_2.py" not in left
    assert b"harmless" in store.history(name(1), made.history[-1].head)[2][1][0] and holds(store, other)


def test_the_empty_text_erases_nothing(store):
    with pytest.raises(ValueError):
        forget_text(store.storage, DIALECTS, "")


def test_a_conversation_goes_on_after_some_of_its_pages_are_forgotten(tmp_path, store_url):
    calls = list(requests(generate(120, seed=3, compact_every=70)))
    with closing(Service(tmp_path, lambda _: None, replay_clock=True, store_url=store_url)) as service:
        assert sum([through(service, *call).event.pages_out for call in calls[:100]])
    with opened(tmp_path) as store:
        assert forget_text(store.storage, DIALECTS, "import")
    with closing(Service(tmp_path, lambda _: None, replay_clock=True, store_url=store_url)) as service:
        assert [through(service, *call).event.failures for call in calls[100:]] == [[]] * 20


@pytest.mark.parametrize("running", [True, False], ids=["in the same proxy", "after a restart"])
@pytest.mark.parametrize("retry", [True, False], ids=["by a retry", "by a new turn"])
def test_a_plan_that_quoted_forgotten_text_ends_and_the_api_accepts_the_next(agent, running, retry):
    leaked, harmless = agent.turn(
        agent.wire.run("printenv", listing("a") + "\nhunter2"), agent.wire.run("ls", listing("b"))
    )
    agent.collect()
    agent.turn()  # its thinking is bound to the ledger
    before, storage = agent.last, agent.proxy.service.store.storage
    assert b"hunter2" in before.forwarded
    agent.proxy.service.store.commit(agent.proxy.service.begin(*again(agent)).step.record)  # writes the backlog
    forget_text(storage, DIALECTS, "hunter2")
    if not running:
        agent.proxy.restart()
    if retry:
        agent.history = agent.history[: -len(before.response.added)]
        agent.use()
    else:
        agent.turn()
    after = agent.last
    assert b"hunter2" not in after.forwarded and FORGOTTEN in after.view.ledger
    assert after.out >= {leaked, harmless} and after.event.plan != before.event.plan
    agent.proxy.restart()
    agent.turn()
    assert agent.last.event.plan == after.event.plan and not agent.last.event.failures


def again(agent):
    return agent.wire.path, agent.wire.headers(agent.session), agent.last.body


def test_a_secret_that_was_recalled_from_a_forgotten_conversation_is_found_and_erased(agent, configure):
    configure(memory={"project_recall": True})
    first, second = (Agent(agent.proxy, session) for session in ("first", "second"))
    first.turn(first.wire.run("cat key", "the key is hunter2"), prompt="<cwd>/shop</cwd>")
    second.turn(prompt="<cwd>/shop</cwd>")
    assert "hunter2" in second.recall(query="key", scope="project")
    ctxpager(agent, "forget", first.last.event.conversation, "--yes")
    assert len(reported(agent, "pages", "search", "hunter2")) == 1
    erased = reported(agent, "forget", "--text", "hunter2", "--yes")
    assert erased == {"conversations": [second.last.event.conversation], "pages": 1}
    second.turn()
    assert b"hunter2" not in second.last.forwarded + on_disk(agent.proxy.home)
    assert "hunter2" not in ctxpager(agent, "pages", "export").stdout


@pytest.mark.parametrize("model", ["claude-opus-5-6", "a-model-that-gets-stubs"])
def test_a_secret_in_a_loaded_tools_description_is_found_and_erased(agent, model):
    others = [*TOOLS, *servers("tracker", "billing")]
    agent.wire.tools = [*others, tool("mcp__vault__open", 'Opens it with hunter2\\"x".')]
    agent.model = model
    agent.turn(find("mcp__vault__open"))
    agent.wire.tools = others
    agent.turn()
    assert b"hunter2" in agent.last.forwarded
    erased = reported(agent, "forget", "--text", 'hunter2\\"x"', "--yes")
    assert erased["conversations"] == [agent.last.event.conversation]
    agent.turn()
    assert b"hunter2" not in agent.last.forwarded + on_disk(agent.proxy.home)


@pytest.mark.parametrize("when", ["it is out", "it has yet to leave", "the client has compacted"])
def test_a_forgotten_page_is_never_given_back(agent, when):
    leaked, harmless = agent.turn(
        agent.wire.run("cat key", f"{listing('a')}\nhunter2"), agent.wire.run("ls", listing("b"))
    )
    if when != "it has yet to leave":
        agent.collect()
    if when == "the client has compacted":
        agent.history = []
        agent.turn(prompt="A summary.")
    ctxpager(agent, "forget", "--text", "hunter2", "--yes")
    agent.collect()
    for page in (leaked, handle_of(leaked)):
        assert "forgotten" in agent.recall(page=page) and "forgotten" in agent.recall(page=page, query="hunter")
    assert "No page matches" in agent.recall(query="hunter")
    agent.recall(page=f"{handle_of(leaked)}..{handle_of(harmless)}")
    assert listing("b") in agent.recall(page=harmless)
    assert b"hunter2" not in agent.last.forwarded
    agent.collect(major=True)
    agent.guarded = True  # which writes every line anew
    agent.turn()
    assert b"hunter2" not in agent.last.forwarded


def test_a_forgotten_page_is_known_after_the_client_has_reshaped_it(agent):
    agent.proxy.numbers = iter(range(10**20, 10**21))  # ids as long as the API's
    [leaked] = agent.turn(agent.wire.run("cat key", f"{listing('a')}\nhunter2"))
    agent.collect()
    ctxpager(agent, "forget", "--text", "hunter2", "--yes")
    agent.history = agent.wire.without_thinking(agent.history)
    [result] = agent.history[2]["content"]
    agent.history[2] = {"role": "user", "content": [result | {"content": [text(result["content"]), text("More.")]}]}
    assert "forgotten" in agent.recall(page=leaked) and b"hunter2" not in agent.last.forwarded


def test_a_number_in_a_tool_call_is_found(agent):
    agent.turn(Use("mcp__shop__pay", {"card": 4111111111111111}, "Paid."))
    assert reported(agent, "forget", "--text", "4111111111111111", "--yes")["pages"] == 1
    assert reported(agent, "pages", "export") == []


def test_answers_that_show_only_the_start_of_a_secret_go_with_its_page(agent, configure):
    configure(memory={"project_recall": True})
    secret, other = "sk-" + "0123456789" * 40, Agent(agent.proxy, "other")
    [leaked] = agent.turn(agent.wire.run("env", f"{listing('a')}\nKEY={secret}"), prompt="<cwd>/shop</cwd>")
    agent.collect()
    other.turn(prompt="<cwd>/shop</cwd>")
    assert "sk-0123" in agent.recall(page=f"{leaked}..{leaked}")
    assert "sk-0123" in other.recall(query="línea", scope="project")
    ctxpager(agent, "forget", "--text", secret, "--yes")
    for each in (agent, other):
        each.turn()
        assert b"sk-0123" not in each.last.forwarded


@pytest.mark.parametrize("number", [0, 10**20], ids=["a short id", "a long id"])
def test_a_later_page_with_a_forgotten_ones_id_is_not_forgotten(agent, number):
    def with_that_id(use):
        numbers, agent.proxy.numbers = agent.proxy.numbers, itertools.chain([number], agent.proxy.numbers)
        [call] = agent.turn(use)
        agent.proxy.numbers = numbers
        return call

    leaked = with_that_id(agent.wire.run("cat key", f"{listing('a')}\nhunter2"))
    ctxpager(agent, "forget", "--text", "hunter2", "--yes")
    agent.history = []
    assert with_that_id(agent.wire.run("ls", listing("b"))) == leaked
    assert "forgotten" not in agent.collect().view.ledger and listing("b") in agent.recall(page=leaked)
