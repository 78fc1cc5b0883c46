"""A user's project is on PYTHONPATH, and has packages with our names."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.network import BODY
from tests.support.programs import CTXPAGER, execute

SAMPLES = sorted((Path(__file__).parent / "traces" / "samples").iterdir())
AGENT = f"""
import os, policies, urllib.request
print(policies.WHOSE, urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", {BODY!r}).status)
"""


@pytest.fixture
def project(tmp_path):
    for name in ("policies", "traces", "replay"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("WHOSE = 'theirs'")
    return tmp_path


def test_the_proxy_uses_our_packages_and_the_agent_its_own(project, standin):
    (project / "pager.py").write_text("raise SystemExit('the wrong pager')")
    run = ("run", "--base-url", "--home", "home", "--upstream", standin.url, "--", sys.executable, "-c", AGENT)
    done = execute(*CTXPAGER, *run, folder=project, PYTHONPATH=".")
    assert (done.returncode, done.stdout) == (0, "theirs 200\n"), done.stderr


@pytest.mark.parametrize("module", ["ctxpager", "pager.cli"])
def test_replay_and_its_workers_use_our_packages(project, module):
    replay = (sys.executable, "-m", module, "replay", *SAMPLES, "--json", "--home", "home")
    done = execute(*replay, folder=project, PYTHONPATH=project)
    assert done.returncode == 0, done.stderr
    assert len(json.loads(done.stdout)["conversations"]) >= len(SAMPLES)
