"""What a conversation is called in a list: the title that its agent gave it, or else its first prompt.

No title is stored. It is read from the agent's own files, so it follows a `/rename`, and the prompt comes from the
stored messages, so what `forget` has erased is gone here too.
"""

from collections.abc import Sequence

from pager.core.formatting import printable, shortened
from pager.dialects.known import DIALECTS
from pager.memory.reading import Reader
from pager.memory.turns import typed
from pager.reports.agents_titles import AgentsTitles
from pager.reports.inventory import Inventory, Listed
from pager.store.transaction import Transaction

_LONGEST = 200  # characters
_TURNS = 3  # that are searched for a prompt: the first may have begun with a summary or a notification


def titled(inventory: Inventory, listed: Sequence[Listed]) -> list[Listed]:
    """The same conversations, each with its `title`. That is one printable line, and empty if nothing is known."""
    agents = AgentsTitles()

    def title_of(transaction: Transaction, each: Listed) -> str:
        own_sessions = [] if each.conversation.agent else each.sessions  # a subagent's are the main agent's
        return agents.of(own_sessions) or _first_prompt(transaction, each)

    def name_all(transaction: Transaction) -> list[Listed]:
        titles = [title_of(transaction, each) for each in listed]
        return [each._replace(title=_one_line(title)) for each, title in zip(listed, titles, strict=True)]

    return inventory.read(name_all) or list(listed)


def _first_prompt(transaction: Transaction, listed: Listed) -> str:
    reader = Reader(transaction, DIALECTS.named)
    if not (journal := reader.journal(listed.id)) or not journal.sizes:
        return _first_message(transaction, listed)
    for turn in range(1, min(len(journal.sizes), _TURNS) + 1):
        for part in reader.parts(listed.id, turn):
            passage = reader.passage(listed.id, turn, part) if part.kind == "request" else None
            if passage and (prompt := typed(passage.said)):
                return prompt
    return ""


def _first_message(transaction: Transaction, listed: Listed) -> str:
    """For a conversation in which no turn has been recorded yet."""
    links = transaction.links(listed.id)
    tip = min(links.keys() - {link.parent for link in links.values()}, default=b"")
    dialect = DIALECTS.at(listed.summary.path)
    prompts = [wires for role, wires in transaction.history(listed.id, tip) if role == "user"]
    return next(filter(None, (typed([dialect.block(wire) for wire in wires]) for wires in prompts)), "")


def _one_line(text: str) -> str:
    return shortened(printable(" ".join(text.split(maxsplit=_LONGEST)[:_LONGEST])), _LONGEST)
