"""Replay's speed, its growth with the length of a trace, and its memory.

    python benchmarks/replay_speed.py [PATH...]

Without a path it uses generated transcripts. Times are CPU seconds unless it says otherwise.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from pager.core.models import Models
from pager.home.config import Config
from replay.contenders import Contender
from replay.executor import LocalPool
from replay.measures.conversation import Job
from replay.simulation.bounds import bounds
from replay.simulation.clairvoyant import Clairvoyant
from replay.simulation.play import Play
from replay.simulation.script import Setting, prepare
from traces.find import find
from traces.generate import generate
from traces.read import parse, read
from traces.write import transcript

CONFIG, MODELS = Config(), Models()
ROUNDS = 3
# Linux counts the memory of whoever starts a program as that program's own, so a small process goes between.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stderr=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss, file=sys.stderr)
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, LocalPool() as pool:
        paths = sys.argv[1:] or [generated(Path(scratch, "usual"), files=40, calls=200)]
        stages(find(paths))
        calls, seconds, cpu, peak = command(paths, scratch)
        print(
            f"The whole command, on {pool.workers} cores: {calls / seconds:,.0f} calls a second by the clock, ", end=""
        )
        print(f"{calls / cpu:,.0f} a CPU second, {cpu / seconds:.1f} cores busy, {peak:.0f} MB")
        for short in (100, 500):
            print(f"{10 * short:,} calls cost {growth(short):.1f} times as much as {short}")
        for files, length in ((200, 10), (2000, 10), (1, 10_000)):
            *_, peak = command([generated(Path(scratch, str(files)), files, length)], scratch)
            print(f"{files:,} files of {length:,} calls: {peak:.0f} MB in the largest process")


def stages(files: list[Path]) -> None:
    """The fastest round of each counts."""
    seconds, calls = Counter[str](), 0

    def timed(stage, work):
        times = []
        for _ in range(ROUNDS):
            start = time.process_time()
            result = work()
            times.append(time.process_time() - start)
        seconds[stage] += min(times)
        return result

    for path in files:
        for trace in timed("reading", lambda path=path: read(path)):
            calls += len(trace.calls)
            script = timed("preparing", lambda trace=trace: prepare(trace, MODELS, Setting()))
            timed("no paging and the floor", lambda script=script: bounds(script))
            timed("the policy", lambda script=script: Play(script, CONFIG.make_policy(), CONFIG.options()).run())
            timed("the clairvoyant bound", lambda script=script: Clairvoyant(script, CONFIG.options()).run())
    print(f"{calls:,} calls, on one core:")
    spent = 0.0
    for stage, own in seconds.items():
        spent += own
        print(f"  {stage:24} {calls / own:7,.0f} calls a second alone, {calls / spent:7,.0f} with all above")


def growth(short: int) -> float:
    """Of conversations that are never compacted, from their bytes to their measures. Long and short take turns."""
    job, seconds = Job([Contender.of(CONFIG)], MODELS, Setting()), Counter[int]()
    for turn in range(ROUNDS):
        for calls, seed in [(10 * short, turn), *[(short, 10 * turn + each) for each in range(10)]]:
            data = transcript(generate(calls, seed))
            start = time.process_time()
            job(*parse("generated", data))
            seconds[calls] += time.process_time() - start
    return 10 * seconds[10 * short] / seconds[short]


def generated(folder: Path, files: int, calls: int) -> Path:
    folder.mkdir()
    for seed in range(files):
        (folder / f"{seed}.jsonl").write_bytes(transcript(generate(calls, seed, compact_every=1000)))
    return folder


def command(paths: list, home: str) -> tuple[int, float, float, float]:
    """Its calls, its seconds by the clock and of CPU, and the megabytes of its largest process."""
    start = time.perf_counter()
    arguments = [sys.executable, "-m", "pager.cli", "replay", "--json", "--home", home, *paths]
    done = subprocess.run([sys.executable, "-c", METER, *arguments], capture_output=True, check=True)
    cpu, peak = map(float, done.stderr.split())
    megabytes = peak / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    return json.loads(done.stdout)["calls"], time.perf_counter() - start, cpu, megabytes


if __name__ == "__main__":
    main()
