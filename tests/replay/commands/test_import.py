import json
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from pager.cli.main import main
from pager.service.service import Service
from tests.support.stores import requests, through
from traces.generate import generate
from traces.write import transcript

SAMPLES = Path(__file__).parents[2] / "traces" / "samples"
TRACE = replace(generate(60, seed=1, compact_every=40), project="shop")
CALLS = sum(block["type"] == "tool_use" for call in TRACE.calls[:-1] for block in call.reply)


@pytest.fixture
def run(tmp_path):
    def run(*arguments, status=0):
        result = CliRunner().invoke(
            main, [*map(str, arguments), "--home", str(tmp_path / "home")], catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def add(run, tmp_path):
    """Imports a trace, and returns all the turns that there then are."""

    def add(trace, *options):
        (tmp_path / "trace.jsonl").write_bytes(transcript(trace))
        run("import", tmp_path / "trace.jsonl", *options)
        return json.loads(run("history", "--json").stdout)["turns"]

    return add


def pages(turns):
    return [call["handle"] for turn in turns for call in turn["calls"]]


def test_a_transcript_that_is_imported_again_or_has_grown_adds_only_what_is_new(add):
    start = add(replace(TRACE, calls=TRACE.calls[:25]))
    whole = add(TRACE)
    assert pages(start) == pages(whole)[: len(pages(start))] and add(TRACE) == whole
    assert len(set(pages(whole))) == len(pages(whole)) == CALLS
    assert {(turn["project"], turn["conversation"]) for turn in whole} == {("/shop", start[0]["conversation"])}


def test_a_resumed_session_does_not_repeat_the_turns_that_it_copied(add):
    add(replace(TRACE, calls=TRACE.calls[:25]))
    assert len(pages(add(replace(TRACE, session="resumed")))) == CALLS


def test_a_conversation_that_went_through_the_proxy_is_not_added_twice(add, tmp_path):
    with closing(Service(tmp_path / "home", lambda _: None, replay_clock=True, folder="/shop")) as service:
        for call in list(requests(TRACE))[:30]:
            through(service, *call)
    assert len(pages(add(TRACE))) == CALLS


def test_imported_pages_can_be_found_read_and_forgotten(add, run):
    handle = pages(add(TRACE, "--into", "/elsewhere/market"))[0]
    assert "@" in run("history", "--project", "market", "--search", "import").output
    assert handle in run("pages", "show", handle).output
    run("forget", "--project", "market", "--yes")
    assert "No turns" in run("history").output


def test_every_format_imports_and_a_file_that_is_no_trace_is_named(run, tmp_path):
    (tmp_path / "bad.jsonl").write_text("nonsense")
    assert "bad.jsonl" in run("import", SAMPLES, tmp_path / "bad.jsonl").stderr
    assert "Imported 0 turns" in run("import", SAMPLES).stdout
    assert run("import", tmp_path / "bad.jsonl", status=1).output.count("\n") == 1
