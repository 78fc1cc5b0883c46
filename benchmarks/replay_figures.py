"""Measures the transcripts of docs/SOURCES.tsv, and writes the figures into docs/replay.md.

python benchmarks/replay_figures.py FOLDER
"""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pager.config import Config
from pager.models import Models
from replay.corpus import Corpus
from replay.executor import LocalPool
from replay.measures.conversation import Job
from replay.measures.figures import Figures
from replay.measures.report import Report, replay
from replay.reports import wording
from replay.simulation.script import Setting
from traces.find import find

PAGE = Path(__file__).parent.parent / "docs" / "replay.md"
POLICIES = ("balanced", "cautious", "frugal", "threshold", "mask", "pichay")
MODEL = "claude-opus-5-6"
FAULTS = ("", "bill", "context", "faults per call", "per eviction", "per page per call", "Pichay's measure")


def main() -> None:
    with LocalPool() as pool:
        corpus = Corpus(find(sys.argv[1:]), pool)

        def measure(policies: Sequence[str], **setting: str) -> Report:
            configs = [Config().choosing(name) for name in policies]
            return replay(corpus, Job(configs, Models(), Setting(**setting), clairvoyant=not setting))

        report = measure(POLICIES)
        settings = {"--needs lenient": {"reading": "lenient"}, "--needs strict": {"reading": "strict"}}
        settings[f"--model {MODEL}"] = {"model": MODEL}
        others = {flag: measure(POLICIES[:1], **setting).summary.policies[0] for flag, setting in settings.items()}
    text = "\n\n".join(sections(report, others))
    page = PAGE.read_text("utf-8")
    PAGE.write_text(re.sub(r"(?s)(?<=<!-- figures -->\n).*(?=\n<!-- end -->)", lambda _: text, page), "utf-8")
    print(text)


def sections(report: Report, others: dict[str, Figures]) -> Iterator[str]:
    summary = report.summary
    yield f"{wording.subject(report)}, each on the model that it was recorded with:"
    yield table(wording.WAYS, wording.ways(report))
    yield f"Under `{POLICIES[0]}`:"
    yield table(wording.GROUPS, wording.groups(summary))
    yield "\n".join(f"- {topic}: {text}" if topic else f"  ({text})" for topic, text in wording.findings(summary))
    yield "How much hangs on the reading of *needs*, on the model, and on the measure:"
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
    main()
