"""The client's search by keywords finds only the tools that the client has deferred, and not those that we have."""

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

_MAX_QUERY = 2000  # characters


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
            names = [name for name in dict.fromkeys([*ours, *entry.result.references]) if name in declared]
            if ours:
                parts = [dialect.reference(name) for name in names]
                answers[entry.key] = Answer.of(parts, traits.before_reminder(entry.result.text), tuple(names))
                # The answer must stay valid if the client drops one of them.
                definitions |= {name: bytes(declared[name].wire) for name in names}
        return Proposal(answers=answers, definitions=definitions) if answers else None


def _matches(dialect: Dialect, tool: Block, query: str) -> bool:
    """By all of its name, or by half the query's words in what is listed of it. A tool can be large, so not by one."""
    asked, name = set(stems(words(query))), set(stems(words(tool.tool)))
    listed = name.union(stems(words(wording.summary(dialect.definition(tool)))))
    return bool(asked) and (name <= asked or 2 * len(asked & listed) >= max(len(asked), 3) or asked <= name)
