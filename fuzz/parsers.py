"""Coverage-guided fuzzing of one parser, from the project's root:

    scripts/uv run --with atheris python -m fuzz.parsers TARGET [SECONDS]

The targets are in targets.py. It stops at the first finding, and says where it has saved the input.
"""

import json
import random
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["pager", "traces"]):
    from fuzz.targets import TARGETS

ODD = [None, True, -1, 0, 1.5, 10**30, "", " ", "\ud83d", "a..b", "x" * 300, [], {}, [[]], [{}], [None], {"type": []}]


def mutate(data, size, seed):
    """Changed bytes are seldom JSON, so most changes are made to the values of one line, or of the whole."""
    dice, lines = random.Random(seed), data.split(b"\n")
    index = dice.randrange(len(lines))
    start, brace, rest = lines[index].partition(b"{")
    if dice.random() < 0.8:
        for before, text, after in (([], data, []), (lines[:index], brace + rest, lines[index + 1 :])):
            try:
                changed = json.dumps(_changed(json.loads(text), dice)).encode()
            except (ValueError, RecursionError):
                continue
            return b"\n".join([*before, changed if text is data else start + changed, *after])[:size]
    return atheris.Mutate(data, size)


def _changed(value, dice):
    root = [value]
    places = list(_places(root))
    (holder, key), (other, other_key) = dice.choice(places), dice.choice(places)
    new = json.loads(json.dumps(dice.choice([other[other_key], dice.choice(ODD)])))
    match dice.randrange(4):
        case 0 if holder is not root:
            del holder[key]
        case 1 if isinstance(holder, list):
            holder.insert(key, new)
        case 1:
            holder[str(other_key)] = new
        case _:
            holder[key] = new
    return root[0]


def _places(holder):
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        yield holder, key
        if isinstance(value, dict | list):
            yield from _places(value)


if __name__ == "__main__":
    name, seconds = sys.argv[1], sys.argv[2] if sys.argv[2:] else 600
    target, samples = TARGETS[name]
    corpus = Path(tempfile.mkdtemp(prefix=f"ctxpager-fuzz-{name}-"))
    for number, sample in enumerate(samples):
        (corpus / str(number)).write_bytes(sample)
    options = [f"-max_total_time={seconds}", "-timeout=20", "-max_len=20000", f"-artifact_prefix={corpus}/"]
    atheris.Setup([sys.argv[0], str(corpus), *options], target, custom_mutator=mutate)
    atheris.Fuzz()
