"""From a decided plan to the step that goes upstream: its cache markers, and the forecasts of its usage."""

from collections.abc import Container, Iterable

from msgspec.structs import replace

from pager.core.cache import Usage
from pager.core.tool_names import OUR_TOOLS
from pager.engine.accounts.step import Step
from pager.engine.plan.parts import PageKey
from pager.engine.planning.interface import Pass
from pager.engine.planning.planner import Planner
from pager.engine.planning.situation import Situation
from pager.engine.render.baseline import compaction_threshold
from pager.engine.render.markers import client_markers, with_markers
from pager.engine.state.forecast import last_requests_entries
from pager.engine.state.records import Record


def make_step(planner: Planner, record: Record, passes: Iterable[Pass]) -> Step:
    """The step of one request, whose plan is final. The marker passes among `passes` are run here."""
    situation = planner.situation
    setup, view, plan = situation.setup, situation.view, situation.plan
    baseline = situation.branch.baseline if setup.live else None
    compacting = _render_baseline(planner) if baseline else None
    asked = client_markers(view, situation.request)
    markers, marker_edits = planner.decide_markers(passes, asked)
    changed = {position: markers.get(position, 0) for position, _ in markers.items() ^ asked.items() if setup.live}
    request, tools, messages = with_markers(setup.dialect, view, situation.request, changed)
    collection = next((change.reason for change in plan.since(planner.inherited) or () if change.collected), "")
    beliefs = situation.beliefs
    return Step(
        request,
        situation.model,
        beliefs.now,
        situation.conversation,
        record,
        tools,
        messages,
        markers,
        edits=plan.edits | marker_edits,
        forecasts=beliefs.forecasts(view, markers, baseline),
        view_tokens=view.tokens,
        upstream=beliefs.upstream,
        quirks=beliefs.quirks,
        shared=view.shared,
        compaction=baseline.compaction if baseline else None,
        compacting=compacting,
        follows_repeats=not setup.in_shadow and _follows_repeats(situation),
        is_mid_thought=situation.is_mid_thought,
        trial=situation.trial,
        may_edit=situation.may_edit,
        can_shrink=situation.may_edit and _has_loose_pages(situation),
        in_shadow=setup.in_shadow,
        off=situation.off,
        collection=collection,
        uncollected=planner.uncollected if collection else None,
        pages_out=len(plan.out) - len(planner.inherited.out),
        failures=situation.failures,
    )


def _render_baseline(planner: Planner) -> Usage | None:
    """If only we have kept the client from compacting just now, returns the input of its request for that."""
    situation, in_shadow = planner.situation, planner.situation.setup.in_shadow
    request, model, conversation = situation.request, situation.model, situation.conversation
    baseline = situation.branch.baseline
    repeats: Container[PageKey] = () if in_shadow else situation.table.faults.repeats
    baseline.render(request, model, conversation.compaction, repeats)
    if conversation.baseline_cache is None:
        entries = last_requests_entries(baseline.view, baseline.markers, conversation.used)
        planner.assume(replace(conversation, baseline_cache=entries))
    is_spared = situation.view.tokens < compaction_threshold(model) / conversation.scale < baseline.view.tokens
    if in_shadow or not request.is_main or not is_spared:
        return None
    if not (compaction := baseline.compacted(request.history)):
        return None
    usage = situation.beliefs.forecast_without(baseline).usage
    baseline.render(request, model, compaction, repeats)
    return usage


def _has_loose_pages(situation: Situation) -> bool:
    """Whether a forced collection would find anything to take out."""
    newest = situation.table.entries[-1].exchange if situation.table.entries else None
    has_pages = any(not entry.held and entry.exchange is not newest for entry in situation.table.resident)
    return has_pages or bool(situation.thinking.sheddable(situation.view.thoughts))


def _follows_repeats(situation: Situation) -> bool:
    """Whether the newest reply did nothing but fetch pages that were out, and not only by our own tools."""
    table = situation.table
    theirs = [entry for entry in table.since(situation.replies - 1) if not entry.tool.startswith(OUR_TOOLS)]
    return bool(theirs) and all(entry.key in table.faults.repeats for entry in theirs)
