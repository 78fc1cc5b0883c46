"""`import ctxpager`, as a script or a notebook does."""

import dataclasses
import json
import os
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest

import ctxpager
from policies.mask import SlidingMask
from tests.support import recordings
from tests.support.programs import execute
from tests.support.recordings import figures, save
from traces.generate import generate

EXAMPLE = Path(__file__).parents[2] / "examples" / "study.py"


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return save(generate(30), tmp_path_factory.mktemp("traces") / "one.jsonl")


def test_the_function_gives_what_the_command_prints(file):
    result = ctxpager.replay(str(file), policy=["mask:keep=2", "frugal"], settings={"fold": "all"}, lifetime="5m")
    flags = "--policy", "mask:keep=2", "--policy", "frugal", "--set", "fold=all", "--lifetime", "5m"
    printed = figures("replay", file, *flags)
    assert json.loads(result.to_json()) == printed
    assert (result.bill, result.policies[1].faults.per_call) == (printed["bill"], printed["policies"][1]["fault_rate"])
    for kind in ("call", "fault", "project"):
        lines = recordings.ctxpager("replay", file, *flags, "--rows", f"{kind}s", "--jsonl").stdout.splitlines()
        assert lines and list(map(dataclasses.asdict, getattr(result, f"{kind}_rows"))) == list(map(json.loads, lines))
    assert len(repr(result)) < 200


def test_a_policy_that_no_other_process_could_import_is_played_like_an_installed_one(file, tmp_path, monkeypatch):
    @dataclasses.dataclass(frozen=True)
    class Mine(SlidingMask):
        note: object = lambda: None

    monkeypatch.setattr("replay.executor._cores", lambda: 2)
    files = [file, save(generate(5, seed=1), tmp_path / "two.jsonl")]
    mine, installed = ctxpager.replay(files, policy=[Mine(keep=2), "mask:keep=2"]).policies
    assert (mine.name, mine.settings["policy"], mine.settings["parameters.keep"]) == ("Mine:keep=2", "Mine", 2)
    assert mine.bill == installed.bill != 1


class Broken:
    def decide(self, moment):
        raise KeyError("mine")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"paths": []}, "`paths` is empty"),
        ({"paths": "gone"}, "no file or folder gone"),
        ({"policy": SlidingMask}, "Give an instance"),
        ({"policy": len}, "`decide` method"),
        ({"policy": Broken()}, "Broken raised KeyError"),
        ({"policy": "lur"}, "Did you mean 'lru'"),
        ({"settings": {"kepp": 1}}, "Did you mean 'keep'"),
        ({"lifetime": "2h"}, "no lifetime '2h'"),
        ({"needs": "all"}, "no reading of needs 'all'"),
        ({"client": "tui"}, "no client 'tui'"),
        ({"auto_mode": "no"}, "Give True, False"),
        ({"since": "May"}, "not a date"),
        ({"policy": ["mask", "lru"], "settings": {"keep": 3}}, "For the policy lru: .* one policy only"),
        ({"policy": ["mask", "lur"]}, "^There is no policy 'lur'"),
    ],
)
def test_a_mistake_raises_an_error_that_names_it(file, arguments, cause):
    with pytest.raises(ctxpager.UserError, match=cause):
        ctxpager.replay(**{"paths": file, **arguments})


@pytest.mark.parametrize(
    "since", ["7d", date.today() - timedelta(7), datetime.now(UTC) - timedelta(7)], ids=["age", "date", "time"]
)
def test_since_is_an_age_a_date_or_a_time(tmp_path, since):
    os.utime(save(generate(5), tmp_path / "old.jsonl"), (0, 0))
    save(generate(3, seed=1), tmp_path / "new.jsonl")
    assert ctxpager.replay(tmp_path, since=since).calls == 3


def test_a_file_that_is_no_trace_gets_a_warning(file, tmp_path):
    (tmp_path / "notes.json").write_text("Buy milk.")
    with pytest.warns(UserWarning, match="notes.json is not a trace"):
        assert ctxpager.replay([tmp_path / "notes.json", file]).calls == 30


@pytest.fixture
def project(tmp_path):
    """A user's, with packages of our names."""
    for name in ("pager", "policies", "traces", "replay"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").touch()
    return tmp_path


def test_the_example_runs_in_a_project_with_our_names(file, project):
    (project / "study.py").write_text(EXAMPLE.read_text())
    done = execute(sys.executable, "study.py", file, folder=project)
    assert done.returncode == 0, done.stderr
    balanced = ctxpager.replay(file, lifetime="5m")
    assert f"balanced             bill {balanced.bill:.2f}" in done.stdout and "LargeAndOld:idle=3" in done.stdout


def test_a_namesake_that_was_imported_first_is_named(project):
    done = execute(sys.executable, "-c", "import traces, ctxpager; ctxpager.replay", folder=project)
    assert "ctxpager needs its own package 'traces'" in done.stderr


def test_importing_it_imports_nothing_else(project):
    script = "import sys; before = set(sys.modules); import ctxpager; print(*sorted(set(sys.modules) - before))"
    imported = execute(sys.executable, "-c", script, folder=project).stdout.split()
    assert [name for name in imported if not name.startswith(("importlib", "warnings"))] == ["ctxpager", "pager"]
