"""The real `ctxpager serve`, in a home of its own."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.real_model.dialects import Json
from benchmarks.real_model.processes import serving

CTXPAGER = [sys.executable, "-m", "ctxpager"]
# No collection pays in so short a conversation. With these the policy collects all the same, when a turn starts.
# What then stands in for a page is still the preset's choice.
EAGER = ("least_gain=1", "patience=0", "need=0", "habit=0", "horizon=1000")


@contextmanager
def paging(upstream: str, preset: str, home: Path) -> Iterator[str]:
    """Runs the proxy before `upstream`, and gives its URL."""
    command = [*CTXPAGER, "serve", "--upstream", upstream, "--home", str(home), "--preset", preset]
    for setting in EAGER:
        command += ["--set", setting]
    with serving(command, "/healthz") as url:
        yield url


def status(home: Path) -> Json:
    """The figures of `ctxpager status` for all that a proxy has done."""
    printed = subprocess.run([*CTXPAGER, "status", "--json", "--home", str(home)], capture_output=True, check=True)
    figures: Json = json.loads(printed.stdout)["total"]
    return figures
