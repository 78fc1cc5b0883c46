"""Which conversations to tune on, and which to hold out. It depends on their sizes, and never on their scores."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pager.core.errors import UserError
from pager.core.formatting import count
from replay.tuning.scores import Subject

FEWEST = 2  # sessions on each side


class Split(NamedTuple):
    tuning: list[Subject]
    validation: list[Subject]
    by_project: bool


def split(subjects: Sequence[Subject]) -> Split:
    """About a third of the calls are held out: whole projects if that leaves enough on each side, else sessions."""
    if (sessions := _sessions(subjects)) < 2 * FEWEST:
        raise UserError(
            f"Too few traces to validate on: {count(sessions, 'session')}, and it takes {2 * FEWEST}, "
            f"{FEWEST} to tune on and {FEWEST} others to check the result on. Name more traces."
        )
    projects = {subject.session: subject.project for subject in reversed(subjects)}  # a subagent may work elsewhere
    tuning, validation = _deal(subjects, lambda subject: projects[subject.session])
    if min(_sessions(tuning), _sessions(validation)) >= FEWEST:
        return Split(tuning, validation, by_project=True)
    return Split(*_deal(subjects, lambda subject: subject.session), by_project=False)


def _deal(subjects: Sequence[Subject], name: Callable[[Subject], str]) -> tuple[list[Subject], list[Subject]]:
    """The largest group first, each to the side that needs it more."""
    groups = defaultdict(list)
    for subject in subjects:
        groups[name(subject)].append(subject)
    tuning, validation = list[Subject](), list[Subject]()
    for group in sorted(groups.values(), key=lambda group: -_calls(group)):
        needs = [
            (min(_sessions(side), FEWEST), _calls(side) * weight) for side, weight in ((tuning, 1), (validation, 2))
        ]
        (tuning if needs[0] <= needs[1] else validation).extend(group)
    return tuning, validation


def _calls(subjects: Sequence[Subject]) -> int:
    return sum([subject.calls for subject in subjects])


def _sessions(subjects: Sequence[Subject]) -> int:
    return len({subject.session for subject in subjects})
