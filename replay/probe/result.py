"""Probing each sample in turn. Whatever ends that early, what was paid for is reported."""

from collections import Counter
from collections.abc import Callable, Sequence

import msgspec

from pager.core.errors import UserError
from pager.core.formatting import count, dollars
from replay.probe.agreement import Agreement, Estimate, agreements
from replay.probe.asking import Asker, AtTheCap, Replies, Unusable
from replay.probe.samples import Sample
from replay.reports.brief import Brief

FORMAT = 1
CAP, INTERRUPTED = "the next request could have passed the cap", "it was interrupted"
_CAVEAT = "One step, without earlier thinking. Calls of a conversation are taken as independent."


class Result(msgspec.Struct):
    """What `probe --json` prints."""

    format: int
    sampled: int
    compared: int
    recalled: int  # of those, the ones at which the model recalled before its step
    dollars: float
    stopped: str | None  # why it ended early
    agreement: dict[str, Agreement]
    unusable: dict[str, int]


def probe(asker: Asker, samples: Sequence[Sample], on_sample: Callable[[int], None]) -> Result:
    done: list[Replies] = []
    unusable, stopped = Counter[str](), None
    try:
        for number, sample in enumerate(samples, 1):
            try:
                done.append(asker.compare(sample))
            except Unusable as reason:
                unusable[f"calls not compared, since {reason}"] += 1
            on_sample(number)
    except AtTheCap:
        stopped = CAP
    except KeyboardInterrupt:
        stopped = INTERRUPTED
    except UserError as error:
        stopped = str(error)
    made = agreements([(each.full, each.again, each.view) for each in done]) if done else {}
    recalled = len([each for each in done if each.recalls])
    return Result(FORMAT, len(samples), len(done), recalled, asker.spent, stopped, made, dict(unusable))


def brief(result: Result) -> Brief:
    def share(made: Estimate) -> str:
        return f"{made.rate:.0%} ({made.low:.0%}-{made.high:.0%})"

    def points(made: Estimate) -> str:
        return f"{made.rate * 100:+.0f} ({made.low * 100:+.0f} to {made.high * 100:+.0f})"

    main = result.agreement["targets"]
    rows = [(level, share(m.noise), share(m.view), points(m.difference)) for level, m in result.agreement.items()]
    notes = [("Recalls", f"at {result.recalled} of the calls, before the step")]
    if main.difference.low <= 0 <= main.difference.high:
        notes.append(("Noise", "for targets, so few calls can't tell the view from chance"))
    return Brief(
        "Probe",
        f"{result.compared} of {count(result.sampled, 'sampled call')} compared, for {dollars(result.dollars)}",
        f"Same step at {main.view.rate:.0%} of calls with the view, and {main.noise.rate:.0%} with the history again.",
        ("Same", "full history again (95%)", "view (95%)", "difference, points"),
        rows,
        notes,
        caveat=_CAVEAT,
    )
