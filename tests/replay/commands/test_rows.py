"""The rows of calls, faults and projects, held against the totals of the JSON."""

import csv
import io
import json
from dataclasses import replace

import pytest

from pager.engine.pages.handles import handle_of
from tests.support.recordings import PROSE, Recording, billed, ctxpager, figures, save

LINE = "-total = price * quantity"
MASK = "--policy", "mask:keep=1"


def lines(*arguments):
    return [json.loads(line) for line in ctxpager("replay", *arguments, "--jsonl").stdout.splitlines()]


def faulting(output=PROSE):
    """Its fifth call edits what its first has read."""
    recording = Recording().use("Read", f"{LINE}\n{output}", file_path="/cafe/till.py")
    for number in range(3):
        recording.use("Bash", command=f"true {number}")
    return recording.use("Edit", file_path="/cafe/till.py", old_string=LINE, new_string="").answer().trace


def test_a_faults_row_says_what_was_needed_from_which_page_and_how_old(tmp_path):
    file = save(faulting(), tmp_path / "t.jsonl")
    assert lines(file, *MASK, "--rows", "faults") == [
        {
            "conversation": "t",
            "project": "project",
            "policy": "mask:keep=1",
            "call": 5,
            "needed": LINE,
            "needs": 1,
            "page": handle_of("toolu_0"),
            "tool": "Read",
            "target": "/cafe/till.py",
            "tokens": pytest.approx(len(PROSE) / 3, rel=0.02),
            "age": 4,
        }
    ]
    [row] = csv.DictReader(io.StringIO(ctxpager("replay", file, *MASK, "--rows", "faults").stdout))
    assert row["needed"] == f"'{LINE}"
    calls = lines(file, *MASK, "--rows", "calls")
    assert [(row["call"], row["round_trips"]) for row in calls if row["faults"]] == [(5, 1)]


def test_without_faults_the_csv_still_has_its_columns(tmp_path):
    printed = ctxpager("replay", save(faulting(), tmp_path / "t.jsonl"), "--policy", "none", "--rows", "faults").stdout
    assert printed == "conversation,project,policy,call,needed,needs,page,tool,target,tokens,age\n"


def test_the_rows_of_the_calls_add_up_to_the_json_and_leave_out_what_an_earlier_file_has(tmp_path):
    trace = billed(70, compact_every=25)
    save(replace(trace, calls=trace.calls[:10]), tmp_path / "first.jsonl")
    save(trace, tmp_path / "resumed.jsonl")
    made, rows = figures("replay", tmp_path, *MASK), lines(tmp_path, *MASK, "--rows", "calls")
    [mask], unpaged = made["policies"], made["bounds"]["unpaged"]

    def total(column):
        return sum(row[column] for row in rows)

    assert [row["call"] for row in rows] == list(range(1, 71))
    assert total("dollars") == pytest.approx(mask["dollars"]["total"])
    assert total("dollars_without") == pytest.approx(unpaged["dollars"]["total"])
    assert total("tokens") / total("tokens_without") == pytest.approx(made["context"])
    assert total("faults") == mask["faults"]["pages"] > 0 and total("evictions") == mask["faults"]["evictions"]
    assert total("faults") / total("pages_out") == pytest.approx(mask["faults"]["per_page_call"])
    [prices] = made["parameters"]["prices"].values()
    prices["uncached"] = prices.pop("input")
    assert sum(total(part) * price / 1e6 for part, price in prices.items()) == pytest.approx(total("dollars"), rel=1e-3)


def test_intervals_by_project_draw_whole_projects(tmp_path):
    for project in range(5):
        for copy in range(5):  # alike within a project, so that drawing conversations would claim too much
            trace = replace(faulting(PROSE * (1 + 3 * project)), project=f"project {project}")
            trace.calls = [replace(call, id=f"{call.id} {project} {copy}") for call in trace.calls]
            save(trace, tmp_path / f"{project}-{copy}.jsonl")
    [mask] = figures("replay", tmp_path, *MASK)["policies"]
    (low, high), (lower, higher) = mask["intervals"]["bill"], mask["intervals_by_project"]["bill"]
    assert lower < low < mask["bill"] < high < higher
    alone = figures("replay", tmp_path, *MASK, "--project", "project 3")["policies"][0]
    [row] = [row for row in lines(tmp_path, *MASK, "--rows", "projects") if row["project"] == "project 3"]
    assert (row["conversations"], row["bill"]) == (5, alone["bill"])
    assert [row["bill_low"], row["bill_high"]] == alone["intervals"]["bill"]
    assert alone["intervals_by_project"]["bill"] is None
