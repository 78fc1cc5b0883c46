"""The text that the model can read in a view. It is kept from call to call, so that a search costs one scan."""

from pager.core.history import Kind
from pager.engine.plan.wording import RECALL
from pager.engine.render.view import View


class Readable:
    def __init__(self, *, ledgers: bool) -> None:
        """Without `ledgers`, what stands in for a page doesn't count."""
        self._ledgers = ledgers
        self._text = bytearray()
        self._ends: list[tuple[int, int]] = []  # for each message: the key of the prefix that it ends, and the length

    def __contains__(self, text: str) -> bool:
        return self._text.rfind(_encoded(text)) >= 0  # what a reply needs is mostly recent

    def follow(self, view: View) -> None:
        ends, keys = self._ends, view.prompt.keys
        del ends[len(view.messages) :]
        while ends and ends[-1][0] != keys[_end(view, len(ends) - 1)]:
            ends.pop()
        del self._text[ends[-1][1] if ends else 0 :]
        ours = () if self._ledgers else {fold.position for fold in view.folds}
        for index in range(len(ends), len(view.messages)):
            end = _end(view, index)
            for block in view.messages[index].blocks:
                if block.tool != RECALL and not (block.kind is Kind.RESULT and end in ours):
                    self._text += _encoded(block.text) + b"\n"
            ends.append((keys[end], len(self._text)))


def _end(view: View, message: int) -> int:
    return view.starts[message] + len(view.messages[message].blocks)


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
