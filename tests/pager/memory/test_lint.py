import re
from datetime import date, timedelta
from pathlib import Path

import pytest

from pager.core.models import bundled_models
from pager.reports.lint.costs import USUAL_MODEL

ENTRY = "- [Taxes](taxes.md): before you change rounding\n"
INDEX = ".claude/memory/MEMORY.md"


def day(days):
    return (date.today() + timedelta(days)).isoformat()


@pytest.fixture
def lint(ctxpager, tmp_path, monkeypatch):
    """Writes files into a repository, and returns (file, line, rule) for each finding. No file may change."""
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    (root := tmp_path / "shop").joinpath(".git").mkdir(parents=True)
    monkeypatch.chdir(root)

    def lint(files, status):
        files = {".claude/memory/taxes.md": "Round half to even.", INDEX: ENTRY, "src/pkg/tax.py": ""} | files
        data = {root / name: text if isinstance(text, bytes) else text.encode() for name, text in files.items()}
        for path, content in data.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        report = ctxpager("memory", "lint", "--json", status=status)
        assert {path: path.read_bytes() for path in data} == data
        return [(Path(f["path"]).name, each["line"], each["rule"]) for f in report["files"] for each in f["findings"]]

    return lint


@pytest.mark.parametrize(
    ("files", "finding"),
    [
        ({INDEX: ENTRY + "#\n" * 200}, ("MEMORY.md", 201, "over-budget")),
        ({INDEX: ENTRY + f"# {'税' * 100}\n" * 90}, ("MEMORY.md", 84, "over-budget")),
        ({"AGENTS.md": "word " * 7000}, ("AGENTS.md", 1, "over-budget")),
        ({"CLAUDE.md": "word " * 9000}, ("CLAUDE.md", 1, "over-budget")),
        ({INDEX: ENTRY.strip().ljust(201, "é")}, ("MEMORY.md", 1, "long-entry")),
        ({INDEX: ENTRY + "".join(f"- fact {n}\n" for n in range(11))}, ("MEMORY.md", 2, "content")),
        ({"CLAUDE.md": "```\n" + "code\n" * 41 + "```"}, ("CLAUDE.md", 1, "content")),
        ({INDEX: ENTRY + "- [VAT](./taxes.md): again"}, ("MEMORY.md", 2, "duplicate")),
        (
            {
                "CLAUDE.md": "- Always run the tests before a commit\n\n@a.md",
                "a.md": "**Always** run the tests before a commit.",
            },
            ("a.md", 1, "duplicate"),
        ),
        ({INDEX: ENTRY + "- [Gone](gone.md)"}, ("MEMORY.md", 2, "dead-link")),
        ({"CLAUDE.md": "Rules.\nSee `src/pkg/vat.py:12`."}, ("CLAUDE.md", 2, "dead-link")),
        ({"CLAUDE.md": "@docs/a.md", "docs/a.md": "See @b.md."}, ("a.md", 1, "dead-link")),
        ({".claude/memory/lost.md": "[[lost]]"}, ("MEMORY.md", 1, "orphan")),
        ({"AGENTS.md": f"As of {day(-200)}, we use v2."}, ("AGENTS.md", 1, "stale-date")),
        ({"AGENTS.md": f"Merges are frozen until {day(-1)}."}, ("AGENTS.md", 1, "stale-date")),
        ({"AGENTS.md": "Checked on March 3, 2021."}, ("AGENTS.md", 1, "stale-date")),
    ],
    ids=lambda value: value[2] if isinstance(value, tuple) else "",
)
def test_each_fault_is_found_where_it_is_and_fails_the_run(lint, files, finding):
    assert lint(files, 1) == [finding]


def test_what_only_looks_like_a_fault_passes(lint):
    rules = f"""# Rules
Mail me@example.com, ask @alice, install @types/node. See [docs](https://example.com/a.md), [top](#rules),
[tax](src/pkg/tax.py#L3), [spaced](my%20notes.md), `pkg/tax.py`, `text/plain`, `/api/v1.json`, `src/*.py`, `@gone.md`,
`example.com/a.js` and `path/to/file.py`. Use model-2020-01-01, as of {day(-30)} and until {day(5)}. 2020-13-45.
<!-- [old](gone.md) 2019-01-01 -->

~~~md
@gone.md [gone](gone.md) 2019-01-01
~~~
"""
    index = ENTRY.strip().ljust(200, "税") + "\n- Тарифы: тарифы.md\n" + "#\n" * 198
    topics = {f".claude/memory/{name}.md": text for name, text in [("taxes", "[[vat]]"), ("vat", ""), ("тарифы", "")]}
    assert lint({"CLAUDE.md": rules, "AGENTS.md": rules, "my notes.md": "", INDEX: index} | topics, 0) == []


@pytest.mark.parametrize(
    ("spell", "shift"),
    [
        (lambda text: text.encode("utf-8-sig"), 0),
        (lambda text: text.replace("\n", "\r\n").encode(), 0),
        (lambda text: text.encode("utf-16"), 0),
        (lambda text: f"\ufeff---\r\ncreated: 2019-01-01\r\nsee: '[x](x.md)'\r\n---\r\n{text}".encode(), 4),
    ],
    ids=["BOM", "CRLF", "UTF-16", "front matter"],
)
def test_how_a_file_was_saved_makes_no_difference(lint, spell, shift):
    text = ENTRY.strip().ljust(200, "x") + "\n- [Gone](gone.md)\n" + "#\n" * 198
    assert lint({INDEX: spell(text)}, 1) == [("MEMORY.md", 2 + shift, "dead-link")]


def test_files_in_a_circle_of_imports_or_behind_a_link_count_once(lint, ctxpager):
    Path("AGENTS.md").symlink_to("CLAUDE.md")
    assert lint({"CLAUDE.md": "@a.md @CLAUDE.md", "a.md": "Always run the tests before a commit. @CLAUDE.md"}, 0) == []
    assert "0 findings in 3 files" in ctxpager("memory", "lint")


def test_the_users_own_memory_of_this_project_is_found_and_checked_against_it(lint, tmp_path):
    folder = f"../user/.claude/projects/{re.sub('[^A-Za-z0-9]', '-', str(tmp_path / 'shop'))}/memory"
    assert lint({f"{folder}/MEMORY.md": "- `src/pkg/tax.py`\n- `src/gone.py`"}, 1) == [("MEMORY.md", 2, "dead-link")]


def test_a_path_that_is_not_there_is_no_finding_but_an_error(ctxpager):
    assert ctxpager("memory", "lint", "gone.md", status=2).count("\n") == 1


def test_a_file_costs_what_its_projects_calls_paid_for_its_tokens(start, ctxpager, tmp_path):
    (tmp_path / "CLAUDE.md").write_text("word " * 600)
    [assumed] = ctxpager("memory", "lint", "CLAUDE.md", "--json")["files"]
    assert not assumed["measured"] and assumed["monthly_dollars"] > 0
    agent = start(tmp_path)
    agent.model = USUAL_MODEL
    agent.turn(agent.wire.run("true", "ok"))
    start("/elsewhere").turn()
    [file] = ctxpager("memory", "lint", "CLAUDE.md", "--json")["files"]
    prices, scale = (
        bundled_models()[USUAL_MODEL].prices,
        agent.proxy.service.store.known(agent.last.event.conversation, b"").conversation.scale,
    )
    a_day = file["tokens"] * scale * (prices.write_1h + prices.read) / 1e6
    assert file["measured"] and file["monthly_dollars"] == pytest.approx(30 * a_day)
