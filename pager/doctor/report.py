"""What `doctor --live` prints. It is made to be pasted into a report, so it has only our own words, and figures."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Literal

import msgspec

from pager.core.formatting import columns, dollars
from pager.doctor.experiments.caching import FURTHEST
from pager.doctor.experiments.observations import Observation
from pager.doctor.finding import Finding
from pager.engine.state.upstreams import meaning_of

_CANARY = ("fold", "recall", "cache", "thinking")
# What any other finding says may name a path, a host or a policy of the user's.
_NAMES_NOTHING = {
    *[(check, "ok") for check in ("agent", "settings", "install", "store", "canary", "AWS", "record")],
    *[(check, status) for check in _CANARY for status in ("ok", "warning", "failure")],
    ("agent", "warning"),
}
_WHEN_SOUND = {"config": "valid", "CA": "valid", "upstream": "it answers"}
_WITHHELD = "Run `ctxpager doctor` without --live to see why. Its answer may name your paths and hosts."


class Row(msgspec.Struct, frozen=True):
    """One assumption, with what was expected beside what was observed."""

    name: str
    assumption: str
    expected: bool | int
    observed: bool | int | None
    result: Literal["holds", "differs", "untested"]
    note: str  # what follows from a difference, or why it was not tested


class LiveReport(msgspec.Struct, frozen=True):
    """What the experiments found."""

    model: str
    upstream: str  # its kind
    through: Literal["key", "claude"]
    cost: float | None
    assumptions: list[Row]
    version: str = version("ctxpager")


def shareable(finding: Finding) -> Finding:
    """The finding with nothing private in it."""
    if (finding.check, finding.status) in _NAMES_NOTHING:
        return finding
    detail = _WHEN_SOUND.get(finding.check, "sound") if finding.status == "ok" else _WITHHELD
    return Finding(finding.check, finding.status, detail)


def row_of(observation: Observation) -> Row:
    assumption, observed = observation.assumption, observation.observed
    fields = (assumption.name, assumption.claim, assumption.expected, observed)
    if observation.differs:
        return Row(*fields, "differs", _consequence(observation))
    return Row(*fields, "holds" if observation.holds else "untested", observation.untested)


def lines(report: LiveReport) -> Iterator[str]:
    """The table, and under it what follows from each difference and why the rest was not tested."""
    way = "with a key" if report.through == "key" else "through Claude Code"
    cost = "" if report.cost is None else f" It cost {dollars(report.cost)} at list prices."
    yield f"ctxpager {report.version} tested {report.model} at {report.upstream}, {way}.{cost}"
    yield ""
    table = [["Name", "Assumption", "Expected", "Observed", ""]]
    for row in report.assumptions:
        remark = "differs" if row.result == "differs" else ""
        table.append([row.name, row.assumption, _in_words(row.expected), _in_words(row.observed), remark])
    yield from columns(table, left=(0, 1, 2, 3, 4))
    names: dict[tuple[str, str], list[str]] = {}
    for row in sorted(report.assumptions, key=lambda row: row.result):
        if row.note:
            names.setdefault((row.result, row.note), []).append(row.name)
    if names:
        yield ""
    for (result, note), each in names.items():
        yield f"{'Differs' if result == 'differs' else 'Not tested'} ({', '.join(each)}): {note}."


def _consequence(observation: Observation) -> str:
    assumption = observation.assumption
    if assumption.otherwise:
        return f"the upstream {meaning_of(assumption.otherwise)}"
    return assumption.consequence


def _in_words(value: bool | int | None) -> str:
    if value is None:
        return "not tested"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value} or more" if value == FURTHEST else str(value)
