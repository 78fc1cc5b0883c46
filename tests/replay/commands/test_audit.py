import csv
import io
import json
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

from pager.core.cache import FIVE_MINUTES, ONE_HOUR
from pager.core.models import bundled_models
from pager.core.plain import Preamble
from pager.doctor.standin import Rejected
from replay.audit.conversation import Audit
from tests.support.programs import missing
from tests.support.recordings import PROSE, Recording, billed, cached, cached_briefly, ctxpager, figures, save, sharing
from traces.fields import text

VOCABULARIES = Path(__file__).parents[3] / ".tools/vocabularies/llama_index/core/_static/tiktoken_cache"
REQUESTS = Path(__file__).parents[2] / "traces/samples/messages.jsonl"


def by_name(shares):
    return {share["name"]: share for share in shares}


def test_the_parts_add_up_to_the_recorded_usage(tmp_path):
    trace = billed(70, compact_every=25)
    made = figures("audit", file := save(trace, tmp_path / "t.jsonl"))
    recorded = sum(bundled_models()[call.model].cost(call.usage) for call in trace.calls)
    assert made["dollars"] == pytest.approx(recorded) == sum(part["dollars"] for part in made["parts"])
    assert sum(part["tokens"] for part in made["parts"]) == pytest.approx(
        sum(c.usage.context for c in trace.calls), abs=9
    )
    assert {"system prompt and tools", "tool results", "tool inputs", "thinking", "output"} < by_name(
        made["parts"]
    ).keys()
    lines = ctxpager("audit", file).stdout.splitlines()
    assert len(lines) <= 24 and "estimated by length" in lines[-1]


def test_a_result_is_written_once_and_read_at_each_later_call(tmp_path):
    recording = Recording().use("Read", PROSE, file_path="a").use("Bash", PROSE).use("Grep").answer().compact().answer()
    made = figures("audit", save(recording.trace, tmp_path / "t.jsonl"))
    size, results = len(PROSE) / 3, by_name(made["results_by_tool"])
    assert [results[tool]["tokens"] for tool in ("Read", "Bash")] == pytest.approx([3 * size, 2 * size], rel=0.02)
    assert results["Read"]["dollars"] == pytest.approx(size * (5 + 2 * 0.2) / 1e6, rel=0.02)
    assert made["amplification"] == {"median": 2, "by_tokens": pytest.approx(2.5, rel=0.02)}
    assert (made["duplicate_results"], made["duplicates"]["tokens"]) == (1, results["Bash"]["tokens"])


def test_a_result_is_no_duplicate_of_one_that_has_gone():
    trace = Recording().use("Read", PROSE).answer().compact().use("Read", PROSE).answer().trace
    assert Audit(bundled_models())(trace).duplicates == 0


def test_tools_that_are_declared_and_never_called_are_listed(tmp_path):
    file = tmp_path / "requests.jsonl"
    file.write_text(REQUESTS.read_text().replace('"tools": [', '"tools": [{"name": "Idle", "input_schema": {}}, '))
    assert [tool["name"] for tool in figures("audit", file)["unused_tools"]] == ["Idle"]
    assert "1 tool (Idle)" in ctxpager("audit", file).stdout


def test_assumed_tools_that_are_not_called_could_be_deferred_and_are_no_part_of_their_own(tmp_path):
    file = save(sharing(35_000).use("Workflow", usage=cached(40_000, 20)).trace, tmp_path / "t.jsonl")
    made = figures("audit", file)
    lazy = by_name(made["lazy_built_ins"])
    assert lazy.keys() == {"Artifact", "ListAgents", "ReportFindings", "ScheduleWakeup"}
    assert lazy["Artifact"]["tokens"] == pytest.approx(2 * 57_400 / 3, rel=0.01)
    assert (made["unused_tools"], made["lazy_tools"], made["assumed_tools"]["conversations"]) == (None, [], 1)
    assert "tool definitions" not in by_name(made["parts"])
    shown = ctxpager("audit", file).stdout
    assert "could defer 4 built-in tools" in shown and "assumed for 1 conversation" in shown


@pytest.mark.parametrize(("names", "lazy"), [(["Artifact", "ToolSearch"], ["Artifact"]), (["Artifact"], [])])
def test_a_recorded_built_in_tool_could_be_deferred_only_behind_the_clients_search(names, lazy):
    trace = Recording(preamble=Preamble([text(PROSE)], [{"name": name} for name in names])).answer().trace
    account = Audit(bundled_models())(trace)
    assert ([part.tool for part in account.tokens if part.lazy], account.assumed_tools) == (lazy, [()])


def test_first_writes_for_the_hour_leave_out_what_a_break_wrote_again(tmp_path):
    recording = Recording().answer(usage=cached(0, 30_000)).wait(ONE_HOUR).answer(usage=cached(0, 31_000))
    made = figures("audit", file := save(recording.trace, tmp_path / "t.jsonl"))
    assert made["hour_writes"] == {"calls": 2, "tokens": 31_000, "dollars": pytest.approx(31_000 * (8 - 5) / 1e6)}
    assert made["pause_rewrites"]["calls"] == 0
    assert "Lifetime first writes for 1h: $0.09 extra\n" in ctxpager("audit", file).stdout


def test_only_a_pause_that_the_hour_would_have_outlasted_counts_against_five_minutes(tmp_path):
    recording = Recording().answer(usage=cached_briefly(0, 30_000))
    for pause in (FIVE_MINUTES, ONE_HOUR, 0):
        recording.wait(pause).answer(usage=cached_briefly(0, 30_000))
    made = figures("audit", file := save(recording.trace, tmp_path / "t.jsonl"))
    assert made["pause_rewrites"] == {"calls": 1, "tokens": 30_000, "dollars": pytest.approx(30_000 * 4.8 / 1e6)}
    assert (len(made["breaks"]), made["hour_writes"]["calls"]) == (3, 0)
    assert "Lifetime pauses under 1h: $0.14 extra\n" in ctxpager("audit", file).stdout


def test_writes_on_an_unknown_model_have_tokens_and_no_dollars(tmp_path):
    file = save(Recording("acme-1").answer(usage=cached(0, 30_000)).trace, tmp_path / "t.jsonl")
    assert figures("audit", file)["hour_writes"] == {"calls": 1, "tokens": 30_000, "dollars": None}
    assert "first writes for 1h: 30k tokens" in ctxpager("audit", file).stdout


def changing(**fields):
    return lambda recording: vars(recording).update(fields)


@pytest.mark.parametrize(
    ("change", "usage", "cause"),
    [
        (lambda r: r.wait(ONE_HOUR), cached(0, 30_000), "a pause outlasted the cache"),
        (changing(model="claude-opus-5-5"), cached(0, 30_000), "another model"),
        (changing(preamble=Preamble([text(PROSE)], [{"name": "New"}])), cached(0, 30_000), "the tools changed"),
        (changing(preamble=Preamble([text(f"{PROSE}!")], [])), cached(0, 30_000), "the system prompt changed"),
        (changing(), cached(3000, 20_000), "the client shortened its history"),
        (changing(), cached(3000, 27_000), "an unrecorded change in the prompt"),
        (changing(), cached(30_000, 10), None),
    ],
)
def test_a_cache_break_has_a_likely_cause_and_a_cost(change, usage, cause):
    recording = Recording(preamble=Preamble([text(PROSE)], [])).answer(usage=cached(0, 30_000))
    change(recording)
    breaks = Audit(bundled_models())(recording.answer(usage=usage).trace).breaks
    expected = [(2, cause, pytest.approx(usage.write_1h * (8 - 0.2) / 1e6))] if cause else []
    assert [(each.call, each.cause, each.dollars) for each in breaks] == expected


def test_without_usage_the_cache_model_finds_the_breaks(tmp_path):
    file = save(Recording().answer().answer().wait(ONE_HOUR).answer().trace, tmp_path / "t.jsonl")
    [_, row] = ctxpager("audit", file, "--breaks").stdout.splitlines()
    assert row.split()[:8] == ["t", "a", "pause", "outlasted", "the", "cache", "3", "3,610"]


@pytest.fixture
def spaces(tmp_path):
    """A result that is long, and few tokens."""
    return save(Recording().use("Read", " " * 1_000_000 + ".").answer().trace, tmp_path / "t.jsonl")


def test_tiktoken_splits_the_text_where_its_vocabulary_is_at_hand(spaces):
    if not VOCABULARIES.is_dir():
        missing("tiktoken's vocabularies, which scripts/test installs")
    counted, estimated = figures("audit", spaces, TIKTOKEN_CACHE_DIR=str(VOCABULARIES)), figures("audit", spaces)
    assert (counted["tokenizer"], estimated["tokenizer"]) == ("o200k_base", "estimate")
    assert counted["results_by_tool"][0]["tokens"] < estimated["results_by_tool"][0]["tokens"] / 10


def test_a_damaged_vocabulary_is_left_alone(tmp_path, spaces):
    (damaged := tmp_path / "fb374d419588a4632f3f557e76b4b70aebbca790").write_text("half of it")
    assert figures("audit", spaces, TIKTOKEN_CACHE_DIR=str(tmp_path))["tokenizer"] == "estimate"
    assert damaged.exists()


def test_the_api_corrects_each_kind_of_text(tmp_path, standin):
    standin.api.count_tokens = lambda request: 7 + request["messages"][0]["content"].count(" ")
    file = save(Recording().use("Read", PROSE, file_path="a b").answer().trace, tmp_path / "t.jsonl")
    made = figures("audit", file, "--count-with-api", ANTHROPIC_BASE_URL=standin.url, ANTHROPIC_API_KEY="not-a-key")
    assert made["results_by_tool"][0]["tokens"] == pytest.approx(PROSE.count(" "), rel=0.03)
    assert made["api_factors"].keys() == {"text", "call", "result"}
    assert {request.path for request in standin.received} == {"/v1/messages/count_tokens"}


@pytest.mark.parametrize(
    ("key", "sdk", "cause"),
    [(None, True, "needs a key"), ("k", True, "Overdrawn"), ("k", False, "ctxpager[api]")],
)
def test_counting_that_fails_gets_one_line(tmp_path, standin, monkeypatch, key, sdk, cause):
    if not sdk:
        monkeypatch.setitem(sys.modules, "anthropic", None)
    standin.api.count_tokens = Mock(side_effect=Rejected("Overdrawn"))
    file = save(Recording().answer().trace, tmp_path / "t.jsonl")
    result = ctxpager("audit", file, "--count-with-api", ANTHROPIC_BASE_URL=standin.url, ANTHROPIC_API_KEY=key)
    [line] = result.stderr.splitlines()
    assert result.exit_code == 1 and cause in line


@pytest.mark.parametrize(
    ("reason", "pause", "cause"),
    [
        ("tools_changed", 0, "the tools changed"),
        ("system_changed", ONE_HOUR, "the system prompt changed"),
        ("model_changed", 0, "another model"),
        ("messages_changed", 0, "the client changed an earlier message"),
        ("previous_message_not_found", ONE_HOUR, "a pause outlasted the cache"),
        ("unavailable", 0, "system prompt or tools changed, or evicted"),
        (None, 0, "system prompt or tools changed, or evicted"),
    ],
)
def test_a_change_that_the_api_named_is_the_cause_of_a_break(tmp_path, reason, pause, cause):
    recording = Recording().answer(usage=cached(0, 30_000)).wait(pause).answer(usage=cached(0, 31_000))
    file = save(recording.trace, tmp_path / "t.jsonl")
    *earlier, last = map(json.loads, file.read_text().splitlines())
    last["message"]["diagnostics"] = {"cache_miss_reason": reason and {"type": reason}}
    file.write_text("\n".join(map(json.dumps, [*earlier, last])))
    [row] = csv.DictReader(io.StringIO(ctxpager("audit", file, "--breaks", "--csv").stdout))
    assert (row["call"], row["cause"], row["cache_miss_reason"]) == ("2", cause, reason or "")


def test_the_csv_has_the_shares_of_the_json(tmp_path):
    file = save(Recording().use("=Read", PROSE).answer().trace, tmp_path / "t.jsonl")
    rows, made = list(csv.DictReader(io.StringIO(ctxpager("audit", file, "--csv").stdout))), figures("audit", file)
    parts = [float(row["dollars"]) for row in rows if row["group"] == "parts"]
    assert sum(parts) == pytest.approx(made["dollars"], abs=1e-5)
    [result] = [row for row in rows if row["group"] == "results_by_tool"]
    assert (result["name"], int(result["tokens"])) == ("'=Read", made["results_by_tool"][0]["tokens"])
    assert ctxpager("audit", file, "--breaks", "--csv").stdout.startswith("conversation,call,cause,")
    assert "Choose one" in ctxpager("audit", file, "--csv", "--json").stderr
