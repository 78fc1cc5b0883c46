"""Experiments on what our edits put into a request. The engine's own rendering makes each form."""

import json
import secrets

from pager.core.history import Block
from pager.core.plain import Json
from pager.dialects.known import DIALECTS
from pager.doctor.experiments.bench import READ, Bench, Untested, least_cached, prompt, text
from pager.doctor.standin.shape import THINKING
from pager.engine.plan.parts import Loading, Out
from pager.engine.plan.plan import RENDERING
from pager.engine.plan.wording import RECALL, WORDING
from pager.engine.render.versions import RENDERINGS

LONG_REPLY = 2000  # tokens, for a reply with thinking
# Without these, the API may drop thinking that does not match, and say nothing.
STRICT_BETA = "thinking-binding-controls-2026-08-01"
STRICT = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "error"}}

_DIALECT = DIALECTS.named("messages")
_FORMS = RENDERINGS[RENDERING](_DIALECT)
_RECALL = _DIALECT.tool(*WORDING.recall.fields)
_PAGE = Out("p1a2b3", "Read note29.txt: ok, 60 lines", left=1, run=1)
_TASK = "Think: which is the tenth prime? With that as N, read noteN.txt with your tool. Then say only: OK."


# Deferred tools


def takes_deferred(bench: Bench) -> bool:
    """Whether a request with a deferred tool is accepted."""
    if not bench.model.defers_tools:
        raise Untested("no tool is ever deferred for this model")
    return bench.attempt(prompt([text("Say OK.")]) | {"tools": [READ, _deferred("Recalls a page.")]}) is not None


def leaves_deferred_out(bench: Bench) -> bool:
    """Whether a deferred tool can be added for nothing: the prompt is no longer, and is still read from the cache."""
    request = prompt([bench.filler("5m")])
    without = bench.ask(request | {"tools": [READ]})
    added = bench.ask(request | {"tools": [READ, _deferred(bench.filler()["text"])]})
    return added.has_read(without) and added.usage.context < without.usage.context + least_cached(bench.model) / 2


def caches_with_deferred(bench: Bench) -> bool:
    """Whether a prompt with a deferred tool is read from the cache."""
    request = prompt([bench.filler("5m")]) | {"tools": [READ, _deferred("Recalls a page.")]}
    written = bench.ask(request)
    return bench.ask(request).has_read(written)


def loads_deferred(bench: Bench) -> bool:
    """Whether a result of ours brings a deferred tool into the prompt. A gateway might drop both without a word."""
    exchange = _exchange(*_FORMS.loading(Loading(1, RECALL, like=_like()), _RECALL))
    request = _finished_turn(exchange) | {"tools": [READ, _deferred(bench.filler()["text"])]}
    if not (loaded := bench.attempt(request)):
        return False
    brief = bench.ask(request | {"tools": [READ, _deferred("Recalls a page.")]})
    return loaded.usage.context > brief.usage.context + least_cached(bench.model) / 2


# Ledgers


def takes_ledger(bench: Bench) -> bool:
    """Whether a ledger is accepted, alone and after words of the model's. It is a tool call that no model made."""
    ledgers = [_FORMS.ledger(WORDING, [_PAGE], call, _like(), unsaid=False) for call in (1, 2)]
    request = _finished_turn([*_exchange(*ledgers[0]), *_exchange(*ledgers[1], said="I will read the note.")])
    return bench.attempt(request | thinking_setting(bench)) is not None


def takes_mask(bench: Bench) -> bool:
    """Whether a call of the model's is accepted with a line of ours in place of its result, as in auto mode."""
    request = _after_a_call(bench)
    *earlier, results = request["messages"]
    blocks = [_DIALECT.block(json.dumps(result).encode()) for result in results["content"]]
    masks = [_plain(_FORMS.mask(WORDING, _PAGE, block)) for block in blocks]
    return bench.attempt(request | {"messages": [*earlier, results | {"content": masks}]}) is not None


# Thinking


def takes_no_thinking(bench: Bench) -> bool:
    """Whether an edited history is accepted without the thinking of a finished turn, as after a collection."""
    request = _edited_before_thinking(bench)
    _, reply, results = request["messages"]
    thoughtless = reply | {"content": [block for block in reply["content"] if block["type"] not in THINKING]}
    return bench.attempt(request | {"messages": _finished_turn([thoughtless, results])["messages"]}) is not None


def binds_thinking(bench: Bench) -> bool:
    """Whether thinking is rejected once something before it has changed."""
    return bench.attempt(_edited_before_thinking(bench)) is None


def _edited_before_thinking(bench: Bench) -> Json:
    request = _after_a_call(bench)
    task, reply, results = request["messages"]
    if not any(block.get("type") in THINKING for block in reply["content"]):
        raise Untested("the model did not think")
    bench.ask(request)  # so that nothing but the edit can be why it is rejected
    return request | {"messages": [task | {"content": [text("Read the note.")]}, reply, results]}


def _after_a_call(bench: Bench) -> Json:
    """A request that goes on from a reply of the real model, in which it has called a tool."""
    request = prompt([text(_TASK)]) | {"tools": [READ, _plain(_RECALL)]} | thinking_setting(bench)
    reply = bench.ask(request | {"max_tokens": LONG_REPLY}).content
    calls = [block.get("id") for block in reply if block.get("type") == "tool_use"]
    if not calls:
        raise Untested("the model called no tool")
    results = [{"type": "tool_result", "tool_use_id": call, "content": "Nothing of note."} for call in calls]
    exchange = [{"role": "assistant", "content": reply}, {"role": "user", "content": results}]
    return request | {"messages": [*request["messages"], *exchange]}


def thinking_setting(bench: Bench) -> Json:
    """The fields of a request that turn thinking on, as strictly as the upstream allows."""
    if bench.thinking is None:
        bench.thinking = _strictest_setting(bench)
    return bench.thinking


def _strictest_setting(bench: Bench) -> Json:
    """Older models and some gateways take no adaptive thinking, and fewer still the check of its binding."""
    settings: list[Json] = [{"thinking": STRICT}] if bench.model.binds_thinking else []
    settings.append({"thinking": {"type": "adaptive"}})
    return next((each for each in settings if bench.attempt(prompt([text("Say OK.")]) | each)), {})


def _finished_turn(messages: list[Json]) -> Json:
    """A request in which these messages are the work of the turn before."""
    ending = [{"role": "assistant", "content": [text("OK.")]}, {"role": "user", "content": [text("Say OK again.")]}]
    opening = {"role": "user", "content": [text("Read the note.")]}
    return {"messages": [opening, *messages, *ending], "tools": [READ, _plain(_RECALL)]}


def _exchange(call: Block, result: Block, said: str = "") -> list[Json]:
    words = [text(said)] if said else []
    return [{"role": "assistant", "content": [*words, _plain(call)]}, {"role": "user", "content": [_plain(result)]}]


def _deferred(description: str) -> Json:
    return _plain(_RECALL) | {"description": description, "defer_loading": True}


def _like() -> str:
    """An id of the API's own kind, which those of our tool calls are made to resemble."""
    return f"toolu_01{secrets.token_hex(11)}"


def _plain(block: Block) -> Json:
    value: Json = json.loads(bytes(block.wire))
    return value
