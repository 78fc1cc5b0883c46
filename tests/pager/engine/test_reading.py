"""What a real model gives to recall, and what it must be told in return."""

import json
import re

import pytest

from tests.support.paging import Agent, listing
from tests.support.wire import RECALL, Use


def part(name, first, last):
    return "\n".join(f"{line}\tOUTPUT {name} línea/{line}" for line in range(first, last + 1))


def read_part(path, first, last):
    return Use("Read", {"file_path": path, "offset": first, "limit": last - first + 1}, part("core", first, last))


def numbers(answer):
    return [int(number) for number in re.findall(r"(?m)^(\d+)\tOUTPUT", answer)]


@pytest.fixture
def out(agent):
    """Makes these uses and has them paged out. Returns their ids."""

    def out(*uses):
        calls = agent.turn(*uses)
        assert agent.collect().out >= set(calls)
        return calls

    return out


@pytest.mark.parametrize("stored", ["/repo/src/click/utils.py", "C:\\repo\\src\\click\\utils.py"])
def test_a_path_gives_the_files_newest_reading(agent, out, stored):
    out(agent.wire.read(stored, listing("old")), agent.wire.read(stored, listing("new")))
    out(agent.wire.read("/repo/my_utils.py", listing("other")))
    for path in (stored, "src/click/utils.py", "src\\click\\Utils.py", "./utils.py", "`utils.py`", "click/utils"):
        assert listing("new") in agent.recall(page=path), path
    assert listing("new") in agent.recall(file_path="utils.py") and listing("new") in agent.recall(query="utils.py")


def test_a_path_finds_what_a_command_printed(agent, out):
    out(agent.wire.run("cd /repo && sed -n '1,200p' src/rates.py", listing("rates")))
    assert listing("rates") in agent.recall(page="/repo/src/rates.py")


def test_a_name_that_several_files_have_lists_them(agent, out):
    out(*[agent.wire.read(f"/repo/{name}/main.go", listing(name)) for name in ("api", "cli")])
    answer = agent.recall(page="main.go")
    assert "/repo/api/main.go" in answer and "/repo/cli/main.go" in answer and not numbers(answer)


def test_offset_counts_as_the_reading_did(agent, out):
    _, second = out(read_part("/src/core.py", 1, 100), read_part("/src/core.py", 1201, 1599))
    assert "/src/core.py: ok, lines 1201-1599" in agent.last.view.ledger
    assert numbers(agent.recall(page=second, offset=1227, limit=3)) == [1227, 1228, 1229]
    assert numbers(agent.recall(page="core.py", offset=50, limit=2)) == [50, 51]
    assert numbers(agent.recall(page="core.py:1598-1599")) == [1598, 1599]
    assert "offset 1203" in agent.recall(page=second, limit=2)
    assert "only lines 1201 to 1599" in agent.recall(page=second, offset=7, limit=2)
    assert "[line 1398]" in agent.recall(query="línea/1400")


def test_a_placeholder_names_its_file_and_range(agent, configure, out):
    configure(preset="balanced")
    [call] = out(read_part("/src/core.py", 1201, 1599))
    placeholder = agent.last.view.results[call].text
    assert "core.py, lines 1201-1599" in placeholder and len(numbers(agent.recall(page=placeholder))) == 399


@pytest.mark.parametrize(
    ("line", "query"),
    [
        ("port = 40417", "gateway.conf port"),
        ("max_retry_count = 40417", "count of retry max"),
        ("Größe der Warteschlange: 40417", "warteschlange grosse"),
        ("тайм-аут сервера 40417", "Сервера тайм"),
        ("接続の最大数は40417です", "最大数 接続"),
    ],
)
def test_words_in_any_order_and_script_find_their_line(agent, out, line, query):
    filler = "\n".join(f"import option_{number}" for number in range(200))
    [call] = out(agent.wire.read("/etc/gateway.conf", f"# gateway.conf\n{filler}\n{line}\n{filler}"))
    for more in ({}, {"limit": 2}, {"page": call}):
        answer = agent.recall(query=query, **more)
        assert line in answer and filler not in answer and "only passages" in answer


def test_a_small_page_comes_whole_whatever_is_looked_for_in_it(agent, folded):
    assert listing("a") in agent.recall(page=folded[0], query="línea/7")


def test_with_no_arguments_it_lists_what_is_out_as_a_ledger_does(agent, folded):
    assert {part.text for part in agent.last.view.of("call") if part.tool == RECALL} == {json.dumps({})}
    lines = agent.last.view.ledger.split("\n")[1:]
    answer = agent.recall()
    assert len(lines) == 3 and all(line in answer for line in lines) and "Bash" not in answer


def test_a_miss_suggests_the_nearest(agent, out):
    out(agent.wire.read("/src/invoices.py", listing("a")), agent.wire.read("/src/tax.go", listing("b")))
    handle = agent.handle("invoices.py")
    for wrong in ("src/invoice.py", handle[:-1] + "9"):
        answer = agent.recall(page=wrong)
        assert "No page has" in answer and f"{handle} Read" in answer and "tax.go" not in answer


CHANGES = {
    "sed -i s/30/5/ /src/a.py": True,
    "cd /src && echo x >> a.py": True,
    "python fix.py a.py": True,
    "git checkout main": True,
    "git -C /src stash pop": True,
    "ruff format .": True,
    "npx eslint --fix src": True,
    "grep -n limit /src/a.py 2>&1 | head": False,
    "git diff a.py && git checkout -b mine": False,
    "ruff format --check .": False,
    "sed -i s/30/5/ /src/b.py": False,
}


def test_a_page_says_when_a_command_may_have_changed_its_file(agent, folded):
    for command, may_change in CHANGES.items():
        fork = agent.fork()
        fork.turn(agent.wire.run(command, "ok"))
        answers = fork.recall(page=folded[0]), fork.recall(query="OUTPUT a")
        assert [bool(re.search("may have changed.*Read it again", answers[0]))] == [may_change], command
        assert "may have changed" in answers[1] or not may_change


def test_an_edit_before_a_compaction_is_remembered(agent, folded):
    agent.turn(Use("Edit", {"file_path": "/src/a.py"}, "Done."))
    agent.history = []
    agent.turn(prompt="A summary.")
    assert ["has changed" in agent.recall(page=call) for call in folded] == [True, False, False]


def test_a_later_reading_that_differs_tells_of_a_change(agent, folded):
    agent.turn(agent.wire.read("/src/a.py", listing("edited")), agent.wire.read("/src/b.py", listing("b")))
    assert ["has changed" in agent.recall(page=call) for call in folded] == [True, False, False]


def test_other_agents_may_have_changed_it(agent, folded):
    agent.turn(Use("Agent", {"description": "Tidy up"}, "I have."))
    assert "may have changed" in agent.recall(page=folded[0])
    subagent = Agent(agent.proxy, agent.session, "a subagent")
    [call] = subagent.turn(agent.wire.read("/src/d.py", listing("d")))
    assert "Another agent" in subagent.recall(page=call)


def test_a_file_that_is_out_is_not_said_to_be_current_in_the_context(agent, folded):
    def edit(name):
        claim = f"{name} has been updated. (file state is current in your context — no need to Read it back)"
        return Use("Edit", {"file_path": f"/src/{name}"}, claim)

    shown = agent.shown(edit("a.py")).text
    assert shown.startswith("a.py has been updated.") and "paged out" in shown and "current" not in shown
    agent.turn(agent.wire.read("/src/d.py", listing("d")))
    [call] = agent.turn(edit("d.py"))
    assert "current" in agent.last.view.results[call].text
    agent.proxy.policy.share = 1
    agent.turn()
    assert "current" not in agent.last.view.results[call].text


@pytest.mark.parametrize(
    ("command", "stays"),
    [
        ("cat CLAUDE.md", True),
        ("cd /repo && head -50 docs/AGENTS.md", True),
        ("sed -n '1,80p' .claude/skills/x/SKILL.md 2>/dev/null", True),
        ("sed -i s/a/b/ CLAUDE.md && make", False),
        ("cat notes.md", False),
    ],
)
def test_instructions_stay_however_they_were_read(agent, command, stays):
    [call] = agent.turn(agent.wire.run(command, listing("rules")))
    assert (call not in agent.collect().out) == stays


@pytest.mark.parametrize(("path", "hook"), [("/a.py", "def total(cart):"), ("/a.md", "# noqa")])
def test_a_comment_in_code_is_no_hook(agent, out, path, hook):
    out(agent.wire.read(path, "1\t# noqa\n" + "2\timport os\n" * 500 + "3\tdef total(cart):"))
    assert agent.last.view.ledger.endswith(hook)
