"""From a decided plan to the step that goes upstream: its cache markers, and the forecasts of its usage."""

from dataclasses import dataclass

from msgspec.structs import replace

from pager.core.cache import Usage
from pager.engine.accounts.step import Step
from pager.engine.passes.choose_lifetimes import Lifetimes
from pager.engine.plan.edits import Edit, edits_in_force
from pager.engine.plan.wording import OUR_TOOLS
from pager.engine.planning.planner import Planner
from pager.engine.render.baseline import compaction_threshold
from pager.engine.render.markers import client_markers, may_retime, spare_marker, with_markers
from pager.engine.state.forecast import last_requests_entries
from pager.engine.state.records import Record
from pager.engine.state.upstreams import Quirk


@dataclass(frozen=True, slots=True)
class Sending:
    """Makes the step of one request, once its planner has done."""

    planner: Planner
    live: bool  # if not, the messages lack our markers and there is no baseline
    in_shadow: bool  # the history is sent instead: nothing in it is our doing, and the client compacts for itself

    def step(self, record: Record) -> Step:
        planner, view = self.planner, self.planner.branch.view
        baseline = planner.branch.baseline if self.live else None
        compacting = self._render_baseline() if baseline else None
        asked = client_markers(view, planner.request)
        markers = self._markers(asked)
        changed = {position: ttl for position, ttl in markers.items() if asked.get(position) != ttl and self.live}
        request, tools, messages = with_markers(planner.dialect, view, planner.request, changed)
        return Step(
            request,
            planner.model,
            planner.beliefs.now,
            planner.conversation,
            record,
            tools,
            messages,
            markers,
            edits=edits_in_force(record.plan, asked, markers),
            forecasts=planner.beliefs.forecasts(view, markers, baseline),
            view_tokens=view.tokens,
            upstream=planner.beliefs.upstream,
            quirks=planner.beliefs.quirks,
            shared=view.shared,
            compaction=baseline.compaction if baseline else None,
            compacting=compacting,
            follows_repeats=not self.in_shadow and self._follows_repeats(),
            lengthened=any(markers[position] > ttl for position, ttl in asked.items()),
            in_shadow=self.in_shadow,
            off=planner.off,
            failures=planner.failures,
        )

    def _markers(self, asked: dict[int, int]) -> dict[int, int]:
        """The client's, with ours and with our times to live."""
        planner = self.planner
        request, beliefs, view = planner.request, planner.beliefs, planner.branch.view
        markers, cache, now = asked, beliefs.cache(view), beliefs.now
        scope = planner.options.retime if planner.may_save and beliefs.allow(Edit.LIFETIME) else "none"
        # In a frozen plan the stretch would only grow, and the next pause would cost more than to end it now.
        is_holding = beliefs.holds_lifetime and not planner.is_frozen
        retiming = scope != "none" or is_holding
        if planner.plan.wording and beliefs.allow(Edit.MARKER):
            markers = markers | spare_marker(view, request, cache, now, retiming=retiming)
        if retiming and may_retime(planner.dialect, view, request):
            pauses = planner.conversation.pauses.after(now - planner.conversation.used)
            expires = self.in_shadow or Quirk.LONG_LIFE in beliefs.upstream.refuted
            lifetimes = Lifetimes(view, cache, now, pauses, planner.model.prices, expires)
            markers = lifetimes.choose(markers, scope, is_holding=is_holding)
        return markers

    def _render_baseline(self) -> Usage | None:
        """If only we have kept the client from compacting just now, returns the input of its request for that."""
        planner = self.planner
        request, model, branch, conversation = planner.request, planner.model, planner.branch, planner.conversation
        baseline, repeats = branch.baseline, () if self.in_shadow else branch.table.faults.repeats
        baseline.render(request, model, conversation.compaction, repeats)
        if conversation.baseline_cache is None:
            entries = last_requests_entries(baseline.view, baseline.markers, conversation.used)
            planner.assume(replace(conversation, baseline_cache=entries))
        is_spared = branch.view.tokens < compaction_threshold(model) / conversation.scale < baseline.view.tokens
        if self.in_shadow or not request.is_main or not is_spared:
            return None
        if not (compaction := baseline.compacted(request.history)):
            return None
        usage = planner.beliefs.forecast_without(baseline).usage
        baseline.render(request, model, compaction, repeats)
        return usage

    def _follows_repeats(self) -> bool:
        """Whether the newest reply did nothing but fetch pages that were out, and not only by our own tools."""
        table = self.planner.branch.table
        newest = table.since(self.planner.request.history[-1].replies - 1)
        theirs = [entry for entry in newest if not entry.tool.startswith(OUR_TOOLS)]
        return bool(theirs) and all(entry.key in table.faults.repeats for entry in theirs)
