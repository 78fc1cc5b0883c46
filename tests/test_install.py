"""Installed outside the checkout, with no extras and no lock file, the package has what its main commands need."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.network import ask
from tests.support.programs import Serving, missing, uv_path

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "tests" / "traces" / "samples" / "claude-code.jsonl"
BIN = "Scripts" if os.name == "nt" else "bin"

pytestmark = pytest.mark.timeout(600)  # the first run downloads every dependency


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "GIT_"))}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(uv, folder):
    run(uv, "build", "--wheel", "--out-dir", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


def git_url(uv, folder):
    if not (ROOT / ".git").exists():
        missing("a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_runs_the_demo_serves_and_writes_a_page(tmp_path, standin, source):
    uv = uv_path()
    venv = tmp_path / "venv"
    run(uv, "venv", "--python", sys.executable, venv, cwd=ROOT)
    run(uv, "pip", "install", "--python", venv, source(uv, tmp_path), cwd=ROOT)
    screen = run(venv / BIN / "ctxpager", "demo", cwd=tmp_path)
    assert all(section in screen for section in ("Context", "Out", "Fault", "Bill"))
    with Serving(tmp_path, standin.url, program=[venv / BIN / "ctxpager"]) as proxy:
        assert ask(proxy.connect())[0] == 200
    run(venv / BIN / "ctxpager", "replay", SAMPLE, "--home", tmp_path, "--html", "page.html", cwd=tmp_path)
    assert "Plotly" in (tmp_path / "page.html").read_text("utf-8")
