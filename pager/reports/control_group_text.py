"""The comparison with the control group as lines and rows, for a terminal and for the dashboard."""

from collections.abc import Callable, Iterator

from pager.core.formatting import columns, count
from pager.reports.control_group import FEWEST_SESSIONS, Comparison, Measure


def lines(comparison: Comparison | None) -> Iterator[str]:
    """All of it for a terminal, after an empty line. Nothing if there is no experiment."""
    if not comparison:
        return
    yield from ["", introduction(comparison)]
    if comparison.enough_data:
        yield from columns(rows(comparison))
    yield from warnings(comparison)


def introduction(comparison: Comparison) -> str:
    """What is compared, or that there is too little of it."""
    control, paged = comparison.control, comparison.paged
    sizes = f"{count(control.sessions, 'untouched session')} and {count(paged.sessions, 'paged one')}"
    if not comparison.enough_data:
        return f"Control group: too little data so far, with {sizes}. Each group needs {FEWEST_SESSIONS}."
    return f"Control group: measured on {sizes}. Where an interval includes 0, the change may be chance."


def rows(comparison: Comparison) -> list[list[str]]:
    """A table of the four measures, with its titles."""

    def share(change: float) -> str:
        return f"{change:+.1%}"

    def in_100(rate: float) -> str:
        return f"{100 * rate:.1f}"

    def more_in_100(change: float) -> str:
        return f"{100 * change:+.1f}"

    return [
        ["", "Untouched", "Paged", "Change", "95% interval"],
        ["Cost per turn", *_cells(comparison.cost_per_turn, "${:,.3f}".format, share)],
        ["Calls per turn", *_cells(comparison.calls_per_turn, "{:,.2f}".format, share)],
        ["Failed edits in 100 turns", *_cells(comparison.failed_edits_per_turn, in_100, more_in_100)],
        ["Interruptions in 100 turns", *_cells(comparison.interruptions_per_turn, in_100, more_in_100)],
    ]


def warnings(comparison: Comparison) -> list[str]:
    """What the user should act on."""
    calls = comparison.calls_per_turn
    if not calls.has_risen:
        return []
    return [
        f"Warning: with paging the model takes {calls.change:.0%} more calls for each turn than in the control group. "
        'If the cost per turn has not fallen, try `preset = "cautious"` or `"exact"`.'
    ]


def _cells(measure: Measure, figure: Callable[[float], str], change: Callable[[float], str]) -> list[str]:
    figures = ["-" if each is None else figure(each) for each in (measure.control, measure.paged)]
    if measure.change is None or measure.interval is None:
        return [*figures, "-", "too little data"]
    return [*figures, change(measure.change), " to ".join(map(change, measure.interval))]
