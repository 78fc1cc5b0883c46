"""Made-up Claude Code conversations of any length, for tests, benchmarks and the demo.

Sizes, turn lengths and pauses are log-normal, with about the median and 90th percentile of long public transcripts.
"""

from base64 import b64encode
from itertools import islice
from random import Random
from uuid import UUID

from pager.core.cache import ONE_HOUR
from pager.core.plain import Json
from traces.fields import text
from traces.invented.agent import Action, Agent
from traces.invented.code import ROOT
from traces.invented.prose import preamble, remarks, skewed
from traces.trace import Call, Trace

_START = 1_790_000_000
_REMINDER = "The list of tasks has not changed for a while. Bring it up to date if that would help."


def generate(
    calls: int,
    seed: int = 0,
    *,
    model: str = "claude-opus-5-6",
    ttl: int = ONE_HOUR,
    compact_every: int | None = None,
    system_messages: bool = True,
) -> Trace:
    """A conversation that depends on the arguments alone, and of which any shorter one is the beginning.

    It records no usage. With `compact_every`, the client compacts at the first turn that starts after so many calls.
    """
    random = Random(seed)
    session = str(UUID(int=random.getrandbits(128), version=4))
    agent, shared = Agent(random), preamble()
    made: list[Call] = []
    time, keep, last_compaction = float(_START), 0, 0
    while len(made) < calls:
        content = []
        if compacted := compact_every is not None and len(made) - last_compaction >= compact_every:
            agent.forget()
            keep, last_compaction = 0, len(made)
            content.append(text(f"A summary of the conversation so far:\n{remarks(random, 9000)}"))
        prompt, steps = agent.turn()
        content.append(text(prompt))
        time += _pause(random)
        for actions in [*islice(steps, skewed(random, 5, 21)), []]:
            added: list[Json] = [{"role": "user", "content": content}]
            if random.random() < 0.03 and system_messages:
                added.append({"role": "system", "content": [text(_REMINDER)]})
            reply, content = _exchange(random, actions)
            made.append(Call(time, model, keep, added, reply, None, shared, compacted, _id(random, "msg"), ttl))
            keep, compacted = keep + len(added) + 1, False
            time += skewed(random, 8, 30)
    return Trace(f"generated-{seed}", "generated", made[:calls], ROOT.rpartition("/")[2], session)


def _exchange(random: Random, actions: list[Action]) -> tuple[list[Json], list[Json]]:
    """A reply and the results that answer it. Without actions, it is a turn's final answer."""
    reply: list[Json] = []
    results: list[Json] = []
    if random.random() < 0.5:
        thinking = remarks(random, skewed(random, 160, 1000))
        signature = b64encode(random.randbytes(200 + len(thinking))).decode()
        reply.append({"type": "thinking", "thinking": thinking, "signature": signature})
    if not actions:
        reply.append(text(remarks(random, skewed(random, 600, 1800))))
    elif random.random() < 0.45:
        reply.append(text(remarks(random, skewed(random, 100, 300))))
    for action in actions:
        use = _id(random, "toolu")
        reply.append({"type": "tool_use", "id": use, "name": action.tool, "input": action.input})
        result: Json = {"type": "tool_result", "tool_use_id": use, "content": action.output}
        results.append(result | {"is_error": True} if action.failed else result)
    return reply, results


def _pause(random: Random) -> int:
    """Seconds until the next prompt. Now and then the user is away for longer than any cache lives."""
    return random.randint(ONE_HOUR, 12 * ONE_HOUR) if random.random() < 0.025 else skewed(random, 100, 550)


def _id(random: Random, kind: str) -> str:
    return f"{kind}_{random.getrandbits(96):024x}"
