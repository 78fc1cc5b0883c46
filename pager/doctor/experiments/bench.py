"""Where experiments send their requests, and the parts that those are made of."""

import math
import secrets
from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec

from pager.core.cache import Usage
from pager.core.models import Model
from pager.core.plain import Json
from pager.dialects.messages.responses import read_reply
from pager.engine.accounts.rejections import REJECTIONS

LARGEST_MINIMUM = 4096  # tokens; no model needs a longer prompt to cache it
READ = {"name": "Read", "description": "Reads a file.", "input_schema": {"type": "object"}}
SHORT_REPLY = 16  # tokens; the least that every gateway takes
_LINE = "All of it is here to pad the text, so that it is big and can be cached.\n"
_BYTES_PER_TOKEN = 4.5  # a word is at least one token, and those of that line are shorter
_FOUND = 0.85  # of an entry, the share that a hit reads. Some caches round down

type Send = Callable[[Json], bytes]
"""Sends a request, and returns the body of its response. Raises `Failed` for an error."""


class Untested(Exception):
    """An experiment could not tell. The message says why, in our own words."""


class Failed(Untested):
    """A request got an error. Only its status is kept, since its text may quote an account or a host."""

    def __init__(self, status: int = 0) -> None:
        super().__init__(f"the upstream answered {status}" if status else "the upstream gave no answer")
        self.status = status


class Answer(NamedTuple):
    """What the upstream said to one request."""

    usage: Usage
    tells_lifetimes: bool  # its usage says for how long the writes were billed
    content: list[Json]

    def has_read(self, earlier: "Answer") -> bool:
        """Whether all of an earlier request's prompt came from the cache."""
        return self.usage.read >= _FOUND * earlier.usage.context


class _Message(msgspec.Struct):
    content: list[Json] = []


class Bench:
    """One model at one upstream. It sends no more once `budget` is spent, which is in the model's prices."""

    def __init__(self, send: Send, name: str, model: Model, budget: float, sleep: Callable[[float], None]) -> None:
        self.model = model
        self.sleep = sleep
        self.spent = 0.0
        self.aged: dict[str, list[tuple[Json, Answer]]] = {}  # requests from before the wait, by their lifetime
        self.thinking: Json | None = None  # the setting for thinking that the upstream takes, once that is known
        self._send, self._name, self._budget = send, name, budget

    def ask(self, request: Json) -> Answer:
        """Send a request. Raises `Untested` for an error."""
        if self.spent > self._budget:
            raise Untested("the cost that you agreed to was reached")
        body = self._send({"model": self._name, "max_tokens": SHORT_REPLY} | request)
        try:
            content = msgspec.json.decode(body, type=_Message).content
        except msgspec.DecodeError:
            raise Untested("the upstream's answer was no message") from None
        reply = read_reply(body)
        if not (usage := reply.usage) or not usage.context:
            raise Untested("the upstream reports no usage")
        if usage.uncached >= usage.read + usage.written:  # some gateways count the cached tokens among the others
            usage = usage.with_cached_apart()
        self.spent += self.model.cost(usage)
        return Answer(usage, not reply.unsplit, content)

    def attempt(self, request: Json) -> Answer | None:
        """The same, but None if the upstream refuses this request and takes a plain one."""
        try:
            return self.ask(request)
        except Failed as error:
            if error.status not in REJECTIONS:
                raise
        self.ask(prompt([text("Say OK.")]))  # an account without credit gets a 400 too
        return None

    def filler(self, lifetime: str = "", tokens: int = 0) -> Json:
        """A block that no cache has seen, and that is just long enough to be cached unless `tokens` is given."""
        opening = f"Test {secrets.token_hex(8)}. Answer with: OK.\n"
        return text(opening + padding(tokens or least_cached(self.model)), lifetime)


def padding(tokens: int) -> str:
    """A text of at least so many tokens."""
    return _LINE * math.ceil(tokens * _BYTES_PER_TOKEN / len(_LINE))


def least_cached(model: Model) -> int:
    """The tokens from which a prompt is sure to be cached."""
    return LARGEST_MINIMUM if model.assumed else model.cache_minimum


def text(words: str, lifetime: str = "") -> Json:
    """A block of text, with a cache marker if it has a lifetime."""
    return marked({"type": "text", "text": words}, lifetime)


def marked(block: Json, lifetime: str) -> Json:
    """The block with a marker for "5m" or "1h", or with none for ""."""
    bare = {key: value for key, value in block.items() if key != "cache_control"}
    if not lifetime:
        return bare
    # Five minutes are the default, and an upstream that knows no lifetimes may refuse to be told.
    return bare | {"cache_control": {"type": "ephemeral", "ttl": "1h"} if lifetime == "1h" else {"type": "ephemeral"}}


def prompt(blocks: Sequence[Json], system: Sequence[Json] = ()) -> Json:
    """A request with one message."""
    request: Json = {"messages": [{"role": "user", "content": list(blocks)}]}
    return request | {"system": list(system)} if system else request
