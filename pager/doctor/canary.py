"""The canary: a random word in a file that is read and then folded, so that only a recall can tell it."""

import json
import re
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import dropwhile, pairwise

from pager.core.errors import UserError
from pager.core.events import Event
from pager.core.plain import Json, Preamble
from pager.doctor.experiments.bench import READ, padding, text
from pager.doctor.finding import Finding
from pager.doctor.scratch import scratch_proxy
from pager.doctor.standin import StandIn
from pager.doctor.standin.client import Client, no_such_tool, request_body
from pager.doctor.standin.shape import THINKING, Rejected
from pager.engine.plan.wording import RECALL

MODEL = "claude-sonnet-5-6"  # cheap, and it binds thinking
QUESTION = (
    f"What is the canary word in note1.txt? Get it with {RECALL}, and don't read the file again. "
    "Before you call that tool, think: on which line would it be, if that is the tenth prime? Answer with the word."
)
_MOST_CALLS = 4
_CACHED = 0.95  # of one request, the share that the next must read from the cache
_REPORT = "Use `ctxpager off` for now, and report this with the output of `ctxpager doctor --json`."

type Replies = list[list[Json]]


class Canary:
    def __init__(self, least_cached: int = 1024) -> None:
        """`least_cached` is the size in tokens that the prompt must have."""
        self.preamble = Preamble([text(f"You are testing a proxy.\n{padding(least_cached)}")], [READ])
        self.word = secrets.token_hex(6)
        lines = [f"Entry {number}: nothing of note has happened here today." for number in range(1, 61)]
        self.files = {f"note{number}.txt": "\n".join(lines) for number in range(1, 6)}
        self.files["note1.txt"] = "\n".join([*lines[:28], f"The canary word is {self.word}.", *lines[29:]])

    def ask(self, model: str, send: Callable[[Json], list[Json]]) -> Replies:
        """The files have been read in a history that we make up, so only the question is paid for."""
        history = [_message("user", text="Read the notes.")]
        for number, (name, note) in enumerate(self.files.items()):
            use = f"toolu_{self.word[::-1]}{number}"
            history.append(_message("assistant", "tool_use", id=use, name="Read", input={"file_path": name}))
            history.append(_message("user", "tool_result", tool_use_id=use, content=note))
        history += [_message("assistant", text="I have read them."), _message("user", text=QUESTION)]
        replies: Replies = []
        while len(replies) < _MOST_CALLS:
            replies.append(send(request_body(model, self.preamble, history, "5m")))
            if not (results := [no_such_tool(block) for block in replies[-1] if block["type"] == "tool_use"]):
                break
            history += [{"role": "assistant", "content": replies[-1]}, {"role": "user", "content": results}]
        return replies

    def judge(self, replies: Replies, events: Sequence[Event], error: str = "") -> Iterator[Finding]:
        """`replies` are those to the question."""
        since = list(dropwhile(lambda event: not event.collection, [event for event in events if event.conversation]))
        # They are not quoted, since one about the store or about a login may name the user's paths and profiles.
        failures = [failure for event in events for failure in event.failures]
        is_thinking = any("thinking" in failure for failure in failures)
        if not since or since[0].status != 200:
            problem = error or (f"the upstream answered {since[0].status}" if since else "nothing was folded")
            yield Finding(
                "fold", "failure", f"{problem.rstrip('.')}. Check your login and --model. If they are right: {_REPORT}"
            )
            return
        yield Finding("fold", "ok", f"a view with {since[0].pages_out} pages folded was accepted")
        if error:
            yield Finding("thinking" if is_thinking else "recall", "failure", f"{error.rstrip('.')}. {_REPORT}")
            return
        said = " ".join(block.get("text", "") for reply in replies for block in reply)
        if self.word in said and any(event.faults for event in since):
            yield Finding("recall", "ok", "the model recalled the canary's page, and read its word")
        else:
            yield Finding(
                "recall", "failure", f"the model did not recall the canary's word. If it never does: {_REPORT}"
            )
        usages = [event.usage for event in since if event.usage and event.conversation == since[0].conversation]
        if any(after.read >= _CACHED * before.context for before, after in pairwise(usages)):
            yield Finding("cache", "ok", "the folded view was read from the cache")
        else:
            yield Finding(
                "cache",
                "failure",
                "the folded view was not read from the cache. Check that your gateway relays cache_control.",
            )
        if failures:
            problem = "the API's thinking check failed" if is_thinking else "a request was rejected, or went unpaged"
            yield Finding("thinking", "failure", f"{problem}. {_REPORT}")
        elif any(block["type"] in THINKING for reply in replies[:-1] for block in reply):
            yield Finding("thinking", "ok", "thinking on the folded view was sent back and accepted")
        else:
            yield Finding("thinking", "warning", "the model did not think, so that was not tested. Try again.")


def rehearse() -> str:
    """Through the real proxy, to the stand-in."""
    canary, replies, error = Canary(), [], ""
    with (
        StandIn(scripted_model) as api,
        scratch_proxy(api.url) as proxy,
        Client(proxy.url, MODEL, canary.preamble) as client,
    ):
        try:
            replies = canary.ask(MODEL, lambda request: client.post(json.dumps(request).encode(), time.time()))
        except (Rejected, OSError) as rejection:
            error = f"the request failed: {rejection}"
    if wrong := next((each for each in canary.judge(replies, proxy.events, error) if each.status != "ok"), None):
        raise UserError(f"{wrong.check}: {wrong.detail}")
    return "a page was folded and recalled through the proxy, with a simulated API"


def scripted_model(request: Json) -> list[Json]:
    """It knows only what is in the request."""
    if found := re.search(r"canary word is (\w+)", json.dumps(request["messages"])):
        return [{"type": "text", "text": found[1]}]
    recall = {
        "type": "tool_use",
        "id": f"toolu_{secrets.token_hex(8)}",
        "name": RECALL,
        "input": {"query": "canary word"},
    }
    return [{"type": "thinking", "thinking": "It is paged out."}, recall]


def _message(role: str, kind: str = "text", **fields: object) -> Json:
    return {"role": role, "content": [{"type": kind, **fields}]}
