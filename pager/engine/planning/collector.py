"""Collections: which pages may leave now, what that would cost, and the change that does it.

Like a copying collector's, the cost is that of the survivors: all that follows the first edit is written to the cache
again. Whether that is worth it is the policy's to say.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from pager.core.cache import FIVE_MINUTES, ONE_HOUR
from pager.core.history import Request
from pager.core.models import Model
from pager.engine.pages import ledger
from pager.engine.pages.entry import Entry, Exchange
from pager.engine.pages.table import PageTable
from pager.engine.plan.edits import Edit
from pager.engine.plan.plan import RENDERING, Change, Out, PageKey
from pager.engine.planning import recall_tool as loading
from pager.engine.planning.options import PLAIN, Options
from pager.engine.render.markers import client_markers, has_spare
from pager.engine.render.view import Span, View
from pager.engine.state.beliefs import Beliefs
from pager.engine.state.upstreams import Quirk
from policies import Moment, Page, Quote

# Estimates, in tokens, of what stays behind.
_LINE = 32
_MASK = 60
_LEDGER = 75


@dataclass(frozen=True, slots=True)
class _Layout:
    folded: list[Exchange]
    masked: list[Entry]
    thoughts: list[Span]
    start: int  # the first call whose reply or results change


@dataclass(frozen=True)
class Collector:
    """Finds the pages that may leave one request, and prices their leaving."""

    request: Request
    model: Model
    view: View
    table: PageTable
    beliefs: Beliefs
    recall: loading.RecallTool
    options: Options
    in_place: bool = False  # only results leave, and thinking stays: see `Policy`

    @property
    def call(self) -> int:
        return self.request.history[-1].replies + 1

    @property
    def turn_start(self) -> bool:
        return self.table.turn_began == self.call

    @property
    def is_safe(self) -> bool:
        """Whether a collection now would interrupt no reasoning."""
        history = self.request.history
        if history[-1].message.role == "assistant":  # a reply that is to be continued
            return False
        newest = self.table.since(self.call - 2)
        if any(entry.action == "recall" for entry in newest):
            return False
        reasoning = bool(self.view.thoughts) and self.view.thoughts[-1].call >= self.table.reply_began
        return self.turn_start or not (self.model.binds_thinking and reasoning)

    @cached_property
    def candidates(self) -> list[Entry]:
        table, pins, calls_stay = self.table, self.options.pins, self._calls_stay
        newest = table.entries[-1].exchange.entries if table.entries else []
        needed = {*newest, *[table.faults.referent(entry) for entry in newest if entry.unchanged]}
        entries = [entry for entry in table.resident if not (entry.held or entry in needed)]
        if pins != PLAIN.pins:
            entries = [entry for entry in entries if not pins.hold(entry, entry.file)]
        for entry in entries:
            entry.tokens = entry.shown.tokens - _MASK if calls_stay else _folded_tokens(entry)
        return [entry for entry in entries if entry.tokens > 0]

    def moment(self) -> Moment:
        view = self.view
        return Moment(
            call=self.call,
            turn=self.table.turn,
            turn_start=self.turn_start,
            calls_stay=self._calls_stay,
            context=view.tokens,
            cached=self._cached,
            rent=self._prices[0],
            write=self._prices[1],
            pages=self.candidates,
            frontier=view.frontier.call + 1,
            ledger_tokens=view.ledger_tokens,
            collected=view.plan.collected,
            faults=self.table.faults.calls,
            quote=self.quote,
        )

    def quote(self, pages: Sequence[Page], major: bool) -> Quote:
        # A major one is taken to rewrite all, which spares laying out every page of the history at each call.
        layout, out = self._lay_out(pages, major=False), self.view.plan.out
        start = self.table.entries[0].born if major and out else layout.start
        freed = sum([thought.tokens for thought in layout.thoughts]) + major * self.view.ledger_tokens
        freed += sum([entry.shown.tokens - _MASK for entry in layout.masked])
        previous = -1
        for exchange in layout.folded:
            if not (was := out.get(exchange.entries[0].key)) or not was.run:
                freed += sum([_folded_tokens(entry, masked=entry.key in out) for entry in exchange.entries])
                freed -= _LEDGER * (exchange.call != previous + 1)
            previous = exchange.call
        if not self.view.plan.offers_recall:
            freed -= loading.TOKENS
        read, write = self._prices
        lost = self._cached - self._cached_before(self.view.position_before(start))
        return Quote(freed, lost * (write - read) - freed * write)

    def collect(self, pages: Sequence[Page], major: bool, reason: str, *, forced: bool = False) -> Change | None:
        layout, plan = self._lay_out(pages, major), self.view.plan
        if not (layout.folded or layout.masked or (forced and layout.thoughts)):
            return None
        lines: dict[Entry, str] = {}
        for run in self._runs(layout.folded) if major else ():
            lines |= dict.fromkeys(run, "") | {run[0]: ledger.summary(run)}
        out = {entry.key: self._out(entry, ledger.outcome(entry)) for entry in layout.masked}
        for entry in [entry for exchange in layout.folded for entry in exchange.entries]:
            out[entry.key] = self._out(entry, lines[entry] if entry in lines else ledger.line(entry), plan.runs + 1)
        return self._change(out, layout.start, reason)

    def unfold(self) -> Change:
        """Bring every folded call back, and keep calls from now on."""
        folded = [self.table.by_key[key] for key, out in self.view.plan.out.items() if out.run]
        if not folded:
            return Change(rendering=RENDERING, anchor=self.table.anchor, start=self.call, calls_stay=True)
        start = min(entry.born for entry in folded)
        out = {entry.key: self._out(entry, ledger.outcome(entry)) for entry in folded}
        return self._change(out, start, "auto mode", calls_stay=True)

    def _change(self, out: dict[PageKey, Out], start: int, reason: str, *, calls_stay: bool = False) -> Change:
        last = self.call - 1 if self.model.binds_thinking or self.turn_start else self.table.turn_began - 1
        change = Change(
            rendering=RENDERING,
            anchor=self.table.anchor,
            start=start,
            collected=self.call,
            reason=reason,
            out=out,
            thinking=((start, last),) if start <= last and self.model.sheds_thinking and not self.in_place else (),
            calls_stay=calls_stay,
        )
        if not out:
            return self.recall.declared(self.view.plan, change)
        return self.recall.offered(self.view.plan, change, start, self.table.turn_began)

    def _out(self, entry: Entry, line: str, run: int = 0) -> Out:
        before = self.view.plan.out.get(entry.key)
        return Out(entry.handle, line, before.left if before else self.call - 1, run)

    def _lay_out(self, pages: Sequence[Page], major: bool) -> _Layout:
        plan, offered = self.view.plan, set(pages)
        chosen = [entry for entry in self.candidates if entry in offered]
        leaving = (
            [entry for entry in self.table.entries if entry in offered or entry.key in plan.out] if major else chosen
        )
        taken = set(chosen)
        folded, masked = [], []
        for exchange in dict.fromkeys([entry.exchange for entry in leaving]):
            if self._may_fold(exchange) and all(entry in taken or entry.key in plan.out for entry in exchange.entries):
                folded.append(exchange)
            else:
                masked += [entry for entry in exchange.entries if entry in taken and entry.shown.tokens > _MASK]
        start = min([self.call - 1, *[exchange.call for exchange in folded[:1]], *[page.born for page in masked[:1]]])
        keeps_early_thinking = not self.model.binds_thinking and not self.recall.spoils_prefix(plan)
        first = min(start, self.view.frontier.call + 1) if keeps_early_thinking else 0
        thoughts = self._thoughts(first, folded)
        return _Layout(folded, masked, thoughts, min([start, *[thought.call for thought in thoughts[:1]]]))

    def _may_fold(self, exchange: Exchange) -> bool:
        must_open_turn = self.request.manual_thinking and exchange.call == self.table.turn_began
        return not self._calls_stay and not must_open_turn

    def _thoughts(self, first: int, folded: Iterable[Exchange]) -> list[Span]:
        """The thinking that goes. Where it is not bound to what precedes it, the running turn keeps its own."""
        if self.in_place:
            return []
        if self.model.binds_thinking:
            return self.view.thoughts
        calls, running = {exchange.call for exchange in folded}, self.table.turn_began * self.model.sheds_thinking
        return [thought for thought in self.view.thoughts if first <= thought.call < running or thought.call in calls]

    def _runs(self, folded: Sequence[Exchange]) -> list[list[Entry]]:
        """The pages of each ledger that was folded before now, in groups that one line can sum up."""
        runs: list[list[Entry]] = []
        reach = -1  # the link at which the last run could go on
        for exchange in folded:
            if exchange.entries[0].key in self.view.plan.out:
                if exchange.link != reach:
                    runs.append([])
                runs[-1] += exchange.entries
                results = self.request.history[exchange.link + 1].message
                reach = exchange.link + 2 if results.blocks == results.results else -1
        return runs

    @cached_property
    def _calls_stay(self) -> bool:
        return self.view.plan.calls_stay or self.options.keep_calls or self.in_place

    @cached_property
    def _markers(self) -> dict[int, int]:
        return client_markers(self.view, self.request)

    @cached_property
    def _prices(self) -> tuple[float, float]:
        """Of keeping a token in the view and of sending it anew, in uncached input tokens."""
        is_uncached = Quirk.NO_CACHE in self.beliefs.quirks
        if is_uncached or not self._markers or max(self._markers) <= self.view.starts[0]:
            return 1, 1
        prices = self.model.prices_at(self.view.tokens)
        write = prices.write_1h if self._ttl >= ONE_HOUR else prices.write_5m
        return prices.read / (prices.input or 1), write / (prices.input or 1)

    @cached_property
    def _ttl(self) -> int:
        """Of the last marker after a collection. If that is ours to choose, it is likely to stay as it was."""
        if self.options.retime != "none" and Edit.LIFETIME in self.beliefs.conversation.edits:
            return self.beliefs.conversation.ttl
        return self._markers[max(self._markers)] if self._markers else FIVE_MINUTES

    @cached_property
    def _cached(self) -> int:
        """The tokens of the view that the cache holds."""
        return self._found_before(self.view.prompt.end)

    def _cached_before(self, position: int) -> int:
        """The tokens that would be read from the cache if the view changed after `position`."""
        if self.recall.spoils_prefix(self.view.plan):
            return 0
        if Quirk.REWRITES_ALL in self.beliefs.quirks:
            return 0
        if self.request.caching == "prefix":
            return min(self.view.prompt.tokens[position], self._cached)
        if not has_spare(self.view, self.request) or not self.beliefs.allow(Edit.MARKER):
            position = max([marker for marker in self._markers if marker <= position], default=0)
        return self._found_before(position)

    def _found_before(self, position: int) -> int:
        prompt, asked = self.view.prompt, FIVE_MINUTES if self.beliefs.holds_lifetime else self._ttl
        return prompt.tokens[self.beliefs.cache(self.view).find(prompt, position, 1, self.beliefs.now, asked)]


def _folded_tokens(entry: Entry, *, masked: bool = False) -> int:
    exchange = entry.exchange
    narration = exchange.narration_tokens // len(exchange.entries)
    return entry.tool_call.tokens + (_MASK if masked else entry.shown.tokens) + narration - _LINE
