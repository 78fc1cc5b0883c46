"""What we say to the model. A conversation keeps the wording that it began with, so this can be changed freely."""

from collections.abc import Sequence
from itertools import takewhile

from msgspec.structs import replace

from pager.core.history import Block, Link
from pager.core.tool_names import OUR_TOOLS
from pager.engine.plan.parts import Declaration, Wording

RECALL = f"{OUR_TOOLS}recall"
FIND_TOOLS = f"{OUR_TOOLS}find_tools"

WORDING = Wording(
    recall=Declaration(
        RECALL,
        "Older tool results may be paged out of this conversation, intact. Get one back with `page`: its handle, or a "
        "file's path. `query` searches that page, or all. With neither, it lists them. Recall instead of guessing.",
        '{"type":"object","properties":{"page":{"type":"string"},"query":{"type":"string"},'
        '"offset":{"type":"integer","description":"first line, as the page numbers it"},"limit":{"type":"integer"},'
        '"then":{"type":"string","enum":["keep","release"],"description":"keep it in view, or be done with it"}}}',
    ),
    header="Paged out, intact. To see one, recall with its handle as `page`:",
    mask="[Paged out, intact: {line}. Recall page {handle}]",
    filler="(No reply.)",
    unsaid="What you said around these calls is paged out with them.",
    before_summary="[Some results above are paged out, and can't be recalled while you write this summary. Don't guess "
    "what they say: name the paths or handles of those that still matter, since they can be recalled afterwards. "
    "Now write the summary as asked.]",
    after_summary="This session's earlier tool results are no longer in view, but intact. Recall one by its handle or "
    "path, or search them with `query`.",
)
PROJECT_WORDING = replace(
    WORDING,
    recall=Declaration(
        RECALL,
        f'{WORDING.recall.description} With `scope` "project", search what this project\'s other conversations '
        "read and decided.",
        WORDING.recall.schema.removesuffix("}}") + ',"scope":{"type":"string","enum":["conversation","project"]}}}',
    ),
)


def naming_our_tools(history: Sequence[Link], recorded: int) -> list[Block]:
    """The blocks that call a tool of ours or refer to one, in the messages after so many replies."""
    new = takewhile(lambda link: link.replies > recorded or not recorded, reversed(history))
    return [
        block
        for link in new
        for block in link.message.blocks
        if block.tool.startswith(OUR_TOOLS) or (block.opaque and OUR_TOOLS.encode() in bytes(block.wire))
    ]
