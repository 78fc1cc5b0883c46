"""The manual says what the program does. docs/reference.md is held to the real surface, both ways."""

import dataclasses
import inspect
import json
import re
import shlex
from pathlib import Path
from typing import get_args

import click
import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

import ctxpager
import policies
from pager.cli.main import main
from pager.core.models import Model, Prices
from pager.engine.passes.order import PASSES
from pager.home.config import Config
from pager.home.plugins import BUILT_IN
from tests.support.commands import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SAMPLE = ROOT / "tests/traces/samples/claude-code.jsonl"


def section(title):
    return (ROOT / "docs/reference.md").read_text("utf-8").partition(f"\n## {title}\n")[2].partition("\n## ")[0]


def quoted(text):
    return re.findall("`(.+?)`", text)


def rows(title):
    """The names in each row of a section's tables, by those in its first cell. *This* stands for another row's."""
    cells = dict(re.findall(r"^\| (.+?) \|(.*)\|$", section(title), re.MULTILINE))
    shared = {found[1]: text for first, text in cells.items() if (found := re.match(r"\*(\w+)\*", first))}

    def names(text):
        return set(quoted(text)).union(*[names(shared[name]) for name in re.findall(r"\*(\w+)\*", text)])

    return {name: names(text) for first, text in cells.items() for name in quoted(first)}


def keys(value):
    """At any depth, but for those that are data."""
    if isinstance(value, dict):
        data = {"by_tool", "by_age", "reuse_distances", "warnings", "prices", "settings"}
        return set(value).union(*[keys(each) for key, each in value.items() if key not in data])
    return set().union(*map(keys, value)) if isinstance(value, list) else set()


def test_the_reference_lists_every_command_with_its_flags():
    listed = {re.match("[a-z]+( [a-z]+)?", usage)[0]: flags for usage, flags in rows("Commands").items()}
    assert listed == {
        name: {flag for option in command.params for flag in option.opts if flag.startswith("--")}
        for name, command in COMMANDS.items()
        if not isinstance(command, click.Group)
    }


def test_the_reference_lists_every_key_of_the_config_and_the_prices():
    real = {name: {field.name for field in dataclasses.fields(kind)} for name, kind in BUILT_IN.items()}
    for table, _, key in (path.rpartition(".") for path in Config().values()):
        real.setdefault(table, set()).add(key)
    assert real.pop("parameters") == real["priced"]
    assert real.pop("") == set(quoted(re.search(r"\(top\).*", section("Config"))[0]))
    assert rows("Config") == real
    assert {*Model.__struct_fields__, *Prices.__struct_fields__} <= set(quoted(section("Config")))


def test_the_reference_lists_the_policy_interface():
    listed = rows("The policy interface")
    assert listed.keys() == set(policies.__all__)
    assert listed["Action"] == set(get_args(policies.Action.__value__))
    for kind in (policies.Moment, policies.Page, policies.Quote, policies.Decision):
        assert listed[kind.__name__] == set(kind.__annotations__)


def test_the_reference_lists_the_python_interface_and_the_columns_of_rows():
    listed = rows("The Python interface")
    assert listed.keys() == {*ctxpager.__all__, *inspect.signature(ctxpager.replay).parameters}
    for title, kind in (("calls", ctxpager.CallRow), ("faults", ctxpager.FaultRow), ("projects", ctxpager.ProjectRow)):
        assert rows(f"Rows of {title}").keys() == set(kind.__annotations__)


@pytest.mark.parametrize(
    ("row", "arguments"),
    [
        *[(name, []) for name in ("status", "check", "tools", "history", "pages conversations", "pages export")],
        ("pages search", ["e"]),
        ("memory lint", ["CLAUDE.md"]),
        ("audit", [SAMPLE]),
        ("replay", [SAMPLE]),
        ("replay --sweep", ["keep=1,3", SAMPLE]),
        ("replay --study", ["pichay", SAMPLE]),
    ],
)
def test_the_reference_lists_the_keys_that_a_command_prints(tmp_path, monkeypatch, row, arguments):
    def printed(*words):
        return CliRunner().invoke(main, [*map(str, words), "--home", "home"], catch_exceptions=False).stdout

    monkeypatch.chdir(tmp_path)
    Path("CLAUDE.md").write_text("See [the plan](gone.md).")
    printed("import", SAMPLE)
    listed = rows("JSON")
    found = keys(json.loads(printed(*row.split(), *arguments, "--json")))
    assert found and found - listed[row] <= {"file_path", "pattern", "command"}  # the arguments of the sample's calls


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere_and_commands_have_the_flags_shown(page):
    def anchors(path):
        titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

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
