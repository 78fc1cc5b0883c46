"""What `forget --text` has erased of a conversation. The client still sends it, so we must know not to give it back."""

import msgspec

from pager.core.history import UNIQUE_ID, Block
from pager.engine.pages.handles import handle_of


class Forgotten(msgspec.Struct, frozen=True):
    """The marks by which erased pages are known. It has none of their text."""

    blocks: frozenset[bytes] = frozenset()  # the digests of those that had the text
    ids: frozenset[str] = frozenset()  # of their tool calls

    def __bool__(self) -> bool:
        return bool(self.blocks)

    def covers(self, tool_call: Block, result: Block) -> bool:
        """Whether this page was erased. Its id still tells after the client has reshaped it, unless ids repeat."""
        if len(tool_call.call_id) >= UNIQUE_ID and tool_call.call_id in self.ids:
            return True
        return tool_call.digest in self.blocks or result.digest in self.blocks

    def has_name(self, name: str) -> bool:
        """Whether this is the id or the handle of an erased page."""
        return name in self.ids or name.lower() in map(handle_of, self.ids)


NOTHING_FORGOTTEN = Forgotten()
