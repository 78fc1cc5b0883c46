import io
import os
import re
import subprocess
import sys

import pytest
from rich.console import Console

from pager.core.cache import Usage
from pager.doctor.standin import StandIn
from replay.demo.model import Fault
from replay.demo.play import Run
from replay.demo.show import show


def test_the_demo_pages_serves_a_fault_and_touches_nothing_of_the_users(tmp_path):
    (tmp_path / "pager.py").write_text("raise SystemExit('the wrong pager')")
    with StandIn() as users_own:
        folders = dict.fromkeys(("HOME", "XDG_DATA_HOME", "CTXPAGER_HOME", "TMPDIR"), str(tmp_path))
        urls = dict.fromkeys(("ANTHROPIC_BASE_URL", "HTTP_PROXY", "https_proxy"), users_own.url)
        terminal = {"PYTHONIOENCODING": "ascii", "COLUMNS": "80", "FORCE_COLOR": "", "no_proxy": "", "NO_PROXY": ""}
        done = subprocess.run(
            [sys.executable, "-P", "-m", "pager.cli", "demo"],
            cwd=tmp_path,
            env=os.environ | folders | urls | terminal,
            capture_output=True,
            text=True,
        )
    assert (done.returncode, done.stderr) == (0, "")
    assert users_own.received == []
    assert [path.name for path in tmp_path.iterdir()] == ["pager.py"]

    screen = done.stdout
    without, paged = map(float, re.findall(r"\$([\d.]+)", screen))
    assert paged < without
    handle = re.search(r'"page": "(\w+)"', screen)[1]
    assert re.search(rf"^> .*\b{handle}\b", screen, re.MULTILINE)
    assert "simulated" in screen
    assert "no recall brought back" not in screen
    assert max(map(len, screen.splitlines())) <= 80


def shown(paged, encoding="utf-8", width=80):
    out = io.TextIOWrapper(io.BytesIO(), encoding)
    show(Console(file=out, width=width), "a-model", Run([100, 200], [Usage(read=300)], 1.0, [], 0), paged)
    out.seek(0)
    return out.read()


def test_a_loss_and_an_unserved_fault_are_shown_as_such():
    screen = shown(Run([100, 230], [Usage(read=330)], 1.25, [], 2))
    assert "Context 10% higher, bill 25% higher" in screen
    assert "no recall brought back: 2" in screen
    assert "Fault" not in screen


@pytest.mark.parametrize("encoding", ["utf-8", "ascii", "cp1252"])
@pytest.mark.parametrize("width", [40, 80])
def test_a_ledger_line_stays_text_on_any_terminal(encoding, width):
    line = "p1 Read [bold]a.py → " + "x" * 200
    fault = Fault(2, "a.py", [line], line, {"page": "p1"}, "1\tdef f():", served=True)
    screen = shown(Run([100, 120], [Usage(read=220)], 0.5, [fault], 0), encoding, width)
    assert "> p1 Read [bold]a.py" in screen
    assert max(map(len, screen.splitlines())) <= width
