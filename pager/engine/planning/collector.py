"""Collections: which pages may leave now, what that would cost, and the proposal that does it.

Like a copying collector's, the cost is that of the survivors: all that follows the first edit is written to the cache
again. Whether that is worth it is the policy's to say.
"""

from collections.abc import Collection, Sequence
from functools import cached_property

import msgspec

from pager.engine.pages import ledger
from pager.engine.pages.entry import Entry, Exchange
from pager.engine.pages.ledger import MASK_TOKENS
from pager.engine.plan.parts import Out, PageKey
from pager.engine.plan.thinking import Thought
from pager.engine.planning.pricing import Pricing
from pager.engine.planning.proposal import Proposal, RecallNeed
from pager.engine.planning.recall_tool import RECALL_TOKENS
from pager.engine.planning.situation import Situation
from policies import Quote

# Estimates, in tokens, of what stays behind.
_LINE = 32
_LEDGER = 75
_LARGE = 1000  # tool calls of fewer tokens stay, since they show the model what it has done


class _Layout(msgspec.Struct, frozen=True):
    """What one collection would take out."""

    folded: list[Exchange]
    masked: list[Entry]
    thoughts: Sequence[Thought]
    start: int  # the first call whose reply or results change


class Collector:
    """Finds the pages that may leave one request, and prices their leaving. It lasts until the plan next changes."""

    def __init__(self, situation: Situation, *, forced: bool = False, in_place: bool = False) -> None:
        """A `forced` collection heeds none of the user's options. `in_place` is for replay only: see `Policy`."""
        self._situation, self._view, self._table = situation, situation.view, situation.table
        self._plan, self._thinking = situation.plan, situation.thinking
        self._forced, self._in_place = forced, in_place
        self.pricing = Pricing(situation, may_retime=not forced and situation.options.retime != "none")
        must_stay = self._plan.calls_stay or in_place or not situation.may_add_calls
        self.calls_stay = must_stay or (situation.options.keep_calls and not forced)
        self._folds_all = forced or situation.options.fold == "all"
        # With manual thinking, the running turn must open with the model's own reply.
        self._opening = self._table.turn_began if situation.request.manual_thinking else None

    @property
    def is_safe(self) -> bool:
        """Whether a collection now would interrupt no reasoning."""
        situation = self._situation
        if situation.request.history[-1].message.role == "assistant":  # a reply that is to be continued
            return False
        if any(entry.action == "recall" for entry in self._table.since(situation.replies - 1)):
            return False
        return not situation.is_mid_thought

    @cached_property
    def candidates(self) -> list[Entry]:
        """The pages that may leave, oldest first. The `tokens` of each are set to what would leave with it."""
        table = self._table
        newest = table.entries[-1].exchange.entries if table.entries else []
        needed = {*newest, *[table.faults.referent(entry) for entry in newest if entry.unchanged]}
        entries = [entry for entry in table.resident if not (entry.held or entry in needed)]
        if not self._forced and (pinned := self._situation.pinned):
            entries = [entry for entry in entries if not pinned.covers(entry)]
        for entry in entries:
            entry.tokens = (
                self._folded_tokens(entry) if self.may_fold(entry.exchange) else entry.shown.tokens - MASK_TOKENS
            )
        return [entry for entry in entries if entry.tokens > 0]

    def may_fold(self, exchange: Exchange) -> bool:
        """Whether its tool calls would leave with its results."""
        if self.calls_stay or exchange.call == self._opening:
            return False
        return self._folds_all or exchange.smallest_call >= _LARGE or self._is_folded(exchange)

    def quote(self, pages: Collection[Entry], major: bool) -> Quote:
        """What a collection of these pages would free, and what it would cost now."""
        layout, out = self._lay_out(pages, major=major and self._forced), self._plan.out
        freed = sum([thought.tokens for thought in layout.thoughts])
        freed += sum([entry.shown.tokens - MASK_TOKENS for entry in layout.masked])
        previous = -1
        for exchange in layout.folded:
            if not (was := out.get(exchange.entries[0].key)) or not was.run:
                freed += sum([self._folded_tokens(entry, masked=entry.key in out) for entry in exchange.entries])
                if exchange.call != previous + 1 or self._keeps_words(exchange):
                    freed -= _LEDGER
            previous = exchange.call
        if major:
            freed += self._view.ledger_tokens
        if not self._plan.offers_recall:
            freed -= RECALL_TOKENS
        # A major one is taken to rewrite all, which spares laying out every page of the history at each call.
        start = self._table.entries[0].born if major and out else layout.start
        return Quote(freed, self.pricing.of_edit(start, freed))

    def collect(self, pages: Collection[Entry], major: bool, reason: str) -> Proposal | None:
        """The collection of these pages. None if it would take nothing out."""
        layout = self._lay_out(pages, major)
        if not (layout.folded or layout.masked or (self._forced and layout.thoughts)):
            return None
        summed_up: dict[Entry, str] = {}
        if major:
            for run in self._runs(layout.folded):
                summed_up |= dict.fromkeys(run, "") | {run[0]: ledger.summary(run)}
        out = {entry.key: self._out(entry, ledger.placeholder(entry)) for entry in layout.masked}
        for exchange in layout.folded:
            for entry in exchange.entries:
                line = summed_up[entry] if entry in summed_up else ledger.line(entry)
                out[entry.key] = self._out(entry, line, self._plan.runs + 1, words_stay=self._keeps_words(exchange))
        return self._proposal(out, layout.start, reason)

    def mask(self, entries: Collection[Entry], reason: str) -> Proposal:
        """The collection that leaves these pages out with their tool calls in view, however they were before."""
        out = {entry.key: self._out(entry, ledger.placeholder(entry)) for entry in entries}
        return self._proposal(out, min([entry.born for entry in entries]), reason)

    def _proposal(self, out: dict[PageKey, Out], start: int, reason: str) -> Proposal:
        return Proposal(
            out=out,
            thinking=() if self._in_place else self._thinking.shed_from(start),
            collected=self._situation.replies + 1,
            recall=RecallNeed.DECLARED,
            reason=reason,
            keeps_thinking=self._in_place,
        )

    def _out(self, entry: Entry, line: str, run: int = 0, *, words_stay: bool = False) -> Out:
        before = self._plan.out.get(entry.key)
        return Out(entry.handle, line, before.left if before else self._situation.replies, run, words_stay)

    def _lay_out(self, pages: Collection[Entry], major: bool) -> _Layout:
        out, asked = self._plan.out, set(pages)
        leaving = [entry for entry in self.candidates if entry in asked]
        taken = set(leaving)
        if major:
            leaving = [entry for entry in self._table.entries if entry in taken or entry.key in out]
        folded = [
            exchange
            for exchange in dict.fromkeys([entry.exchange for entry in leaving])
            if self.may_fold(exchange) and all(entry in taken or entry.key in out for entry in exchange.entries)
        ]
        taken.difference_update(*[exchange.entries for exchange in folded])
        masked = [entry for entry in leaving if entry in taken and entry.shown.tokens > MASK_TOKENS]
        firsts = [exchange.call for exchange in folded[:1]] + [entry.born for entry in masked[:1]]
        start = min([self._situation.replies, *firsts])
        thoughts = self._thoughts(start, folded)
        return _Layout(folded, masked, thoughts, min(start, thoughts[0].call) if thoughts else start)

    def _is_folded(self, exchange: Exchange) -> bool:
        out = self._plan.out.get(exchange.entries[0].key)
        return out is not None and out.run > 0

    def _keeps_words(self, exchange: Exchange) -> bool:
        """Whether the model said something there that would stay. What has left once does not come back."""
        if self._folds_all or not exchange.narration:
            return False
        return not self._is_folded(exchange) or self._plan.out[exchange.entries[0].key].words_stay

    def _folded_tokens(self, entry: Entry, *, masked: bool = False) -> int:
        exchange = entry.exchange
        narration = exchange.narration_tokens // len(exchange.entries) if self._folds_all else 0
        return entry.tool_call.tokens + (MASK_TOKENS if masked else entry.shown.tokens) + narration - _LINE

    def _thoughts(self, start: int, folded: Sequence[Exchange]) -> Sequence[Thought]:
        if self._in_place:
            return ()
        rewrites_all = self._situation.recall_tool.spoils_prefix(self._plan)
        first = 0 if rewrites_all else min(start, self._view.frontier.call + 1)
        return self._thinking.leaving(self._view.thoughts, first, {exchange.call for exchange in folded})

    def _runs(self, folded: Sequence[Exchange]) -> list[list[Entry]]:
        """The pages of each ledger that was folded before now, in groups that one line can sum up."""
        runs: list[list[Entry]] = []
        reach = -1  # the link at which the last run could go on
        for exchange in folded:
            if self._is_folded(exchange):
                if exchange.link != reach or self._keeps_words(exchange):
                    runs.append([])
                runs[-1] += exchange.entries
                results = self._situation.request.history[exchange.link + 1].message
                reach = exchange.link + 2 if results.blocks == results.results else -1
        return runs
