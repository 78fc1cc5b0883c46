"""What came of a tuning, in words and plots."""

from collections.abc import Iterator

from pager.core.formatting import count
from replay.reports import wording
from replay.reports.brief import Brief
from replay.tuning.verdict import Side, Verdict

_WIDTH, _HEIGHT = 60, 9


def brief(verdict: Verdict) -> Brief:
    tuning, validation = verdict.tuning, verdict.validation
    same = (tuning.present, validation.present) == (tuning.default, validation.default)
    rows = []
    for way in ("present", "best") if same else ("present", "default", "best"):
        tuned, held = getattr(tuning, way), getattr(validation, way)
        cells = f"{tuned.bill:.3f}", f"{tuned.fault_rate:.1%}", f"{held.bill:.3f}", f"{held.fault_rate:.1%}"
        rows.append((way, *cells, f"{held.worst_bill:.2f}"))
    conversations = count(tuning.conversations + validation.conversations, "conversation")
    return Brief(
        "Tuning",
        f"{verdict.policy}, {count(len(verdict.trials), 'trial')}, {conversations}",
        _headline(verdict),
        ("", "tuned on: bill", "faults", "held out: bill", "faults", "worst bill"),
        rows,
        list(_notes(verdict)),
        list(_scatter(verdict)),
    )


def figures(verdict: Verdict) -> dict[str, object]:
    from pager.reports.charts import plots

    def marks(side: Side) -> list[tuple[str, float, float]]:
        return [(name, way.fault_rate, way.bill) for name, way in (("present", side.present), ("best", side.best))]

    tuning, validation = verdict.tuning, verdict.validation
    trials = [(_changes(verdict, each.parameters), each.fault_rate, each.bill) for each in verdict.trials]
    return {
        "Bill against faults, tuned on": plots.bill_against_faults(trials, marks(tuning), tuning.max_fault_rate),
        "Held out": plots.bill_against_faults([], marks(validation), validation.max_fault_rate),
    }


def _headline(verdict: Verdict) -> str:
    tuning, held = verdict.tuning, verdict.validation
    if verdict.better and held.best.bill < held.present.bill:
        return (
            f"Better on the held-out conversations: the bill goes from {held.present.bill:.3f} to {held.best.bill:.3f}."
        )
    if verdict.better:
        return "Within the limit on faults, which the present settings are not. The bill is no lower."
    if tuning.best.fault_rate > tuning.max_fault_rate:
        return f"No trial kept faults within {tuning.max_fault_rate:.1%}. Raise --max-fault-rate or --trials."
    if verdict.parameters == verdict.present:
        return "No trial beat the present settings."
    if held.best.fault_rate > held.max_fault_rate:
        return "The best trial faults too often on the held-out conversations."
    rival = "default" if held.default.bill < held.present.bill else "present settings"
    return f"The best trial did not beat the {rival} on the held-out conversations."


def _notes(verdict: Verdict) -> Iterator[tuple[str, str]]:
    tuning, held = verdict.tuning, verdict.validation
    whose = f"of {', '.join(held.projects) or 'no named project'}"
    whose = whose if verdict.by_project else "of the same projects: too few to hold one out"
    yield "Held out", f"{count(held.conversations, 'conversation')} {whose}"
    yield (
        "Limit",
        f"faults at {tuning.max_fault_rate:.1%} of calls tuned on, {held.max_fault_rate:.1%} of those held out",
    )
    yield from wording.assumed(verdict.assumed_tools)
    if verdict.parameters != verdict.present:
        yield "Best", _changes(verdict, verdict.parameters)
    yield "Config", f"written to {verdict.written}" if verdict.written else "not written"


def _changes(verdict: Verdict, parameters: dict[str, int | float]) -> str:
    return ", ".join(f"{name}={value}" for name, value in parameters.items() if value != verdict.present[name])


def _scatter(verdict: Verdict) -> Iterator[str]:
    tuning = verdict.tuning
    points = [(".", each.fault_rate, each.bill) for each in verdict.trials]
    points += [(mark, way.fault_rate, way.bill) for mark, way in (("B", tuning.best), ("P", tuning.present))]
    low, high = min(bill for *_, bill in points), max(bill for *_, bill in points)
    most = max(faults for _, faults, _ in points)
    grid = [[" "] * (_WIDTH + 1) for _ in range(_HEIGHT + 1)]
    for mark, faults, bill in points:
        grid[round((high - bill) / (high - low or 1) * _HEIGHT)][round(faults / (most or 1) * _WIDTH)] = mark
    yield "  bill   (. a trial, P present, B best)"
    for index, row in enumerate(grid):
        label = f"{high if index == 0 else low:.3f}" if index in (0, _HEIGHT) else ""
        yield f"{label:>6} |{''.join(row).rstrip()}"
    yield f"{'':>6} +{'-' * (_WIDTH + 1)}"
    yield f"{'':>8}0%{'calls that fault':^{_WIDTH - 7}}{most:>6.1%}"
