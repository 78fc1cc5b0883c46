"""The fields of a plan, and all that is done to them: adding up, placing, moving to another history and erasing.

A proposal, a change and a plan all have these fields, so a new one is added here and nowhere else but in the renderer.
Unless a method says otherwise, a field adds up by its type and is inherited as it is. If it quotes anything from the
conversation, it belongs in `texts` and `without_texts`: a test fails until it is there.
"""

from collections.abc import Container, Iterator, Mapping
from typing import Any, Self

import msgspec
from msgspec.structs import replace

from pager.dialects import rawjson
from pager.dialects.base import Dialect
from pager.engine.plan.edits import Edit
from pager.engine.plan.parts import Answer, Deferral, Listing, Loading, Notice, Out, PageKey, Ranges, Wording

FORGOTTEN = "(forgotten at the user's request)"
ANY_ARGUMENTS = '{"type":"object","properties":{}}'


class Decisions(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What is decided about a view, with every piece of text that we insert."""

    out: dict[PageKey, Out] = {}
    answers: dict[PageKey, Answer] = {}
    thinking: Ranges = ()  # is left out of the replies to these calls
    calls_stay: bool = False  # from now on only results leave
    collected: int = 0  # the call at which a collection ran
    wording: Wording | None = None  # declares the recall tool
    loading: Loading | None = None  # beside a wording: the tool is deferred, and else it is declared plainly
    deferral: Deferral | None = None
    listing: Listing | None = None  # never beside a deferral: that is for clients with no search of their own
    definitions: dict[str, bytes] = {}  # by name: the tools that stay declared even if their server leaves
    earlier: tuple[bytes, ...] = ()  # the heads of histories that the client replaced, newest first
    begun_under: int = 0  # the version of the rendering that the conversation keeps
    notices: dict[int, Notice] = {}  # by the call whose reply each precedes

    def fields(self) -> dict[str, Any]:
        """These fields by name, without any that a subclass adds."""
        return {name: getattr(self, name) for name in Decisions.__struct_fields__}

    def decisions(self) -> "Decisions":
        """The same, without what a subclass adds."""
        return Decisions(**self.fields())

    def plus(self, later: "Decisions") -> "Decisions":
        """The sum of these and later ones. Dictionaries are joined, and else the later value counts if there is one."""
        fields = self.fields()
        for name, value in later.fields().items():
            if value:
                fields[name] = fields[name] | value if isinstance(value, dict) else value
        fields["thinking"] = self.thinking + later.thinking
        fields["loading"] = later.loading if later.wording else self.loading
        return Decisions(**fields)

    @property
    def edits(self) -> frozenset[str]:
        """The edits that are in force in a view with these decisions."""
        values = {
            Edit.PAGES: self.out,
            Edit.NOTICES: self.notices,
            Edit.RECALL: self.wording,
            Edit.TOOLS: self.deferral or self.listed,
            Edit.THINKING: self.thinking,
        }
        in_force = [edit for edit, value in values.items() if value]
        return frozenset([*in_force, *[answer.edit for answer in self.answers.values()]])

    @property
    def listed(self) -> tuple[str, ...]:
        """The names of the built-in tools that we defer."""
        return self.listing.names if self.listing else ()

    @property
    def keeps_shared_prefix(self) -> bool:
        """Whether the tools in the prompt are just the client's."""
        return not (self.deferral or self.listed or (self.wording and not self.loading))

    @property
    def changes_tools(self) -> bool:
        """Whether other tools are declared than before, be they only deferred ones."""
        return bool(self.wording or self.deferral or self.listing or self.definitions)

    @property
    def changes_preamble(self) -> bool:
        """Whether the prompt changes before its first message."""
        return self.listing is not None or not self.keeps_shared_prefix

    def first_affected(self, coming: int) -> int:
        """The first call whose reply now follows something else than it did. `coming` is the call being made."""
        if self.changes_preamble:
            return 1
        calls = [born for born, _ in self.out] + [born + 1 for born, _ in self.answers] + list(self.notices)
        if self.loading and self.loading.before:
            calls.append(self.loading.before)
        return min([coming, *calls])

    def first_changed(self, coming: int) -> int:
        """The first call whose reply or results are rendered differently. 0 for the preamble."""
        if self.changes_preamble:
            return 0
        calls = [born for born, _ in self.answers] + [first for first, _ in self.thinking]
        return min([self.first_affected(coming), *calls])

    def moved(self, pages: Mapping[PageKey, PageKey], shift: int | None) -> Self:
        """The same for a history that has replaced this one. `pages` gives the new key of each page that it has.

        `shift` is what was added to the number of each call, or None if that is unknown.
        """
        outs = {key: replace(out, left=out.left + (shift or 0)) for key, out in self.out.items()}
        notices = {} if shift is None else {call + shift: notice for call, notice in self.notices.items()}
        loading = self.loading
        if loading and loading.before:
            loading = replace(loading, before=1 if shift is None else max(loading.before + shift, 1))
        return replace(
            self,
            out={pages[key]: out for key, out in outs.items() if key in pages},
            answers={pages[key]: answer for key, answer in self.answers.items() if key in pages},
            calls_stay=self.calls_stay and bool(pages),
            thinking=() if shift is None else tuple([(first + shift, last + shift) for first, last in self.thinking]),
            collected=max(self.collected + shift, 0) if shift is not None and self.collected else 0,
            loading=loading,
            notices={call: notice for call, notice in notices.items() if call > 0},
        )

    def without_messages(self) -> Self:
        """What still applies to a history that has no messages yet."""
        return replace(self, out={}, answers={}, thinking=(), calls_stay=False, collected=0, notices={})

    def without_deferral(self) -> Self:
        """The same, with the client's tools as the client declares them."""
        return replace(self, deferral=None, listing=None, definitions={})

    def texts(self) -> Iterator[tuple[str, str]]:
        """Each text that is quoted from the conversation, after the id of its tool call or the name of its tool."""
        for (_, name), out in self.out.items():
            yield name, out.line
        for (_, name), answer in self.answers.items():
            for part in answer.parts:
                yield from ((name, text) for text in rawjson.strings(part))
        for notice in self.notices.values():
            yield from ((name, text) for (_, name), text in notice.pages.items())
        for name, wire in self.definitions.items():
            yield from ((name, text) for text in rawjson.strings(wire) if text != name)
        if self.deferral:
            yield from ((stub.name, stub.description) for stub in self.deferral.stubs or ())
        if self.listing:
            yield self.listing.search, self.listing.text

    def without_texts(self, names: Container[str], dialect: Dialect) -> Self:
        """The same, with a notice in place of all that is quoted under these names. See `texts`."""
        out, answers, definitions = self.out.copy(), self.answers.copy(), self.definitions.copy()
        for key, page in self.out.items():
            if key[1] in names and page.line:
                out[key] = replace(page, line=FORGOTTEN)
        for key, answer in self.answers.items():
            if key[1] in names:
                answers[key] = replace(answer, parts=(bytes(dialect.text(FORGOTTEN).wire),))
        for name in self.definitions:
            if name in names:
                definitions[name] = bytes(dialect.tool(name, FORGOTTEN, ANY_ARGUMENTS).wire)
        deferral = self.deferral
        if deferral and deferral.stubs:
            stubs = [replace(stub, description=FORGOTTEN) if stub.name in names else stub for stub in deferral.stubs]
            deferral = replace(deferral, stubs=tuple(stubs))
        listing = self.listing
        if listing and listing.search in names:
            listing = replace(listing, text=f"Also deferred: {', '.join(listing.names)}.")
        notices = {call: _without_pages(notice, names) for call, notice in self.notices.items()}
        erased = replace(self, out=out, answers=answers, notices=notices)
        return replace(erased, definitions=definitions, deferral=deferral, listing=listing)


def _without_pages(notice: Notice, names: Container[str]) -> Notice:
    return replace(notice, pages={key: FORGOTTEN if key[1] in names else text for key, text in notice.pages.items()})
