"""The tools that a transcript is given, and the searches that load them once they are deferred."""

from dataclasses import replace

import pytest

from pager.core.plain import Preamble
from pager.engine.planning.options import Options
from pager.home.config import Config
from replay.measures.cache_check import check_cache
from replay.simulation import script as scripts
from replay.simulation.bounds import bounds
from replay.simulation.play import Play
from replay.simulation.scene import tokens_of
from tests.support.recordings import PROSE, Recording, billed, cached, script_of, sharing
from traces.fields import text
from traces.read import parse
from traces.write import transcript

EVERYDAY = {"Agent", "AskUserQuestion", "Bash", "Edit", "Read", "Skill", "ToolSearch", "Write"}
SMALL = {"ListAgents", "ReportFindings", "ScheduleWakeup", "Workflow"}
ARTIFACT = 57_400 / 3


def references(*names):
    return [{"type": "tool_reference", "tool_name": name} for name in names]


@pytest.mark.parametrize(
    ("shared", "kind", "names"),
    [
        (35_000, {}, {*EVERYDAY, *SMALL, "Artifact"}),
        (31_000, {}, EVERYDAY | SMALL),
        (9000, {}, {*EVERYDAY, "ListAgents", "ReportFindings"}),
        (6000, {}, set()),
        (35_000, {"headless": True}, EVERYDAY - {"AskUserQuestion"} | SMALL),
        (35_000, {"agent": "a1"}, EVERYDAY - {"AskUserQuestion"} | {"Artifact"}),
        (35_000, {"agent": "a1", "headless": True}, EVERYDAY - {"AskUserQuestion"}),
        (35_000, {"format": "codex"}, set()),
    ],
)
def test_a_transcript_gets_the_whole_tools_of_its_kind_that_fit_its_shared_prefix(shared, kind, names):
    script = script_of(replace(sharing(shared).trace, **kind))
    [scene] = script.scenes
    assert set(script.assumed_tools) == {tool.tool for tool in scene.tools} == names
    assert tokens_of((*scene.tools, scene.system[0])) == shared


def test_recorded_tools_are_left_alone():
    trace = Recording(preamble=Preamble([text(PROSE * 20)], [{"name": "Own"}])).answer().trace
    script = script_of(replace(trace, format="claude-code"))
    assert ([tool.tool for tool in script.scenes[0].tools], script.assumed_tools) == (["Own"], ())


def test_a_tool_is_as_large_whatever_the_scale_of_its_trace():
    recording = sharing(35_000).use("Read", PROSE, cached(40_000, 20), file_path="a")
    script = script_of(recording.answer(usage=cached(40_020, 4500)).trace)
    assert script.scale > 1.4
    assert script.scenes[0].tools[-1].tokens * script.scale == pytest.approx(ARTIFACT, abs=5)


@pytest.mark.parametrize("setting", [{}, {"lifetime": 300}, {"model": "claude-sonnet-4-5"}])
def test_the_bounds_and_the_cache_check_are_the_same_without_the_tools(monkeypatch, setting):
    [trace] = parse("t", transcript(billed(70, compact_every=25)))
    given = script_of(trace, **setting)
    monkeypatch.setattr(scripts, "assume_tools", lambda *_: ())
    bare = script_of(trace, **setting)
    assert given.assumed_tools and not bare.scenes[0].tools
    assert (bounds(given), check_cache(trace, given)) == (bounds(bare), check_cache(trace, bare))


def test_a_tool_that_the_client_had_deferred_is_not_in_the_prefix():
    recording = sharing(35_000).use("ToolSearch", references("Artifact", "WebFetch"), query="select:Artifact,WebFetch")
    script = script_of(recording.use("Artifact").answer().trace)
    assert set(script.assumed_tools) == EVERYDAY | SMALL
    assert [tool.tool for tool in script.scenes[0].tools if tool.deferred] == ["Artifact", "WebFetch"]
    assert deferring(recording)[1].recalls == 0


def deferring(recording):
    """The tokens that each call is spared, and the run."""
    script = script_of(recording.trace)
    run = Play(script, Config().choosing("none").make_policy(), Options(defer="all")).run()
    assert not run.failures
    return [whole - sent for whole, sent in zip(bounds(script)[0].contexts, run.contexts, strict=True)], run


def test_a_deferred_tool_costs_one_search_and_then_its_definition():
    spared, run = deferring(sharing(35_000).use("Artifact").answer().use("Artifact").answer())
    assert spared[0] == spared[1] == pytest.approx(ARTIFACT + 15_000 / 3, abs=200)
    assert spared[2] == spared[4] == pytest.approx(spared[0] - ARTIFACT, abs=200)
    assert run.recalls == pytest.approx((ARTIFACT * 8 + run.contexts[1] * 0.2) / 1e6, rel=0.03)
    assert not run.faults


def test_a_tool_is_loaded_again_after_a_rewind_to_before_its_search():
    _, once = deferring(sharing(35_000).answer().use("Artifact").answer())
    _, twice = deferring(sharing(35_000).answer().use("Artifact").answer().rewind(2).use("Artifact").answer())
    assert twice.recalls == pytest.approx(2 * once.recalls, rel=0.02)


def test_a_recorded_search_that_finds_the_tool_needs_no_second():
    recording = sharing(35_000).use("ToolSearch", references("WebFetch"), query="artifact")
    spared, run = deferring(recording.use("Artifact").answer())
    assert run.recalls == 0 and spared[1] - spared[2] == pytest.approx(ARTIFACT, abs=200)


def test_a_recorded_search_for_something_else_loads_none_of_them():
    recording = sharing(35_000).use("ToolSearch", references("WebFetch"), query="select:WebFetch")
    spared, run = deferring(recording.use("Workflow").answer())
    assert run.recalls > 0 and spared[2] == spared[0]


@pytest.mark.parametrize(
    ("client", "names", "kilobytes"),
    [
        ("interactive", {*EVERYDAY, *SMALL, "Artifact"}, 94.0),
        ("headless", EVERYDAY - {"AskUserQuestion"} | SMALL, 32.3),
    ],
)
@pytest.mark.parametrize("shared", [6000, 50_000])
def test_a_supposed_client_has_its_whole_prefix_in_place_of_the_recorded_one(shared, client, names, kilobytes):
    script = script_of(replace(sharing(shared).trace, headless=client == "interactive"), client=client)
    unpaged, _ = bounds(script)
    assert set(script.assumed_tools) == names
    assert unpaged.cached == pytest.approx(kilobytes * 1000 / 3, rel=0.01)
    assert unpaged.contexts[0] - unpaged.cached == pytest.approx(5000, abs=5)
