"""What `forget --text` has erased of a conversation. The client still sends it, so we must know not to give it back."""

import msgspec

from pager.core.history import UNIQUE_ID, Block
from pager.engine.pages.handles import handle_of


class Forgotten(msgspec.Struct, frozen=True):
    """The marks by which erased pages are known. It has none of their text."""

    blocks: frozenset[bytes] = frozenset()  # the digests of those that had the text
    tool_calls: frozenset[bytes] = frozenset()  # and of their tool calls, where no other page had the same id
    ids: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.blocks)

    def covers(self, tool_call: Block, result: Block) -> bool:
        """Whether this page was erased. Its tool call still tells after the client has reshaped its result."""
        if len(tool_call.call_id) >= UNIQUE_ID and tool_call.digest in self.tool_calls:
            return True
        return tool_call.digest in self.blocks or result.digest in self.blocks

    def has_name(self, name: str) -> bool:
        """Whether this is the id or the handle of an erased page."""
        return name in self.ids or name.lower() in map(handle_of, self.ids)


NOTHING_FORGOTTEN = Forgotten()
