import re
from datetime import datetime

import pytest

from tests.promises.checks import only_grows
from tests.support.paging import listing
from tests.support.stores import eventually
from tests.support.wire import RECALL, Use

TAX = "def round_vat(x):\n    # Retries are handled by the caller. 消費税を丸める\n    return banker-rounding(x)"


@pytest.fixture
def earlier(start):
    """A conversation in /shop that has read tax.py."""
    agent = start()
    agent.turn(agent.wire.read("/shop/tax.py", TAX), agent.wire.read("/shop/a.py", listing("a")), prompt="Use zloty.")
    return agent


def search(agent, query):
    return agent.recall(query=query, scope="project")


def hits(answer):
    return re.findall(r"^(\w{7}@\w{8}) ", answer, re.MULTILINE)


@pytest.mark.parametrize("query", ["round_vat", "ROUND_VAT", "roundVat", "banker-rounding", "retry handling", "消費税"])
def test_a_hit_has_its_text_date_and_origin_and_can_be_recalled_whole(start, earlier, query):
    agent = start()
    answer = search(agent, query)
    [name] = hits(answer)
    assert (
        f"From turn {earlier.last.event.conversation[:8]}:1, {datetime.fromtimestamp(earlier.last.event.time).year}"
        in answer
    )
    assert "Retries are handled" in answer and "changed" not in answer
    assert agent.recall(page=name).endswith(TAX) and agent.recall(page=name[:7], scope="project").endswith(TAX)
    assert [part.kind for part in agent.last.view.parts if "Retries" in part.text] == ["result"] * 3


def test_requests_answers_and_the_pages_of_a_subagent_at_work_are_found(start, earlier):
    agent, helper = start(), start(name="helper")
    helper.say("Look around.")
    helper.use(helper.wire.run("ls", "fresh_finding"))
    helper.use(helper.wire.run("true", ""))
    assert "From a subagent's turn" in search(agent, "fresh_finding")
    assert agent.recall(page=hits(search(agent, "zloty"))[0]).endswith("Its request:\nUse zloty.")
    assert "the turn's answer" in search(agent, "Answer 6.").split("\n")[2]


def test_a_literal_match_comes_first_and_then_the_newer_of_equals(start):
    for text in ("the cache is cold", "cold old cache", "cold new cache"):
        agent = start()
        agent.turn(agent.wire.run("cat", text))
    answer = search(start(), "cache is cold")
    assert re.findall(r"^\[line 1\]\n(.*)", answer, re.MULTILINE) == [
        "the cache is cold",
        "cold new cache",
        "cold old cache",
    ]


@pytest.mark.parametrize(
    ("use", "changed"),
    [
        (Use("Edit", {"file_path": "/shop/tax.py"}, "done"), True),
        (Use("Read", {"file_path": "/shop/tax.py"}, "something else"), True),
        (Use("Edit", {"file_path": "/shop/tax.py"}, "no such string", True), False),
        (Use("Read", {"file_path": "/shop/tax.py", "limit": 1}, "def"), False),
        (Use("Read", {"file_path": "/shop/tax.py"}, f"{TAX}\n<system-reminder>Mind.</system-reminder>"), False),
    ],
)
def test_a_hit_says_when_its_file_has_been_seen_changed(start, earlier, use, changed):
    agent = start()
    agent.turn(use)
    assert ("has changed since" in search(agent, "round_vat")) == changed


@pytest.mark.parametrize("folder", ["/blog", "/elsewhere/shop", "/shop/sub", ""])
def test_it_never_crosses_projects_and_an_unknown_project_has_none(start, earlier, folder):
    [name] = hits(search(start(), "round_vat"))
    unknown, stranger = start(""), start(folder)
    unknown.turn(unknown.wire.read("/tax.py", TAX))
    answers = [
        search(stranger, "round_vat"),
        *[stranger.recall(page=page, scope="project") for page in (name, "call_2")],
    ]
    assert "Retries" not in "".join(answers)
    assert ("scope" in stranger.last.view.tools[RECALL]) == bool(folder)


def test_without_the_scope_recall_sees_only_its_own_conversation(start, earlier):
    assert "No page matches" in start().recall(query="round_vat")


def test_it_is_off_until_the_user_turns_it_on_and_running_conversations_keep_their_wording(start, configure):
    configure()
    earlier, running = start(), start()
    earlier.turn(earlier.wire.read("/shop/tax.py", TAX))
    assert "Project recall is off" in search(running, "round_vat")
    assert not running.proxy.service.store.storage.database.read(lambda tables: list(tables.rows(b"I")))
    before = running.last
    configure(memory={"project_recall": True})
    running.turn()
    only_grows(before.view, running.last.view)
    assert "scope" not in running.last.view.tools[RECALL]
    new = start()
    eventually(lambda: hits(search(new, "round_vat")))
    before = new.last
    configure()
    assert not hits(search(new, "round_vat")) and "scope" in new.last.view.tools[RECALL]
    only_grows(before.view, new.last.view)


def test_pages_are_found_throughout_a_conversation_of_several_segments(start):
    long, agent = start(), start()
    for turn in range(3):
        long.say("Go on.")
        long.use(*[long.wire.run("cat", f"page_{turn}_{page}.") for page in range(200)])
        long.use()
        long.proxy.service.memory.flush()
    agent.turn()
    memory, about = (
        agent.proxy.service.memory,
        agent.proxy.service.store.known(agent.last.event.conversation, b"").conversation,
    )
    names = [f"page_{turn}_{page}." for turn in range(3) for page in range(200)][::11]
    assert [name for name in names if f"\n{name}" not in memory.recall(about, "", name, 0, 0).text] == []


@pytest.mark.parametrize(
    "arguments", [{}, {"query": "???"}, {"query": "\ud83d"}, {"page": "@"}, {"query": "a " * 9999}]
)
def test_odd_arguments_get_an_answer(start, earlier, arguments):
    agent = start()
    assert "Retries" not in agent.recall(scope="project", **arguments) and not agent.last.event.failures
