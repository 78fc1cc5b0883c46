"""The client's search by keywords finds only the tools that the client has deferred, and not those that we have."""

import re

from pager.core import traits
from pager.core.history import Block
from pager.dialects.base import Deferring, Dialect
from pager.engine.passes.tools import wording
from pager.engine.plan.edits import Edit
from pager.engine.plan.parts import Answer
from pager.engine.planning.interface import PlanPass
from pager.engine.planning.proposal import Proposal
from pager.engine.planning.situation import Situation
from pager.search.terms import stems, words

_MAX_QUERY, _MAX_OPENING = 2000, 1000  # characters
_REQUIRED = re.compile(r"(?<!\S)\+(\S+)")  # a word that the name must have


class ExtendSearch(PlanPass):
    """Adds the built-in tools that match to the result of the client's own search."""

    edit = Edit.ANSWERS
    required = True

    def propose(self, situation: Situation) -> Proposal | None:
        listing, dialect = situation.plan.listing, situation.dialect
        if not listing or not isinstance(dialect, Deferring):
            return None
        answers, definitions = {}, dict[str, bytes]()
        for entry in situation.arrived():
            query = str(entry.tool_call.arguments.get("query"))[:_MAX_QUERY]
            if entry.tool != listing.search or entry.error or query.startswith(traits.tool(entry.tool).selects):
                continue
            declared = {tool.tool: tool for tool in situation.request.tools}
            ours = [name for name in listing.names if name in declared and _matches(dialect, declared[name], query)]
            # Each reference puts the whole definition into the prompt again.
            loaded = {name for each in situation.table.resident if each is not entry for name in each.shown.references}
            new = [name for name in ours if name not in loaded and name not in definitions]
            replaced = traits.before_reminder(entry.result.text)
            if new:
                names = [name for name in dict.fromkeys([*new, *entry.result.references]) if name in declared]
                answers[entry.key] = Answer.of(map(dialect.reference, names), replaced, tuple(names))
                # The answer must stay valid if the client drops one of them.
                definitions |= {name: bytes(declared[name].wire) for name in names}
            elif ours and not entry.result.references:
                answers[entry.key] = Answer.of([dialect.text(wording.already_loaded(ours))], replaced)
        return Proposal(answers=answers, definitions=definitions) if answers else None


def _matches(dialect: Dialect, tool: Block, query: str) -> bool:
    """By its name, or by half the query's words in what is listed of it and three quarters in its first paragraph.

    It is strict, since a wrong match can cost 15k tokens for good, and a tool that is missed is still in the listing.
    """
    asked, name, definition = _stems(query), _stems(tool.tool), dialect.definition(tool)
    if not asked or not _stems(" ".join(_REQUIRED.findall(query))) <= name:
        return False
    if name <= asked or asked <= name:
        return True
    listed = name | _stems(wording.summary(definition))
    opening = listed | _stems(definition.description.strip()[:_MAX_OPENING].partition("\n\n")[0])
    return 2 * len(asked & listed) >= len(asked) > 1 and 4 * len(asked & opening) >= 3 * len(asked)


def _stems(text: str) -> set[str]:
    return set(stems(words(text)))
