"""`status`, `statusline` and `pages` on a store of 1,000 conversations and 200,000 pages.

python -m benchmarks.status [HOME]

The store is made in HOME unless one is there. The figures are medians, of wall time and of the command's own CPU time.
"""

import math
import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from pager.core.cache import Usage
from pager.core.events import Event
from pager.core.history import chain
from pager.dialects.known import DIALECTS
from pager.engine.pages.handles import handle_of
from pager.engine.plan.parts import Out
from pager.engine.plan.plan import NO_PLAN, RENDERING, Change
from pager.engine.plan.wording import WORDING
from pager.engine.state.records import Conversation, Head, Record
from pager.store import page_index
from pager.store.backlog import Backlog
from pager.store.opening import open_storage
from tests.support.stores import DIALECT, name, noise

CONVERSATIONS, PAGES, DAY = 1000, 200, 24 * 3600
CTXPAGER = str(Path(sys.executable).with_name("ctxpager"))


def conversation(number, now):
    """One request for each page, over three days of the last ninety. All but ten pages end up out."""
    backlog, history, out, started = Backlog(), [], {}, now - (number % 87 + 3) * DAY
    chain(history, DIALECT.message("user", [DIALECT.text(f"Task {number}.")]))
    for index in range(1, PAGES + 1):
        call = DIALECT.tool_call(f"{number}_{index}", "Read", {"file_path": f"/src/file_{index}.py"})
        result = DIALECT.result(call.call_id, [DIALECT.text(noise(call.call_id, 1000))])
        chain(history, DIALECT.message("assistant", [call]))
        chain(history, DIALECT.message("user", [result]))
        if index <= PAGES - 10:
            out[index, call.call_id] = Out(handle_of(call.call_id), f"Read file_{index}.py", PAGES, 1)
    plan = NO_PLAN.then(Change(rendering=RENDERING, wording=WORDING, out=out))
    backlog.add(Record([history[-1].head], Head(name(number), plan.id, plan.id), plan, history, b""))
    backlog.add(Conversation(name(number), started, now, project=f"/src/project-{number % 40}"))
    figures = {"usage": Usage(5, 30_000, 700, 0, 90), "cost": 0.02, "cost_without": 0.03, "context_without": 60_000}
    for index in range(1, PAGES + 1):
        place = {"call": index + 1, "head": history[2 * index].head.hex(), "plan": plan.id.hex() * (index == PAGES)}
        when = started + 3 * DAY * index / PAGES
        backlog.add(Event(when, "/v1/messages", 200, main=True, conversation=name(number), **place, **figures))
    return backlog


def fill(home):
    """With the page index, as a proxy would leave it."""
    with closing(open_storage(home)) as storage:
        for number in range(CONVERSATIONS):
            backlog = conversation(number, time.time())
            storage.write(lambda transaction: backlog.write(transaction, time.time()))  # noqa: B023 (called at once)
            page_index.catch_up(storage, DIALECTS, name(number), patience=0, until=math.inf)


def command(label, *arguments, runs=7, expected=0):
    """The memory is an upper bound: a child's peak starts from its parent's."""
    measured = []
    for _ in range(runs):
        started = time.perf_counter()
        process = subprocess.Popen(
            arguments, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        assert os.waitstatus_to_exitcode(status) == expected
        measured.append((time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    wall, cpu, memory = map(median, zip(*measured, strict=True))
    print(f"{label:<48}{wall:8.3f} s {cpu:8.3f} s of CPU {memory:6.0f} MB", flush=True)


def main(home):
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every run would compile the source
    if not (home / "store").exists():
        subprocess.run([sys.executable, "-m", "benchmarks.status", home, "fill"], check=True)
    print(f"load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    command("python, doing nothing", sys.executable, "-c", "")
    for arguments in (["statusline"], ["status"], ["pages", "list"]):
        command(" ".join(arguments), CTXPAGER, *arguments, "--home", home)
    oldest = "toolu_86_1"
    command("pages show, in an old conversation", CTXPAGER, "pages", "show", oldest, "--home", home, runs=1)
    for what, text, expected in [
        ("in one page", noise(oldest, 1000)[500:520], 0),
        ("in none", "connection refused", 1),
        ("in every page", "/src/file_", 0),
        ("in one page of each conversation", "file_17.py", 0),
        ("of five letters, in none", "kumpf", 1),
    ]:
        command(f"pages search, {what}", CTXPAGER, "pages", "search", text, "--home", home, runs=3, expected=expected)


if __name__ == "__main__":
    if sys.argv[2:] == ["fill"]:
        fill(Path(sys.argv[1]))
    else:
        with TemporaryDirectory() as scratch:
            main(Path(sys.argv[1] if sys.argv[1:] else scratch))
