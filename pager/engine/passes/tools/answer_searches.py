"""The trap, for tools: answering a search, and adding its definition to a tool call that was made without one."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from pager.core import traits
from pager.dialects.base import Deferring
from pager.engine.pages.entry import Entry
from pager.engine.passes.answer_faults import MAX_ANSWERS, trapped
from pager.engine.passes.tools import wording
from pager.engine.plan.edits import Edit
from pager.engine.plan.parts import Answer, PageKey
from pager.engine.plan.wording import FIND_TOOLS
from pager.engine.planning.interface import PlanPass
from pager.engine.planning.proposal import Proposal
from pager.engine.planning.situation import Situation
from pager.engine.render.tools import clients_tools, hidden_tools
from pager.search.tools.index import names_in

_BEST_SHARE, _REST_SHARE = 0.4, 0.15  # of the window, for one reply's answers: with a best match, and with any other
_TYPES: dict[str, type | tuple[type, ...]] = {
    "string": str,
    "number": (int, float),
    "integer": (int, float),
    "boolean": bool,
    "array": list,
    "object": dict,
}


class AnswerSearches(PlanPass):
    """Answers each search for tools, and each tool call that went wrong for want of its definition."""

    edit = Edit.ANSWERS
    required = True

    def propose(self, situation: Situation) -> Proposal | None:
        deferral = situation.plan.deferral
        entries = [e for e in situation.unsent() if e.tool == FIND_TOOLS or (deferral and deferral.hides(e.tool))]
        if not entries or not situation.plan.wording:
            return None
        made = _ToolAnswers(situation)
        made.add(entries)
        return Proposal(answers=made.answers, definitions=made.definitions) if made.answers else None


class _ToolAnswers:
    """The answers for one request, and the definitions that they refer to."""

    def __init__(self, situation: Situation) -> None:
        self._dialect, self._finder = situation.dialect, situation.setup.finder
        self._request, self._plan, self._window = situation.request, situation.plan, situation.model.window
        self._hidden = hidden_tools(self._request, self._plan.deferral) if self._plan.deferral else {}
        self._spent = Counter[int]()  # tokens, by call
        self.answers: dict[PageKey, Answer] = {}
        self.definitions: dict[str, bytes] = {}

    def add(self, entries: Sequence[Entry]) -> None:
        for entry in entries[-MAX_ANSWERS:]:
            if entry.tool == FIND_TOOLS and (replaced := trapped(entry)) is not None:
                self.answers[entry.key] = self._found(entry, replaced)
            elif entry.tool in self._hidden and self._needs_definition(entry):
                text = f"{entry.result.text}\n\n{self._as_text([entry.tool])}".lstrip()
                parts = [self._dialect.text(text)]
                self.answers[entry.key] = Answer.of(parts, entry.result.text, (entry.tool,), error=entry.result.error)

    def _found(self, entry: Entry, replaced: str) -> Answer:
        dialect, deferral = self._dialect, self._plan.deferral
        query = entry.tool_call.arguments.get("query")
        query = " ".join(map(str, query)) if isinstance(query, list) else str(query or "")
        named = names_in(query)
        if not deferral or not self._hidden:
            text = wording.NOTHING_DEFERRED
        elif named and set(named) <= clients_tools(self._request).keys() - self._hidden.keys():
            text = wording.already_loaded(named)
        elif not (found := self._finder.search(dialect, list(self._hidden.values()), query)):
            text = wording.no_match(self._hidden)
        elif not (names := [name for name in found if self._affords(entry, name, best=name == found[0])]):
            text = wording.too_large(found)
        elif deferral.stubs is None and isinstance(dialect, Deferring):
            new = [name for name in names if name not in self._plan.definitions]
            self.definitions |= {name: bytes(self._hidden[name].wire) for name in new}
            return Answer.of([dialect.reference(name) for name in names], replaced, tuple(names))
        else:
            return Answer.of([dialect.text(self._as_text(names))], replaced, tuple(names))
        return Answer.of([dialect.text(text)], replaced)

    def _needs_definition(self, entry: Entry) -> bool:
        if entry.result.media or entry.result.opaque or traits.is_personal(entry.result.text):
            return False
        stubbed = self._plan.deferral and self._plan.deferral.stubs
        if stubbed and _is_wrong(entry.tool_call.arguments, self._dialect.definition(self._hidden[entry.tool]).schema):
            return self._affords(entry, entry.tool, best=True)
        seen = any(entry.tool in answer.tools for answer in (self._plan.answers | self.answers).values())
        return entry.result.error and not seen and self._affords(entry, entry.tool, best=True)

    def _affords(self, entry: Entry, name: str, *, best: bool) -> bool:
        total = self._spent[entry.born] + self._hidden[name].tokens
        if fits := total <= self._window * (_BEST_SHARE if best else _REST_SHARE):
            self._spent[entry.born] = total
        return fits

    def _as_text(self, names: Sequence[str]) -> str:
        return wording.definitions([self._dialect.definition(self._hidden[name]) for name in names])


def _is_wrong(arguments: Mapping[str, Any], schema: Any) -> bool:
    """Judged by the schema's top level alone: one that anyone can write is not safe to evaluate in full."""
    if not isinstance(schema, dict):
        return False
    required, properties = schema.get("required"), schema.get("properties")
    if isinstance(required, list) and any(str(name) not in arguments for name in required):
        return True
    if not isinstance(properties, dict):
        return False
    for name, value in arguments.items():
        wanted = properties.get(name)
        if wanted is None and not schema.get("additionalProperties"):
            return True
        if isinstance(wanted, dict) and value is not None:
            choices = wanted.get("enum")
            if not isinstance(value, _TYPES.get(str(wanted.get("type")), object)):
                return True
            if isinstance(choices, list) and value not in choices:
                return True
    return False
