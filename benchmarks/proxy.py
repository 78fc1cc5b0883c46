"""The delay that a proxy adds: none, bare mitmproxy, ctxpager and headroom, in one run. It needs Linux.

    python -m benchmarks.proxy [--dialect NAME] [--headroom PROGRAM]

A generated conversation is played from the point where it has a given size, each call to each contender in turn.
"""

import argparse
import math
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.proxy_dialects import BODIES
from benchmarks.proxy_rig import PATIENCE, Contender, Sink, commands, started
from pager.doctor.standin.reading import encode
from traces.generate import generate
from traces.trace import Trace

MB = 1_000_000
PAUSE = 0.08  # for the work that a contender leaves until after the response

type Row = tuple[str, dict[str, float]]


def bodies(trace: Trace, megabytes: float, count: int, dialect: str = "messages") -> list[bytes]:
    """Successive requests, from the first of this size."""
    history, size, made = [], len(encode(trace.calls[0].preamble.tools)), []
    for call in trace.calls:
        history += call.added
        size += len(encode(call.added))
        if size >= megabytes * MB:
            made.append(encode(BODIES[dialect](call.model, call.preamble, history)))
            if len(made) == count:
                return made
        history.append({"role": "assistant", "content": call.reply})
        size += len(encode(history[-1]))
    raise ValueError("The conversation is too short.")


def steady(contenders: dict[str, Contender], label: str, requests: list[bytes]) -> Iterator[Row]:
    for contender in contenders.values():
        contender.delay(requests[0], label)
        contender.reconnect()
    time.sleep(1)
    before = {name: contender.cpu_ms() for name, contender in contenders.items()}
    delays: dict[str, list[float]] = {name: [] for name in contenders}
    for body in requests[1:]:
        for name, contender in contenders.items():
            delays[name].append(contender.delay(body, label))
            time.sleep(PAUSE)
    direct = median(delays["direct"])
    yield f"{label}: median delay added, ms", {name: median(each) - direct for name, each in delays.items()}
    cpu = {name: (contender.cpu_ms() - before[name]) / len(requests[1:]) for name, contender in contenders.items()}
    yield f"{label}: CPU per call, ms", cpu


def chunks(contenders: dict[str, Contender], body: bytes) -> Iterator[Row]:
    rounds = [{name: each.chunk_delays(body, 0.25) for name, each in contenders.items()} for _ in range(10)]
    delays = {name: median([delay for each in rounds for delay in each[name]]) for name in contenders}
    yield "Streamed chunk: median delay added, ms", {name: delay - delays["direct"] for name, delay in delays.items()}


def cold(programs: dict[str, list[str]], sink: Sink, label: str, body: bytes, small: bytes) -> Iterator[Row]:
    """One request that a new process has seen nothing of, while it relays another conversation's stream."""
    delays, cpu, totals, peaks, stalls = {}, {}, {}, {}, {}
    for name, command in programs.items():
        with ThreadPoolExecutor(1) as pool, started(command, sink) as contender:
            stream = pool.submit(contender.chunk_delays, small, 2 * PATIENCE)
            sink.ticking.wait(PATIENCE)
            before = contender.cpu_ms()
            delays[name] = contender.delay(body, label)
            cpu[name] = contender.cpu_ms() - before
            time.sleep(1)
            sink.ticking.clear()
            contender.wait_until_idle()
            totals[name] = contender.cpu_ms() - before
            peaks[name] = contender.peak_mb()
            stalls[name] = max(stream.result()) if math.isfinite(delays[name]) else math.nan
    yield f"{label}, first seen: delay, ms", delays
    yield f"{label}, first seen: CPU, the stream's included, ms", cpu
    yield f"{label}, first seen: CPU until idle, the stream's included, ms", totals
    yield f"{label}, first seen: peak memory, MB", peaks
    yield f"{label}, first seen: longest stall of another stream, ms", stalls


def measure(programs: dict[str, list[str]], calls: int, largest: float, dialect: str) -> Iterator[Row]:
    sink, trace = Sink(dialect), generate(int(max(largest, 4) * 600) + calls)
    [small] = bodies(generate(1, seed=1), 0, 1, dialect)
    with ExitStack() as stack:
        contenders, starts = {}, {}
        for name, command in programs.items():
            start = time.perf_counter()
            contenders[name] = stack.enter_context(started(command, sink))
            starts[name] = (time.perf_counter() - start) * 1000
        yield "Start to first answer, ms", starts
        for megabytes in (0.4, 4):
            yield from steady(contenders, f"{megabytes} MB", bodies(trace, megabytes, calls + 1, dialect))
            yield f"{megabytes} MB: peak memory, MB", {name: each.peak_mb() for name, each in contenders.items()}
        yield from chunks(contenders, small)
    for megabytes in (4, largest) if largest else ():
        yield from cold(programs, sink, f"{megabytes:g} MB", *bodies(trace, megabytes, 1, dialect), small)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--headroom", type=Path, metavar="PROGRAM", help="from headroom-ai[proxy], in its own venv")
    parser.add_argument("--dialect", choices=list(BODIES), default="messages")
    parser.add_argument("--calls", type=int, default=40, help="at each size")
    parser.add_argument("--largest", type=float, default=40, metavar="MB", help="0 leaves out the first-seen requests")
    arguments = parser.parse_args()
    programs = commands(arguments.headroom)
    print(f"| | {' | '.join(programs)} | ctxpager ÷ mitmdump |\n|---|{'--:|' * (len(programs) + 1)}")
    for title, values in measure(programs, arguments.calls, arguments.largest, arguments.dialect):
        cells = (f"{value:.2f}" if value < 10 else f"{value:,.0f}" for value in values.values())
        print(f"| {title} | {' | '.join(cells)} | {values['ctxpager'] / values['mitmdump']:.1f} |", flush=True)


if __name__ == "__main__":
    main()
