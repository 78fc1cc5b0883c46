"""Experiments on the prompt cache. Each writes entries of its own, and sees by the usage what a later request finds."""

import secrets
from collections.abc import Sequence

from pager.core.cache import FIVE_MINUTES, LOOKBACK
from pager.core.plain import Json
from pager.doctor.experiments.bench import LARGEST_MINIMUM, Bench, Untested, least_cached, marked, prompt, text

WAIT = FIVE_MINUTES + 90  # seconds. Entries have been seen to outlive their five minutes by a little
FURTHEST = 64  # steps; a longer lookback is given as this
TRIES = 2  # of an experiment whose result is not as expected: a sound cache misses now and then too


def reads_repeated(bench: Bench) -> bool:
    """Whether the upstream caches at all."""
    if finds(bench, "5m", "5m"):
        return True
    is_small = least_cached(bench.model) < LARGEST_MINIMUM
    if is_small and _is_read_again(bench, prompt([bench.filler("5m", LARGEST_MINIMUM)])):
        raise Untested("only a prompt of more than the model's `cache_minimum` was read (correct it in prices.toml)")
    return False


def takes_hour(bench: Bench) -> bool:
    """Whether a marker for an hour is accepted."""
    return bench.attempt(prompt([text("Say OK.", "1h")])) is not None


def bills_lifetimes(bench: Bench) -> bool:
    """Whether each write is billed for the lifetime that was asked."""
    long, short = [bench.ask(prompt([bench.filler(lifetime)])) for lifetime in ("1h", "5m")]
    if not all(answer.usage.written and answer.tells_lifetimes for answer in (long, short)):
        raise Untested("the upstream does not report the lifetime of its writes")
    return not long.usage.write_5m and not short.usage.write_1h


def finds(bench: Bench, marker: str, entry: str) -> bool:
    """Whether a marker of one lifetime finds an entry that was written with the other."""
    block = bench.filler()
    written = bench.ask(prompt([marked(block, entry)]))
    return bench.ask(prompt([marked(block, marker)])).has_read(written)


def mixes_lifetimes(bench: Bench) -> bool:
    """Whether a prompt is read that has the hour at its start and five minutes at its end."""
    return _is_read_again(bench, prompt([bench.filler("5m")], [bench.filler("1h")]))


def outlasts_wait(bench: Bench, lifetime: str) -> bool:
    """Whether an entry is still there after more than five minutes. One wait serves every try of both lifetimes."""
    if not bench.aged.get(lifetime):
        for each in ("5m", "1h"):
            requests = [prompt([bench.filler(each)]) for _ in range(TRIES)]
            bench.aged[each] = [(request, answer) for request in requests if (answer := bench.attempt(request))]
        if not bench.aged[lifetime]:
            raise Untested("the upstream refused to write the entry")
        bench.sleep(WAIT)
    request, written = bench.aged[lifetime].pop()
    return bench.ask(request).has_read(written)


def lookback(bench: Bench) -> int:
    """How many blocks a marker searches, its own included. It tries the documented number first, and then bisects."""
    block = bench.filler()
    written = bench.ask(prompt([marked(block, "5m")]))
    least, most = 1, FURTHEST
    guesses = iter([LOOKBACK, LOOKBACK + 1])
    while least < most:
        steps = next((guess for guess in guesses if least < guess <= most), (least + most + 1) // 2)
        # Other words each time, or this would find the entry of an earlier guess.
        *between, last = [f"Line {number} of {steps}." for number in range(1, steps)]
        if bench.ask(prompt([block, *map(text, between), text(last, "5m")])).has_read(written):
            least = steps
        else:
            most = steps - 1
    return least


def takes_four_markers(bench: Bench) -> bool:
    """Whether ours is accepted beside the agent's three."""
    system = [text("Be brief.", "5m"), text("Be kind.", "5m")]
    return bench.attempt(prompt([text("Hello.", "5m"), text("Say OK.", "5m")], system)) is not None


def heeds_four_markers(bench: Bench) -> bool:
    """Whether the end of a prompt is still cached when ours is beside them."""
    return _is_read_again(bench, _under_agents_markers([bench.filler("5m"), bench.filler("5m")]))


def reads_up_to_edit(bench: Bench) -> bool:
    """Whether our marker's entry is read once what follows it has changed, as it does in a collection."""
    frontier = bench.filler("5m")
    before = bench.ask(_under_agents_markers([frontier, text("A page.", "5m")]))
    return bench.ask(_under_agents_markers([frontier, text("A ledger.", "5m")])).has_read(before)


def shares_preamble(bench: Bench) -> bool:
    """Whether a conversation reads the system prompt that another has cached."""
    system = [bench.filler("5m")]
    first, second = [
        bench.ask(prompt([text(words, "5m")], system) | {"metadata": {"user_id": secrets.token_hex(8)}})
        for words in ("Say OK.", "Say yes.")
    ]
    return second.has_read(first)


def _is_read_again(bench: Bench, request: Json) -> bool:
    written = bench.ask(request)
    return bench.ask(request).has_read(written)


def _under_agents_markers(blocks: Sequence[Json]) -> Json:
    return prompt(blocks, [text("Be brief.", "5m"), text("Be kind.", "5m")])
