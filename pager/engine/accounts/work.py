"""Counting the work that a request reports, by what the client has added to its history since the newest reply."""

from collections.abc import Sequence
from itertools import takewhile

from pager.core import traits
from pager.core.experiment import Work
from pager.core.history import Block, Kind
from pager.engine.pages.entry import Entry
from pager.engine.planning.situation import Situation


def work_in(situation: Situation) -> Work:
    """The turn, the failed edits and the interruption that are new in a step of a conversation."""
    request = situation.request
    failed_edits = len([entry for entry in situation.table.since(situation.replies - 1) if _is_failed_edit(entry)])
    if request.caller.agent:  # its prompt is part of its parent's turn
        return Work(failed_edits=failed_edits)
    added = list(takewhile(lambda link: link.message.role != "assistant", reversed(request.history)))[::-1]
    blocks = [block for link in added for block in link.message.blocks]
    if any(traits.INTERRUPTED.match(block.text) for block in blocks):
        return Work(turns=1, failed_edits=failed_edits, interruptions=1)
    # Text beside a result is a hook's, a skill's or the client's own, and the turn goes on.
    has_results = any(link.message.results for link in added)
    from_user = [block for link in added if link.message.role == "user" for block in link.message.blocks]
    return Work(turns=1 if _has_prompt(from_user) and not has_results else 0, failed_edits=failed_edits)


def _is_failed_edit(entry: Entry) -> bool:
    """An edit that the person refused has not failed."""
    return entry.action in ("edit", "write") and entry.error and not traits.is_personal(entry.result.text)


def _has_prompt(blocks: Sequence[Block]) -> bool:
    """Whether a person has typed anything.

    A summary is no prompt, nor is what stands before it. Else the group that compacts more would get more turns.
    """
    texts = [block.text for block in reversed(blocks) if block.kind is Kind.TEXT]
    after_summary = takewhile(lambda text: not traits.SUMMARY.search(text), texts)
    return any(traits.ASIDE.sub("", traits.BOILERPLATE.sub("", text)).strip() for text in after_summary)
