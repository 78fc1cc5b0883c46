import csv
import io
import json
import re

import pytest

from tests.support.browser import chromium
from tests.support.recordings import PROSE, Recording, ctxpager, figures, save
from traces.generate import generate


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return save(generate(50, model="claude-opus-4-6"), tmp_path_factory.mktemp("traces") / "one.jsonl")


def test_each_point_of_a_sweep_is_the_replay_with_that_value(file):
    made = figures("replay", file, "--sweep", "keep=1,12")
    alone = [figures("replay", file, "--set", f"keep={keep}")["bill"] for keep in (1, 12)]
    assert [(point["value"], point["bill"]) for point in made["sweep"]] == [(1, alone[0]), (12, alone[1])]
    assert alone[0] != alone[1] and [each["name"] for each in made["policies"]] == ["keep=1", "keep=12"]


@pytest.mark.parametrize(
    ("sweep", "values"),
    [
        ("preset=cautious, frugal", ["cautious", "frugal"]),
        ("max-context=0,30_000,", ["0", "30000"]),
        ('pins.tools=[],["Read","Bash"]', ["[]", "['Read', 'Bash']"]),
    ],
)
def test_any_key_can_be_swept_and_the_csv_has_a_row_for_each_value(file, sweep, values):
    rows = list(csv.DictReader(io.StringIO(ctxpager("replay", file, "--sweep", sweep, "--csv").stdout)))
    assert [row["value"] for row in rows] == values and rows[0]["context"] != rows[1]["context"]


def test_a_sweep_is_plotted_in_the_terminal_and_in_a_browser(file, tmp_path):
    page = tmp_path / "sweep.html"
    lines = ctxpager("replay", file, "--sweep", "policy=none,balanced", "--html", page).stdout.splitlines()
    assert ["#" in line for line in lines if line.startswith(("none", "balanced"))] == [False, False, False, True]
    with chromium() as browser:
        tab = browser.new_page()
        tab.goto(page.as_uri())
        tab.wait_for_function("document.querySelectorAll('.scatterlayer .point').length == 6")
        assert tab.locator("tbody td:first-child").all_inner_texts() == ["none", "balanced"]


def test_several_sweeps_make_a_grid(file, tmp_path):
    grid = "--sweep", "keep=1,12", "--sweep", "policy=mask,balanced"
    made, page = figures("replay", file, *grid), tmp_path / "grid.html"
    cells = [[1, "mask"], [1, "balanced"], [12, "mask"], [12, "balanced"]]
    assert [point["value"] for point in made["sweep"]] == cells
    assert made["sweep"][2]["bill"] == figures("replay", file, "--policy", "mask", "--set", "keep=12")["bill"]
    assert len({point["bill"] for point in made["sweep"]}) == 4
    rows = csv.DictReader(io.StringIO(ctxpager("replay", file, *grid, "--csv", "--html", page).stdout))
    assert [[int(row["parameters.keep"]), row["policy"]] for row in rows] == cells
    drawn, *_ = json.loads(re.search(r"const figures = (.*);", page.read_text())[1])
    bills = [point["bill"] for point in made["sweep"]]
    assert [(line["name"], line["x"], line["y"]) for line in drawn["data"]] == [
        ("policy=mask", ["1", "12"], bills[0::2]),
        ("policy=balanced", ["1", "12"], bills[1::2]),
    ]


def test_the_study_counts_as_the_paper_does(tmp_path):
    recording = Recording().use("Read", PROSE, file_path="/a.py")
    for number in range(8):
        recording.use("Bash", "", command=f"true {number}")
    file = save(recording.use("Read", PROSE, file_path="/a.py").answer().trace, tmp_path / "one.jsonl")
    made = figures("replay", file, "--study", "pichay")
    ours, paper = ({each["key"]: each[side] for each in made["study"]} for side in ("ours", "paper"))
    assert made["bill"] == ours["bill"] == figures("replay", file, "--policy", "pichay")["bill"]
    assert ours["rereads_per_eviction"] == 1 and 0 < ours["rereads_per_page_call"] <= 1 / 4
    assert ours["amplification"] == pytest.approx((10 + 1) / 2, rel=0.01)
    assert ours["best_context_saved"] > ours["context_saved"] > 0
    assert 0 < ours["cache_hit_rate"] < ours["cache_hit_rate_without"] < 1 and paper["bill"] is None
    assert "0.0254%" in ctxpager("replay", file, "--study", "pichay").stdout


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--sweep", "kepp=1,2"], "Did you mean 'keep'"),
        (["--sweep", "keep=1,many"], "'many'"),
        (["--sweep", "keep"], "needs a name and values"),
        (["--sweep", ""], "needs a name and values"),
        (["--sweep", "keep=1", "--policy", "lru", "--policy", "mask"], "Give --policy once"),
        (["--sweep", "keep=1", "--study", "pichay"], "Choose one"),
        (["--sweep", "keep=1", "--sweep", "parameters.keep=2"], "swept twice"),
        (["--study", "pichay", "--rows", "calls"], "without --rows"),
        (["--study", "pichai"], "'pichay'"),
        (["--study", "pichay", "--policy", "lru"], "Leave out --policy"),
    ],
)
def test_bad_input_gets_one_line(file, options, cause):
    result = ctxpager("replay", file, *options)
    assert result.exit_code and cause in result.stderr and result.stderr.count("\n") == 1
