"""Measures the transcripts of docs/SOURCES.tsv, and writes the figures into docs/measurements.md.

python benchmarks/replay_figures.py TYPICAL LONG

Each argument is a folder with one of its two sets.
"""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pager.core.cache import FIVE_MINUTES, ONE_HOUR
from pager.core.models import Models
from pager.home.config import Config
from replay.contenders import Contender
from replay.corpus import Corpus
from replay.executor import LocalPool
from replay.measures.conversation import Job
from replay.measures.figures import Figures
from replay.measures.report import Report, replay
from replay.reports import wording
from replay.reports.rows import conversation_rows
from replay.simulation.script import Setting
from traces.find import find

PAGE = Path(__file__).parent.parent / "docs" / "measurements.md"
POLICIES = ("balanced", "cautious", "frugal", "exact", "threshold", "mask", "pichay")
MODEL = "claude-opus-5-6"
FAULTS = ("", "bill", "context", "faults per call", "per eviction", "per page per call", "Pichay's measure")
LOGINS = {"subscription": ONE_HOUR, "API key": FIVE_MINUTES}
USERS = ("", "policy", "bill (95%)", "median", "worst", "losers", "context", "faults")
LOSER = 1.02  # a conversation's bill above this counts as a loss


def measure(corpus: Corpus, policies: Sequence[str], setting: Setting, *, clairvoyant: bool = False) -> Report:
    contenders = [Contender.of(Config().choosing(name)) for name in policies]
    return replay(corpus, Job(contenders, Models(), setting, clairvoyant))


def main(typical_folder: str, long_folder: str) -> None:
    with LocalPool() as pool:
        typical, long = (Corpus(find([folder]), pool) for folder in (typical_folder, long_folder))
        parts = ["#### Typical sessions", *default_user(typical, POLICIES[:5])]
        recorded = measure(typical, POLICIES[:1], Setting())
        parts += [f"As they were recorded, the bill is {recorded.summary.bill:.2f}:", findings(recorded)]
        parts += ["#### Long sessions", *default_user(long, POLICIES[:1])]
        settings = {f"--needs {reading}": Setting(reading=reading) for reading in ("lenient", "strict")}
        others = {flag: measure(long, POLICIES[:1], setting).summary.policies[0] for flag, setting in settings.items()}
        parts += sections(measure(long, POLICIES, Setting(), clairvoyant=True), others)
    text = "\n\n".join(parts)
    page = PAGE.read_text("utf-8")
    PAGE.write_text(re.sub(r"(?s)(?<=<!-- figures -->\n).*(?=\n<!-- end -->)", lambda _: text, page), "utf-8")
    print(text)


def default_user(corpus: Corpus, policies: Sequence[str]) -> Iterator[str]:
    """Claude Code as it comes: in auto mode, on its default model."""
    lines = []
    for login, lifetime in LOGINS.items():
        report = measure(corpus, policies, Setting(MODEL, auto_mode=True, lifetime=lifetime))
        lines += [[login, *user_cells(report, figures)] for figures in report.summary.policies]
    yield f"{wording.subject(report)}, all in auto mode:"
    yield table(USERS, lines)


def user_cells(report: Report, figures: Figures) -> list[str]:
    bills = [row.bill for row in conversation_rows(report) if row.policy == figures.name]
    losers = len([bill for bill in bills if bill > LOSER]) / len(bills)
    low, high = figures.intervals["bill"]
    spread = [f"{figures.bill:.2f} ({low:.2f}-{high:.2f})", f"{figures.median_bill:.2f}", f"{figures.worst_bill:.2f}"]
    return [figures.name, *spread, f"{losers:.0%}", f"{figures.context:.2f}", f"{figures.fault_rate:.1%}"]


def findings(report: Report) -> str:
    notes = wording.findings(report.summary, report.summary.policies[0])
    return "\n".join(f"- {topic}: {text}" if topic else f"  ({text})" for topic, text in notes)


def sections(report: Report, others: dict[str, Figures]) -> Iterator[str]:
    summary = report.summary
    yield f"{wording.subject(report)}, each in the mode, with the lifetime and on the model that it was recorded with:"
    yield table(wording.WAYS, wording.ways(report))
    yield f"Under `{POLICIES[0]}`:"
    yield table(wording.GROUPS, wording.groups(summary.policies[0]))
    yield findings(report)
    yield "How much hangs on the reading of *needs*, and on the measure:"
    rows = {f"`{POLICIES[0]}`": summary.policies[0], **{f"with `{flag}`": each for flag, each in others.items()}}
    yield table(FAULTS, [fault_cells(*row) for row in (rows | {f"`{POLICIES[-1]}`": summary.policies[-1]}).items()])


def fault_cells(name: str, figures: Figures) -> list[str]:
    faults = figures.faults
    rates = (
        f"{faults.per_call:.1%} {faults.per_eviction:.1%} {faults.per_page_call:.4%} {faults.rereads_per_page_call:.4%}"
    )
    return [name, f"{figures.bill:.2f}", f"{figures.context:.2f}", *rates.split()]


def table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["--:"] * (len(titles) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (titles, rule, *rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
