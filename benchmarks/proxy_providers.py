"""The delay that ctxpager adds through each provider, beside that for the plain Messages API. It needs Linux.

    python -m benchmarks.proxy_providers [--calls N]

The conversation of benchmarks/proxy.py goes through one proxy for each envelope, call by call in a shuffled order.
Two of them are plain, so that their ratio shows the noise.
"""

import argparse
import random
import time
from collections.abc import Iterator
from contextlib import ExitStack
from statistics import quantiles

from benchmarks.proxy import PAUSE, Row, bodies, chunks
from benchmarks.proxy_dialects import PATHS
from benchmarks.proxy_rig import Contender, Sink, commands, started
from pager.dialects import rawjson
from traces.generate import generate

MODEL = "claude-opus-5-6"
AWS = {"AWS_ACCESS_KEY_ID": "NOTAKEY", "AWS_SECRET_ACCESS_KEY": "not-a-key", "AWS_EC2_METADATA_DISABLED": "true"}
KEY, BEARER = {"x-api-key": "not-a-key"}, {"authorization": "Bearer not-a-token"}
BEDROCK = f"/model/global.anthropic.{MODEL}/invoke-with-response-stream"


def signed_for(service: str) -> dict[str, str]:
    """The sink checks no signature, and the proxy only replaces it."""
    scope = f"NOTAKEY/20260101/us-east-1/{service}/aws4_request"
    return {"authorization": f"AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature=0"}


ENVELOPES = {
    "plain": (PATHS["messages"], KEY),
    "plain again": (PATHS["messages"], KEY),
    "Bedrock, signed": (BEDROCK, signed_for("bedrock")),
    "Bedrock, bearer": (BEDROCK, BEARER),
    "Mantle, signed": (f"/provider/mantle{PATHS['messages']}", signed_for("bedrock-mantle")),
    "Vertex": (f"/v1/projects/p/locations/global/publishers/anthropic/models/{MODEL}:streamRawPredict", BEARER),
    "Foundry": (f"/provider/foundry{PATHS['messages']}", KEY),
}


def enveloped(body: bytes, path: str) -> bytes:
    members = rawjson.members(body) | {"model": rawjson.dump(MODEL)}
    if MODEL in path:
        del members["model"]
    if path == BEDROCK:  # as Claude Code does. Without it no tool is deferred, and the views would differ
        members["anthropic_beta"] = b'["tool-search-tool-2025-10-19"]'
    return rawjson.record(members)


def steady(contenders: dict[str, Contender], label: str, requests: list[bytes]) -> Iterator[Row]:
    delays: dict[str, list[float]] = {name: [] for name in contenders}
    before: dict[str, float] = {}
    for number, body in enumerate(requests):
        for name in random.sample(list(contenders), len(contenders)):
            contender = contenders[name]
            delays[name].append(contender.delay(enveloped(body, contender.path), label))
            time.sleep(PAUSE)
        if number == 0:  # which is seen whole, and makes a proxy look its credentials up
            time.sleep(1)
            before = {name: contender.cpu_ms() for name, contender in contenders.items()}
    # The quickest calls are those for which no other program had the CPU.
    for title, quartile in (("median", 1), ("lowest quartile", 0)):
        typical = {name: quantiles(each[1:])[quartile] for name, each in delays.items()}
        yield f"{label}: delay added, {title}", {name: delay - typical["direct"] for name, delay in typical.items()}
    cpu = {name: (contender.cpu_ms() - before[name]) / len(requests[1:]) for name, contender in contenders.items()}
    yield f"{label}: CPU per call", cpu


def measure(calls: int) -> Iterator[Row]:
    sink, trace = Sink(), generate(2400 + calls)
    with ExitStack() as stack:
        contenders = {"direct": stack.enter_context(started([], sink))}
        for name, (path, login) in ENVELOPES.items():
            contender = contenders[name] = stack.enter_context(started(commands(None)["ctxpager"], sink, AWS))
            contender.path, contender.login = path, login
        for megabytes in (0.4, 4):
            yield from steady(contenders, f"{megabytes} MB", bodies(trace, megabytes, calls + 1))
        yield from chunks(contenders, *bodies(generate(1, seed=1), 0, 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--calls", type=int, default=60, help="at each size")
    calls = parser.parse_args().calls
    print(f"| Milliseconds (÷ plain) | {' | '.join(ENVELOPES)} |\n|---|{'--:|' * len(ENVELOPES)}")
    for title, values in measure(calls):
        cells = (f"{values[name]:.2f} ({values[name] / values['plain']:.2f})" for name in ENVELOPES)
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
