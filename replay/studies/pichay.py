"""The policy of "The Missing Memory Hierarchy", by that work's own measures and by the bill."""

from collections import Counter
from collections.abc import Collection, Sequence
from importlib.metadata import version
from statistics import median
from typing import NamedTuple

import msgspec

from pager.core.formatting import count
from pager.core.models import Prices
from replay.corpus import Corpus
from replay.measures.assumptions import assumed_tools
from replay.measures.conversation import Conversation, Job
from replay.measures.figures import Figures, figures
from replay.measures.report import FORMAT, Parameters, policy
from replay.measures.tally import ratio
from replay.reports import wording
from replay.reports.brief import Brief
from replay.reports.tables import Table
from replay.studies import Outcome
from traces.trace import Trace


class Measure(msgspec.Struct):
    key: str
    measure: str
    paper: float | None
    ours: float


# For each key: what it counts, what was published, and how both are written.
_MEASURES = {
    "rereads_per_page_call": ("Re-reads per page out, counted at each call", 0.000254, ".4%"),
    "rereads_per_eviction": ("Re-reads per distinct eviction *", 0.051, ".1%"),
    "best_context_saved": ("Context removed from the best single request", 0.93, ".0%"),
    "amplification": ("Times that a result is sent, median", 84, ".0f"),
    "cache_hit_rate": ("Input read from the cache, with the policy *", 0.44, ".0%"),
    "cache_hit_rate_without": ("Input read from the cache, without it *", 0.92, ".0%"),
    "context_saved": ("Context removed from all requests", None, ".0%"),
    "fault_rate": ("Calls that need a page that is out", None, ".1%"),
    "bill": ("Bill, as a ratio to that without paging", None, ".2f"),
}
_NOTES = (
    ("*", "From the sample and the notes published with its code."),
    ("Faults", "The paper counts only a repeated Read; replay counts every need."),
)


class _Seen(NamedTuple):
    conversation: Conversation
    best_context_saved: float
    amplification: float
    cached: int
    cached_without: int
    warnings: Counter[str]
    prices: dict[str, Prices]


class PichayStudy:
    def __init__(self, job: Job) -> None:
        self._job = job

    def __call__(self, trace: Trace, repeated: Collection[str]) -> _Seen:
        made = self._job(trace, repeated)
        [run], unpaged = made.runs, made.unpaged
        kept = min(ratio(*pair, of_nothing=1) for pair in zip(run.contexts, unpaged.contexts, strict=True))
        return _Seen(
            made.conversation, 1 - kept, _amplification(trace), run.cached, unpaged.cached, made.warnings, made.prices
        )

    def run(self, corpus: Corpus) -> Outcome:
        seen = list(corpus.map(self))
        made = figures("pichay", [each.conversation for each in seen], policy(0))
        made.settings = self._job.contenders[0].settings()
        ours = _ours(seen, made)
        measures = [Measure(key, text, paper, ours[key]) for key, (text, paper, _) in _MEASURES.items()]
        table = [
            (text, "-" if paper is None else format(paper, form), format(ours[key], form))
            for key, (text, paper, form) in _MEASURES.items()
        ]
        calls = sum([each.conversation.calls for each in seen])
        subject = f"Pichay's policy on {count(len(seen), 'conversation')}, {count(calls, 'call')}"
        headline = (
            f"It removes {max(1 - made.context, 0):.0%} of the context, and multiplies the bill by {made.bill:.2f}."
        )
        assumed = assumed_tools([each.conversation.assumed_tools for each in seen])
        notes = [*_NOTES, *wording.assumed(assumed, self._job.setting.client)]
        brief = Brief("Study", subject, headline, ("", "paper", "here"), table, notes)
        warnings = dict(sum([each.warnings for each in seen], corpus.warnings))
        prices = {model: listed for each in seen for model, listed in each.prices.items()}
        json = {
            "format": FORMAT,
            "bill": made.bill,
            "context": made.context,
            "fault_rate": made.fault_rate,
            "version": version("ctxpager"),
            "parameters": Parameters.of(self._job, prices),
            "study": measures,
            "policies": [made],
            "assumed_tools": assumed,
            "skipped": corpus.skipped,
            "warnings": warnings,
        }
        return Outcome(json, Table.of(Measure, measures), warnings, brief.show, lambda path: brief.write(path, {}))


def _ours(seen: Sequence[_Seen], made: Figures) -> dict[str, float]:
    paged = sum([each.conversation.policies[0].context for each in seen])
    unpaged = sum([each.conversation.unpaged.context for each in seen])
    return {
        "rereads_per_page_call": made.faults.rereads_per_page_call,
        "rereads_per_eviction": ratio(made.faults.rereads, made.faults.evictions),
        "best_context_saved": max([each.best_context_saved for each in seen]),
        "amplification": median([each.amplification for each in seen if each.amplification] or [0]),
        "cache_hit_rate": ratio(sum([each.cached for each in seen]), paged),
        "cache_hit_rate_without": ratio(sum([each.cached_without for each in seen]), unpaged),
        "context_saved": 1 - made.context,
        "fault_rate": made.fault_rate,
        "bill": made.bill,
    }


def _amplification(trace: Trace) -> float:
    """The bytes of results in all requests without paging, over those of the results themselves."""
    held, sent, made = [0], 0, 0  # `held` is by the length of the history
    for call in trace.calls:
        del held[call.keep + 1 :]
        for message in call.added:
            results = [block.get("content") for block in message["content"] if block["type"] == "tool_result"]
            size = sum([len(msgspec.json.encode(result)) for result in results])
            held.append(held[-1] + size)
            made += size
        sent += held[-1]
        held.append(held[-1])
    return ratio(sent, made)
