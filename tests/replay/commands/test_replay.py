import csv
import gzip
import io
import json
import os
import pty
import re
import subprocess
from codecs import BOM_UTF8
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.programs import CTXPAGER, environment
from tests.support.recordings import MODEL, Recording, billed, cached, ctxpager, figures, save
from traces.generate import generate

SAMPLES = sorted((Path(__file__).parents[2] / "traces" / "samples").iterdir())
PRICES = '[[models]]\nnames = ["{}"]\nprices = {{ input = 1, output = 0, write_5m = 1, write_1h = 3, read = 0 }}\n'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("projects")
    save(billed(70, compact_every=25), folder / "long.jsonl")
    save(generate(20, 1), folder / "short.jsonl")
    save(replace(generate(4, 2), agent="a1"), folder / "long" / "subagents" / "agent-a1.jsonl")
    return folder


@pytest.fixture
def one_call(tmp_path):
    return lambda model: save(Recording(model).answer(usage=cached(0, 100_000, 0)).trace, tmp_path / "one.jsonl")


def test_the_top_of_the_json_is_the_first_policy_and_the_parts_add_up(folder):
    made = figures("replay", folder, "--policy", "pichay", "--policy", "none", "--clairvoyant")
    pichay, none = made["policies"]
    assert (pichay["name"], none["name"], none["bill"], none["context"], none["fault_rate"]) == (
        "pichay",
        "none",
        1,
        1,
        0,
    )
    assert all(made[key] == pichay[key] != none[key] for key in ("bill", "context", "fault_rate"))
    dollars, bounds, faults = pichay["dollars"], made["bounds"], pichay["faults"]
    assert dollars["total"] == pytest.approx(sum(dollars.values()) - dollars["total"] - dollars["recalls"])
    assert made["bill"] == pytest.approx(dollars["total"] / bounds["unpaged"]["dollars"]["total"])
    assert bounds["floor"]["bill"] < min(bounds["clairvoyant"]["bill"], pichay["bill"], 1)
    assert sum(faults["by_tool"].values()) == faults["pages"] >= sum(faults["by_age"].values()) > 0
    assert [group["name"] for group in pichay["groups"]] == ["under 25 calls", "25 to 99 calls", "subagents"]
    assert sum(group["calls"] for group in pichay["groups"]) == made["calls"] == 94
    assert made["calibration"]["simulated"] == pytest.approx(made["calibration"]["recorded"], rel=0.02)


def test_the_default_policy_saves_on_a_long_conversation_and_knowing_the_future_avoids_faults(tmp_path):
    made = figures("replay", save(generate(250, seed=3), tmp_path / "t.jsonl"), "--set", "fold=all", "--clairvoyant")
    assert made["bounds"]["floor"]["bill"] < made["bill"] < 0.95
    assert made["bounds"]["clairvoyant"]["fault_rate"] < made["fault_rate"]


def test_the_csv_has_the_rows_of_the_json(folder):
    arguments = ("replay", folder, "--policy", "lru", "--policy", "none")
    rows, expected = list(csv.DictReader(io.StringIO(ctxpager(*arguments, "--csv").stdout))), figures(*arguments)
    assert [(row["conversation"], row["policy"]) for row in rows[:2]] == [("long", "lru"), ("long", "none")]
    assert [float(row["dollars"]) for row in rows] == pytest.approx(
        [r["dollars"] for r in expected["conversations"]], abs=1e-6
    )


def test_the_report_fits_one_screen(folder):
    lines = ctxpager("replay", folder, "--policy", "pichay").stdout.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert re.fullmatch(r"Paging would have \w+ \$[\d.]+ of \$[\d.]+ \(.*%\), and faulted at .*% of calls\.", lines[1])
    assert "Simulated" in lines[-1]


def test_a_newcomer_sees_progress_and_nothing_is_written(tmp_path):
    for seed in range(3):
        save(generate(10, seed), tmp_path / ".claude" / "projects" / "-cafe" / f"{seed}.jsonl")

    def disk():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}

    before, (ours, terminal) = disk(), pty.openpty()
    done = subprocess.run(
        [*CTXPAGER, "replay"],
        env=environment(tmp_path, TERM="xterm"),
        stdout=subprocess.PIPE,
        stderr=terminal,
        text=True,
    )
    progress = os.read(ours, 1 << 16).decode(errors="replace")
    os.close(ours), os.close(terminal)
    assert (done.returncode, disk()) == (0, before)
    assert "3 conversations, 30 calls" in done.stdout and "Replaying" in progress


def test_since_and_project_choose_the_files(tmp_path):
    for seed, project in enumerate(("cafe", "cafe", "mill")):
        file = save(replace(generate(2 + seed, seed), project=project), tmp_path / f"{seed}.jsonl")
        os.utime(file, None if seed else (1e9, 1e9))
    chosen = [("--since", "7d"), ("--since", "2002-01-01", "--project", "cafe"), ("--project", "mill")]
    assert [figures("replay", tmp_path, *flags)["calls"] for flags in chosen] == [7, 3, 4]


def test_an_unknown_model_is_named_and_gets_no_dollars(one_call):
    result = ctxpager("replay", one_call("acme-1"))
    assert "unknown model acme-1" in result.stderr and "--prices" in result.stdout and "$" not in result.stdout
    assert figures("replay", one_call("acme-1"))["policies"][0]["dollars"] is None
    assert figures("replay", one_call("acme-1"), "--model", MODEL)["conversations"][0][
        "dollars_without"
    ] == pytest.approx(0.8)


@pytest.mark.parametrize("model", ["acme-1", MODEL])
@pytest.mark.parametrize("flag", ["--prices", "--home"])
def test_a_user_can_add_and_override_prices(tmp_path, one_call, model, flag):
    (tmp_path / "prices.toml").write_text("as_of = 2031-01-02\n" + PRICES.format(model))
    made = figures("replay", one_call(model), flag, tmp_path if flag == "--home" else tmp_path / "prices.toml")
    assert (made["conversations"][0]["dollars_without"], made["prices_as_of"]) == (pytest.approx(0.3), "2031-01-02")


DAMAGE = {
    "a BOM": lambda data: BOM_UTF8 + data,
    "CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "blank lines": lambda data: b"\n" + data.replace(b"\n", b"\n \n"),
    "gzip": gzip.compress,
}
DAMAGE_TO_LINES = {
    "a torn last line": lambda data: data + data[:40],
    "an unknown line": lambda data: data + b'{"type": "novelty"}\n',
    "repeated history": lambda data: data + data,
}


@pytest.mark.parametrize("command", ["replay", "audit"])
@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_a_damaged_file_gives_the_figures_of_a_clean_one(tmp_path, sample, command):
    clean = figures(command, sample, "--model", MODEL)
    for name, damage in (DAMAGE | DAMAGE_TO_LINES if sample.suffix == ".jsonl" else DAMAGE).items():
        (tmp_path / sample.name).write_bytes(damage(sample.read_bytes()))
        made = figures(command, tmp_path / sample.name, "--model", MODEL)
        assert made | {"warnings": {}} == clean | {"warnings": {}}, name
        assert name != "a torn last line" or made["warnings"]["broken lines skipped"] == 1


@pytest.mark.parametrize(
    ("key", "warning"), [("usage", "calls without usage: 70"), ("timestamp", "calls without a time: 70")]
)
def test_missing_usage_or_times_are_counted(tmp_path, key, warning):
    file = save(billed(70), tmp_path / "t.jsonl")
    file.write_text(file.read_text().replace(f'"{key}":', '"other":'))
    result = ctxpager("replay", file, "--json")
    assert warning in result.stderr and json.loads(result.stdout)["calls"] == 70


@pytest.mark.parametrize("command", ["replay", "audit"])
def test_a_file_that_is_no_trace_is_named_and_the_rest_go_on(tmp_path, one_call, command):
    (tmp_path / "notes.json").write_text("Buy milk.")
    result = ctxpager(command, tmp_path / "notes.json", one_call(MODEL), "--json")
    assert (result.exit_code, json.loads(result.stdout)["calls"]) == (0, 1)
    assert "notes.json is not a trace: it is not JSON" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "Claude Code has no transcripts"),
        ("gone.jsonl", "no file or folder gone.jsonl"),
        ("notes.txt", "notes.txt is not a trace"),
        ("idle.jsonl", "never called"),
        ("one.jsonl --model claude-opsu-5-6", f"Did you mean '{MODEL}'"),
        ("one.jsonl --policy pichai", "Did you mean 'pichay'"),
        ("one.jsonl --since soon", "is not a date"),
        ("one.jsonl --json --csv", "Choose one"),
        ("one.jsonl --jsonl --csv", "Choose one"),
        ("one.jsonl --json --rows calls", "Choose one"),
        ("one.jsonl --policy mask:keep", "Write it like mask:keep=5"),
        ("one.jsonl --policy mask:kepp=1", "Did you mean 'keep'"),
        ("one.jsonl --prices notes.txt", "The price list notes.txt is not valid TOML"),
        ("one.jsonl --html gone/page.html", "There is no folder"),
        ("one.jsonl --html .", "is no web page"),
        ("--html one.jsonl", "is no web page"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, monkeypatch, one_call, arguments, cause):
    monkeypatch.chdir(tmp_path)
    before = one_call(MODEL).read_bytes()
    Path("notes.txt").write_text("Buy milk.")
    Path("idle.jsonl").write_text('{"type": "summary"}\n')
    result = ctxpager("replay", *arguments.split())
    assert result.exit_code and not result.stdout and Path("one.jsonl").read_bytes() == before
    [line] = result.stderr.splitlines()
    assert cause in line


def test_names_from_a_trace_stay_text(tmp_path):
    recording = Recording("\x1b[31m[bold]").use("[red]\x1b]0;tool", "Many words. " * 9000).answer()
    file = save(replace(recording.trace, project="=1+1"), tmp_path / "@sum.jsonl")
    [row] = csv.DictReader(io.StringIO(ctxpager("replay", file, "--csv").stdout))
    assert (row["conversation"], row["project"], row["model"]) == ("'@sum", "'=1+1", " [31m[bold]")
    outputs = [ctxpager(*command.split(), file).output for command in ("replay", "replay --json", "audit")]
    assert "[red] ]0;tool" in outputs[-1] and "\x1b" not in "".join(outputs)
