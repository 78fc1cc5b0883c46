"""Signing thinking, and checking what it is bound to.

A signature holds all that is needed to judge its block, so there is no state:

- a digest of the block's own text, which may never change;
- the *prefix*: a digest of the tools, the system prompt and the earlier messages, without their thinking;
- the thinking block before it, and how many there were. So the oldest or the newest can be left out, but none from
  the middle, and none can come back;
- how many blocks stand side by side with it, since those go together.

Nothing in a block's own message is bound, because clients normalise the tool inputs that they send back.
A signature that we did not make is another organisation's: its block is dropped without an error.
"""

from collections.abc import Iterator
from hashlib import sha256
from itertools import groupby

from pager.core.plain import Json
from pager.doctor.standin.shape import THINKING, Rejected

_MARK = "standin/"


class Thinking:
    """The thinking of one request, met in order, and then that of its reply."""

    def __init__(self, binds: bool) -> None:
        self._binds = binds
        self._last = ""
        self._count = 0

    def check(self, content: list[Json], prefix: str, path: str) -> None:
        for j, (block, run) in enumerate(_with_runs(content)):
            if not run:
                continue
            invalid = f"{path}.content.{j}: Invalid `signature` in `{block['type']}` block."
            signature = block.get(_field(block))
            if not signature:
                raise Rejected(invalid)
            if is_foreign(block):
                continue
            _, text, bound_to, last, count, signed_run, _ = signature.split("/")
            if text != _digest(block.get("thinking", "")) or int(signed_run) != run:
                raise Rejected(f"{path}.content.{j}: `thinking` or `redacted_thinking` blocks cannot be modified.")
            if self._binds and (bound_to != prefix or self._last not in ("", last) or self._count > int(count)):
                raise Rejected(f"{invalid} The block is bound to a different conversation.")
            self._pass(signature)

    def sign(self, reply: list[Json], prefix: str) -> Iterator[Json]:
        for block, run in _with_runs(reply):
            if run:
                signature = f"{_MARK}{_digest(block.get('thinking', ''))}/{prefix}/{self._last}/{self._count}/{run}/"
                # Where the text is omitted, the signature's length is all that tells of the reasoning's size.
                signature = signature.ljust(len(block.get(_field(block), "")), "A")
                self._pass(signature)
                block = {**block, _field(block): signature}
            yield block

    def _pass(self, signature: str) -> None:
        self._last = _digest(signature)
        self._count += 1


def is_foreign(block: Json) -> bool:
    return not block[_field(block)].startswith(_MARK)


def _with_runs(content: list[Json]) -> Iterator[tuple[Json, int]]:
    """Each block, with the length of the run of thinking that it is in, or 0."""
    for thinking, group in groupby(content, key=lambda block: block["type"] in THINKING):
        run = list(group)
        for block in run:
            yield block, len(run) if thinking else 0


def _field(block: Json) -> str:
    return "signature" if block["type"] == "thinking" else "data"


def _digest(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:12]
