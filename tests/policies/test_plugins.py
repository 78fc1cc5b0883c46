"""The policy that the manual shows, installed as a package of its own."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.programs import uv_path
from traces.generate import generate
from traces.write import transcript

MANUAL = Path(__file__).parents[2] / "docs" / "policies.md"


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    folder, site = tmp_path_factory.mktemp("plugin"), tmp_path_factory.mktemp("site")
    for name, code in re.findall(r"(?s)```\w+\n# (\S+)\n(.*?)```", MANUAL.read_text("utf-8")):
        (folder / name).write_text(code)
    install = [
        uv_path(),
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--python",
        sys.executable,
        "--target",
        site,
    ]
    subprocess.run([*install, folder], check=True)
    (folder / "trace.jsonl").write_bytes(transcript(generate(80)))

    def replay(*flags):
        command = [
            sys.executable,
            "-m",
            "pager.cli",
            "replay",
            folder / "trace.jsonl",
            "--home",
            folder,
            "--json",
            *flags,
        ]
        return subprocess.run(command, env=os.environ | {"PYTHONPATH": str(site)}, capture_output=True, text=True)

    return replay


def test_it_is_found_by_name_and_gets_its_parameters(replay):
    runs = [replay("--policy", "turns", "--set", f"turns={turns}") for turns in (1, 1000)]
    assert [run.returncode for run in runs] == [0, 0], runs[0].stderr
    eager, never = (json.loads(run.stdout) for run in runs)
    assert eager["context"] < 0.9 < never["context"]


def test_a_misspelling_of_its_name_is_recognised(replay):
    assert "Did you mean 'turns'?" in replay("--policy", "turn").stderr
