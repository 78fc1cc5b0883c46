"""The usage that a trace recorded for a call.

One request can make the server go over its prompt several times: to consult an advisor, to compact, or to fall back
to another model. `usage.iterations` then lists each of them. The top level of the usage sums some and leaves out
others, so it is neither the size of the context nor the bill.
"""

from collections import Counter

from msgspec.structs import replace

from pager.core.cache import FIVE_MINUTES, ONE_HOUR, Iteration, Usage
from pager.core.model_names import in_fast_mode
from traces.fields import tokens
from traces.records import dig

_REPLYING = ("message", "fallback_message")  # the iterations that write the reply
_WRITES = ("cache_creation_input_tokens", "cache_creation_tokens", "cache_write_input_tokens", "cache_write_tokens")
_OTHER_RATES = {"service_tier": ("batch", "flex", "priority"), "inference_geo": ("us",)}


def call_usage(usage: object, ttl: int | None = None) -> tuple[Usage | None, tuple[Iteration, ...]]:
    """From the Messages API's form: the usage of the client's prompt and the reply, and the other iterations.

    `ttl` decides the price of writes where the record doesn't split them.
    """
    ttl = ttl or written_ttl(_counts(usage, None))  # an iteration may not split them though the top level does
    listed = dig(usage, "iterations")
    iterations = [each for each in listed if _counts(each, ttl).context] if isinstance(listed, list) else []
    replying = [each for each in iterations if each.get("type", "message") in _REPLYING]
    if not replying:
        whole = _counts(usage, ttl)
        others = tuple([_iteration(each, ttl) for each in iterations])
        return (whole if whole.context else None), others
    answered_by = replying[-1].get("model")
    own = [each for each in replying if each.get("model") == answered_by]
    output = sum([tokens(each, "output_tokens") for each in own])
    repeats = [Iteration("", replace(_counts(each, ttl), output=0)) for each in own[1:]]
    others = tuple([_iteration(each, ttl) for each in iterations if each not in own])
    return replace(_counts(own[0], ttl), output=output), (*repeats, *others)


def openai_usage(usage: object) -> Usage | None:
    """From the form of OpenAI's APIs, as gateways extend it.

    The count of input includes cache reads and, where it is large enough to, cache writes.
    """
    if not (sent := tokens(usage, "prompt_tokens") or tokens(usage, "input_tokens")):
        return None
    details = dig(usage, "prompt_tokens_details") or dig(usage, "input_tokens_details")
    read = tokens(usage, "cache_read_input_tokens") or cache_hits(usage) or tokens(details, "cached_tokens")
    written = max([tokens(holder, key) for holder in (usage, details) for key in _WRITES])
    split = dig(usage, "cache_creation") or dig(details, "cache_creation_token_details")
    long = min(tokens(split, "ephemeral_1h_input_tokens"), written)
    output = tokens(usage, "completion_tokens") or tokens(usage, "output_tokens")
    return Usage(sent, read, written - long, long, output).with_cached_apart()


def billed_model(model: str, usage: object) -> str:
    """The name by which a call is priced, which tells of fast mode."""
    return in_fast_mode(model) if dig(usage, "speed") == "fast" else model


def other_rates(usage: object) -> Counter[str]:
    """A warning for each reason why a call was not billed at list prices."""
    return Counter(
        f"calls with {key} {value}, priced at the standard rate"
        for key, values in _OTHER_RATES.items()
        if (value := dig(usage, key)) in values
    )


def cache_hits(usage: object) -> int:
    """The tokens read from the cache, under the names of the APIs whose count of input includes them."""
    nested = tokens(dig(usage, "prompt_tokens_details"), "cached_tokens")
    return nested or tokens(usage, "cached_tokens") or tokens(usage, "prompt_cache_hit_tokens")


def written_ttl(usage: Usage | None) -> int | None:
    """The TTL of the last marker, if the call wrote anything. Short-lived markers come last."""
    if usage and usage.write_5m:
        return FIVE_MINUTES
    return ONE_HOUR if usage and usage.write_1h else None


def _iteration(iteration: object, ttl: int | None) -> Iteration:
    return Iteration(str(dig(iteration, "model") or ""), _counts(iteration, ttl))


def _counts(usage: object, ttl: int | None) -> Usage:
    written = tokens(usage, "cache_creation_input_tokens")
    split = dig(usage, "cache_creation")
    short, long = tokens(split, "ephemeral_5m_input_tokens"), tokens(split, "ephemeral_1h_input_tokens")
    if ttl == ONE_HOUR:
        long = max(long, written - short)
    else:
        short = max(short, written - long)
    uncached, read = tokens(usage, "input_tokens"), tokens(usage, "cache_read_input_tokens")
    if not read:
        read = cache_hits(usage)
        if read <= uncached:  # otherwise the count of input can't include them
            uncached -= read
    return Usage(uncached, read, short, long, tokens(usage, "output_tokens"))
