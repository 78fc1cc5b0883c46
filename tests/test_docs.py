"""The manual says what the program does. docs/reference.md is held to the real surface, both ways."""

import dataclasses
import inspect
import json
import re
import shlex
from pathlib import Path
from typing import get_args, get_type_hints

import click
import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

import ctxpager
import policies
from pager.cli.main import main
from pager.core.models import Model
from pager.core.totals import Figures
from pager.doctor.finding import Finding
from pager.doctor.report import LiveReport
from pager.engine.passes.order import PASSES
from pager.home.config import Config
from pager.home.plugins import BUILT_IN
from pager.home.running import Running
from pager.memory.suggestions import Suggestion
from pager.reports import tools
from pager.reports.control_group import Comparison
from pager.reports.lint import report as lint
from pager.reports.status import Status
from pager.reports.team import Member
from replay.audit.findings import Findings
from replay.measures.report import Summary
from replay.probe import result as probe
from replay.tuning.verdict import Verdict
from tests.support.commands import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SAMPLE = ROOT / "tests/traces/samples/claude-code.jsonl"


def anchor_of(title):
    return re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


def sections():
    """The reference's text under each heading, by its anchor."""
    parts = re.split(r"^#+ (.*)", (ROOT / "docs/reference.md").read_text("utf-8"), flags=re.MULTILINE)
    return dict(zip(map(anchor_of, parts[1::2]), parts[2::2], strict=True))


SECTIONS = sections()


def quoted(text):
    return re.findall("`(.+?)`", text)


def cells(anchor):
    return re.findall(r"^\| (.+?) \|(.*)\|$", SECTIONS[anchor], re.MULTILINE)


def rows(anchor):
    """The names in each row of a section's tables, by those in its first cell. *This* stands for another row's."""
    shared = {found[1]: text for first, text in cells(anchor) if (found := re.match(r"\*(\w+)\*", first))}

    def names(text):
        return set(quoted(text)).union(*[names(shared[name]) for name in re.findall(r"\*(\w+)\*", text)])

    return {name: names(text) for first, text in cells(anchor) for name in quoted(first)}


def listed_keys(anchor):
    """The keys in a section's table, as paths such as dollars.cost. A link in italics brings in another table."""

    def linked(text):
        return set().union(*map(listed_keys, re.findall(r"\[\*[\w ]+\*]\(#([\w-]+)\)", text)))

    found, parents = set(), []
    for first, meaning in cells(anchor):
        if first.startswith("`."):
            paths = [parent + name for parent in parents for name in quoted(first)]
        else:
            paths = parents = quoted(first)
        found |= {*paths, *linked(first), *[f"{path}.{key}" for path in paths for key in linked(meaning)]}
    return found


def printed_keys(value):
    """As paths, at any depth, but for the keys that are data."""
    if isinstance(value, list):
        return set().union(*map(printed_keys, value))
    if not isinstance(value, dict):
        return set()
    data = {"by_tool", "by_age", "reuse_distances", "warnings", "prices", "settings", "arguments"}
    return set(value) | {f"{key}.{inner}" for key in value.keys() - data for inner in printed_keys(value[key])}


def declared_keys(kind):
    """The fields of a type, as paths. They include what is null or empty in a sample's output."""
    if not (hasattr(kind, "__struct_fields__") or hasattr(kind, "_fields") or dataclasses.is_dataclass(kind)):
        return set().union(*map(declared_keys, get_args(kind)))
    hints = get_type_hints(kind)
    return set(hints) | {f"{key}.{inner}" for key, hint in hints.items() for inner in declared_keys(hint)}


def test_the_reference_lists_every_command_with_its_flags():
    listed = {re.match("[a-z]+( [a-z]+)?", usage)[0]: flags for usage, flags in rows("commands").items()}
    assert listed == {
        name: {flag for option in command.params for flag in option.opts if flag.startswith("--")}
        for name, command in COMMANDS.items()
        if not isinstance(command, click.Group)
    }


def test_the_reference_lists_every_key_of_the_config_and_the_prices():
    assert listed_keys("config") == {key for key in Config().values() if not key.startswith("parameters.")}
    assert listed_keys("prices") == {"format", "as_of", "models", *[f"models.{key}" for key in declared_keys(Model)]}


def test_the_reference_lists_every_parameter_and_the_page_on_policies_explains_it():
    real = {name: {field.name for field in dataclasses.fields(kind)} for name, kind in BUILT_IN.items()}
    assert rows("parameters-of-the-policies") == real
    assert set().union(*real.values()) <= set(quoted((ROOT / "docs/policies.md").read_text("utf-8")))


def test_the_reference_lists_the_policy_interface():
    listed = rows("the-policy-interface")
    assert listed.keys() == set(policies.__all__)
    assert listed["Action"] == set(get_args(policies.Action.__value__))
    for kind in (policies.Moment, policies.Page, policies.Quote, policies.Decision):
        assert listed[kind.__name__] == set(kind.__annotations__)


def test_the_reference_lists_the_python_interface():
    assert rows("the-python-interface").keys() == {*ctxpager.__all__, *inspect.signature(ctxpager.replay).parameters}


def test_the_reference_gives_each_key_a_meaning():
    tables = [anchor for anchor, text in SECTIONS.items() if re.search(r"^\| .+ \| Meaning \|$", text, re.MULTILINE)]
    assert {anchor for anchor in SECTIONS if anchor.startswith(("ctxpager-", "rows-"))} - {*tables} == {
        "ctxpager-pages-conversations"  # which is a list of an object with a table of its own
    }
    for first, meaning in [row for anchor in tables for row in cells(anchor) if quoted(row[0])]:
        words = re.findall(r"[A-Za-z]+", re.sub(r"`.+?`|\]\(.+?\)", "", meaning))
        assert len(words) >= 2, first


def test_every_command_that_prints_json_has_a_table():
    titles = " ".join(re.findall(r"^### `ctxpager .*", (ROOT / "docs/reference.md").read_text("utf-8"), re.MULTILINE))
    described = {title.removeprefix("ctxpager ") for title in quoted(titles)}
    for name, command in COMMANDS.items():
        if any("--json" in option.opts for option in command.params):
            assert {name, name.split()[0]} & described, name


@pytest.mark.parametrize(
    ("anchor", "kind"),
    [
        ("figures", Figures),
        ("comparison", Comparison),
        ("ctxpager-tools", tools.Report),
        ("ctxpager-memory-lint", lint.Report),
        ("ctxpager-audit", Findings),
        ("ctxpager-tune", Verdict),
        ("ctxpager-probe", probe.Result),
        ("rows-of-conversations", ctxpager.ConversationRow),
        ("rows-of-calls", ctxpager.CallRow),
        ("rows-of-faults", ctxpager.FaultRow),
        ("rows-of-projects", ctxpager.ProjectRow),
    ],
)
def test_the_reference_lists_just_the_fields_of_what_is_printed_whole(anchor, kind):
    assert listed_keys(anchor) == declared_keys(kind) - {"format"}


@pytest.mark.parametrize(
    ("anchor", "prefix", "kind"),
    [
        ("ctxpager-status", "", Status),
        ("ctxpager-status", "proxies.", Running),
        ("ctxpager-status", "users.", Member),
        ("ctxpager-memory-suggest", "suggestions.", Suggestion),
        ("ctxpager-doctor", "findings.", Finding),
        ("ctxpager-doctor", "live.", LiveReport),
        ("ctxpager-replay", "", Summary),
    ],
)
def test_the_reference_lists_the_fields_of_what_is_printed_among_other_keys(anchor, prefix, kind):
    declared = {prefix + key for key in declared_keys(kind)}
    assert declared and declared - listed_keys(anchor) <= {"format"}


@pytest.mark.parametrize(
    ("anchor", "arguments"),
    [
        *[(f"ctxpager-{name}", [name]) for name in ("status", "check", "tools", "history")],
        ("conversation", ["pages", "conversations"]),
        ("ctxpager-pages-show-and-pages-export", ["pages", "export"]),
        ("ctxpager-pages-list-and-pages-search", ["pages", "search", "e"]),
        ("ctxpager-pin-and-unpin", ["pin", "CLAUDE.md"]),
        ("ctxpager-forget", ["forget", "--text", "e", "--yes"]),
        ("ctxpager-users", ["users", "add", "ada"]),
        ("ctxpager-memory-lint", ["memory", "lint", "CLAUDE.md"]),
        ("ctxpager-audit", ["audit", SAMPLE]),
        ("ctxpager-replay", ["replay", SAMPLE]),
        ("ctxpager-replay", ["replay", "--sweep", "keep=1,3", SAMPLE]),
        ("ctxpager-replay---study", ["replay", "--study", "pichay", SAMPLE]),
    ],
)
def test_the_reference_lists_the_keys_that_a_command_prints(tmp_path, monkeypatch, anchor, arguments):
    def printed(*words):
        return CliRunner().invoke(main, [*map(str, words), "--home", "home"], catch_exceptions=False).stdout

    monkeypatch.chdir(tmp_path)
    Path("CLAUDE.md").write_text("See [the plan](gone.md).")
    printed("import", SAMPLE)
    found = printed_keys(json.loads(printed(*arguments, "--json")))
    assert found and found - listed_keys(anchor) <= {"format"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere_and_commands_have_the_flags_shown(page):
    def anchors(path):
        return set(map(anchor_of, re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)))

    blocks = MarkdownIt().enable("table").parse(page.read_text("utf-8"))
    tokens = [*blocks, *[child for block in blocks for child in block.children or ()]]
    for link in filter(None, [token.attrGet("href") or token.attrGet("src") for token in tokens]):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert "://" in link or (target.exists() and (not anchor or anchor in anchors(target))), link
    code = "\n".join(token.content for token in tokens if token.type in ("code_inline", "code_block", "fence"))
    for line in re.findall(r"(?:^|run:? )ctxpager ([a-z].*?)(?: -- | #|$)", code, re.MULTILINE):
        words = shlex.split(line)
        command = COMMANDS.get(" ".join(words[:2])) or COMMANDS[words[0]]
        flags = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
        assert set(re.findall(r"--[a-z][a-z-]*", line)) <= {*flags, "--help"}, line


def test_the_guide_to_the_engine_lists_the_passes_in_order():
    def kind(each):
        return "required" if each.required else "optional" if each.pausable else "optional*"

    listed = re.findall(
        r"^\| `(\w+)` \| `(\w+)` \| (\S+) \|", (ROOT / "docs/engine.md").read_text("utf-8"), re.MULTILINE
    )
    assert listed == [(type(each).__name__, each.edit, kind(each)) for each in PASSES]


def test_the_readme_or_the_index_leads_to_every_page():
    text = "".join(path.read_text("utf-8") for path in (ROOT / "README.md", ROOT / "docs/README.md"))
    assert {page.name for page in PAGES} - {"README.md"} <= set(re.findall(r"([\w-]+\.md)\)", text))
