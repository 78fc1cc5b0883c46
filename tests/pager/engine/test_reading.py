"""What a real model gives to recall, and what it must be told in return."""

import json
import re
from contextlib import closing

import pytest

from pager.core import traits
from pager.engine.pages.hints import MAX_KEPT
from pager.home.config import Config
from tests.promises.checks import only_grows
from tests.support.paging import Agent, Proxy, listing
from tests.support.twins import claude_code, reading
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


def test_a_commands_lines_are_counted_as_the_files(agent, out):
    header = "Chunk ID: 1a\nWall time: 0.1 seconds\nProcess exited with code 0\nOutput:\n"
    unnumbered = "\n".join(f"OUTPUT line {number}" for number in range(101, 400))
    out(
        agent.wire.run("sed -n '101,399p' Makefile", header + unnumbered),
        agent.wire.run("tail -1 Makefile", "end " * 50),
    )
    assert "\nOUTPUT line 127\nOUTPUT line 128\n" in agent.recall(page="Makefile", offset=127, limit=2)
    assert re.search("(?s)line 399.*Other parts.*tail -1", agent.recall(page="Makefile"))


def test_a_query_that_names_a_file_looks_only_there(agent, folded):
    answer = agent.recall(query="línea/7 in src/b.py")
    assert "OUTPUT b línea/7" in answer and "OUTPUT a" not in answer


def test_a_query_searches_every_part_of_its_file(agent, out):
    out(read_part("/src/core.py", 1, 200), read_part("/src/core.py", 1201, 1400))
    assert "línea/77\n" in agent.recall(page="core.py", query="línea/77")


def test_a_recall_of_a_recall_tells_of_a_change_and_so_does_an_unknown_tool(agent, folded):
    [recall] = agent.turn(agent.wire.recall(page=folded[0]))
    agent.turn(Use("mcp__files__write_file", {"path": "/src/a.py"}, "Done."))
    assert "may have changed" in agent.recall(page=recall) and "changed" not in agent.recall(page=folded[1])


def test_instructions_stay_though_their_command_failed_or_others_were_read_since(agent):
    uses = [agent.wire.run(f"cd {name} && cat CLAUDE.md AGENTS.md", listing(name), error=name == "a") for name in "abc"]
    calls = agent.turn(*uses, Use("mcp__files__read_text_file", {"path": "/CLAUDE.md"}, listing("d")))
    assert all(
        listing(name) in agent.collect().view.results[call].text for name, call in zip("abcd", calls, strict=True)
    )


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
    "git checkout -b fix origin/main": True,
    "rm -rf /src": True,
    "npm run lint:fix": True,
    "sed -i 's/a/b/;s/c/d/' src/*.py": True,
    "cd /src && uv run pytest -q | tail -5": False,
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
        ("grep -n '' .claude/rules/tests.md", True),
        ("find . -name AGENTS.md -exec cat {} +", True),
        ("rg --files -g AGENTS.md && cat notes.md", False),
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


def script(code, *printed):
    return Use("exec", {"input": code}, "Script completed\nWall time 0.4 seconds\nOutput:\n" + "\n".join(printed))


TESTS = "test_cart.py::test_total FAILED\n" * 40 + "=== 2 failed, 7 passed in 0.31s ==="
RUN = 'const r = await tools.exec_command({cmd: "pytest -k \\"cart\\"", workdir: "/repo"}); text(r.output);'


@pytest.mark.parametrize(
    ("use", "line"),
    [
        (script(RUN, TESTS), 'exec pytest -k "cart": shows failures, 44 lines; 2 failed, 7 passed in 0.31s'),
        (script(RUN, listing("a")), 'exec pytest -k "cart": ran, 33 lines; 30 OUTPUT a'),
        (script(RUN, json.dumps({"exit_code": 0, "output": listing("a")})), ": ok, 4 lines; 30 OUTPUT a"),
        (
            script('await tools.apply_patch("*** Begin Patch\\n*** Update File: a.py\\n@@")', listing("a")),
            "patch a.py:",
        ),
        (Use("Bash", {"command": "pytest | tail -50"}, TESTS), "shows failures, 41 lines; 2 failed, 7 passed"),
        (Use("Bash", {"command": "cat ci.log"}, TESTS), "cat ci.log: ok"),
        (Use("Bash", {"command": "make"}, "Command running in background with ID: b7x2. " * 9), "1 line, id b7x2"),
        (
            Use("Agent", {}, f"## Findings\nThe cart rounds twice.\n{listing('a')}\nagentId: a41f"),
            "a41f; Findings The cart",
        ),
    ],
)
def test_a_line_shows_the_real_command_its_true_outcome_and_any_id(agent, out, use, line):
    out(use)
    assert line in agent.last.view.ledger


def test_a_scripts_failure_is_read_from_the_exit_code_that_it_printed():
    failed, quoted = [script(RUN, json.dumps(each)).output for each in ({"exit_code": 1}, {"output": '"exit_code":1'})]
    assert traits.FAILED.match(failed) and not traits.FAILED.match(quoted)


def test_a_ledger_says_so_where_the_models_words_have_left_too(agent, folded):
    assert "What you said" in agent.last.view.ledger and "Said before it: Step" in agent.recall(page=folded[0])


@pytest.fixture
def priced(tmp_path):
    with closing(Proxy(tmp_path / "priced", claude_code(), None, Config())) as proxy:
        yield Agent(proxy)


def out_after_an_absence(agent):
    reading(agent, turns=2, pause=7200)
    agent.turn()
    return agent.last.out


@pytest.mark.parametrize(
    ("tool", "arguments", "stays"),
    [
        ("Agent", {"description": "Survey the cart"}, True),
        ("Bash", {"command": "gh issue view 12"}, True),
        ("mcp__tracker__getJiraIssue", {"key": "CART-4"}, True),
        ("Read", {"file_path": "/repo/specs/cart.md"}, True),
        ("Bash", {"command": "git log design.md"}, False),
        ("Read", {"file_path": "/repo/inspect.md"}, False),
    ],
)
def test_a_report_or_a_ticket_outstays_a_log(priced, tool, arguments, stays):
    [call] = priced.turn(Use(tool, arguments, listing("a", 100)))
    assert (call not in out_after_an_absence(priced)) == stays


def test_the_model_can_keep_a_few_pages_and_release_others(priced):
    calls = priced.turn(*[priced.wire.read(f"/src/{n}.py", listing(f"f{n}", 20)) for n in range(MAX_KEPT + 1)])
    [report] = priced.turn(Use("Agent", {}, listing("report", 100)))
    for number in range(len(calls)):
        assert priced.recall(page=f"{number}.py", then="keep").startswith("Noted") and not priced.last.event.faults
    assert priced.recall(page=report, then="release").startswith("Noted")
    assert out_after_an_absence(priced) & {*calls, report} == {calls[0], report}
    [again] = priced.turn(priced.wire.recall(page="0.py", then="keep"))
    assert listing("f0", 20) in priced.last.view.results[again].text and again not in out_after_an_absence(priced)


SUMMARISE = "Your task is to create a detailed summary of the conversation so far."


@pytest.mark.parametrize("report", [True, False])
@pytest.mark.parametrize("system_last", [True, False])
def test_the_summary_gets_the_reports_that_are_out_and_is_told_of_the_rest(agent, out, report, system_last):
    out(agent.wire.read("/src/a.py", listing("a")), *[Use("Agent", {}, listing("report"))] if report else [])
    before, asking = agent.last, agent.history + agent.wire.prompt(SUMMARISE)
    trip = agent.send(
        agent.wire.reply("", "Done.", {}), asking + (agent.wire.instruction("Hi.") if system_last else [])
    )
    assert trip.response.status == 200 and trip.response.cached == before.response.context
    assert (listing("report") in trip.view.ledger) == report and listing("a") not in trip.view.ledger
    assert "Don't guess" in trip.view.parts[-1].text
    agent.turn()
    assert b"Don't guess" not in agent.last.forwarded


def test_after_a_compaction_the_model_is_told_what_it_can_recall(agent, folded):
    agent.history = []
    agent.turn(prompt="A summary.")
    first = agent.last
    assert listing("b") in agent.recall(page=agent.handle("/src/b.py"))
    only_grows(first.view, agent.last.view)


def test_that_list_outlasts_a_reshaping(agent, folded):
    agent.history = []
    agent.turn(agent.wire.run("true", "ok"), prompt="A summary.")
    before = agent.last.view.ledger
    agent.history[0] = agent.wire.prompt("A summary, with a reminder.")[0]
    agent.history = agent.wire.without_thinking(agent.history)
    agent.turn()
    assert "/src/b.py" in before and agent.last.view.ledger == before


def test_with_manual_thinking_it_is_told_in_words_alone(agent, folded):
    agent.history, agent.settings = [], {"thinking": {"type": "enabled", "budget_tokens": 1024}}
    agent.turn(prompt="A summary.")
    assert "Recall one" in agent.last.view.parts[-1].text and not agent.last.view.of("call")
