"""A running sum of each conversation's events, written with them, so that no report has to read them all."""

from datetime import date

import msgspec

from pager.core.events import Event
from pager.core.experiment import Work
from pager.core.quotas import Quota
from pager.core.totals import Totals

_MAX_DAYS = 400  # older ones are added to the oldest that is kept
_MAX_NOTES = 16
_MAX_SESSIONS = 8

type Notes = dict[str, tuple[int, float]]
"""How often each thing was said and when it last was, the latest last."""


class Summary(msgspec.Struct, omit_defaults=True):
    """The sum of some events.

    The times in `used` and `days` are the events' own, which a replay sets. All others are the system's.
    """

    used: float = 0.0
    noted: float = 0.0
    days: dict[int, Totals] = {}  # by the ordinal of the local date
    path: str = ""  # which tells the dialect
    model: str = ""
    failures: Notes = {}
    untouched: Notes = {}
    warnings: list[str] = []  # those of its latest request
    quotas: dict[str, Quota] = {}  # the latest that were reported
    quoted: float = 0.0
    effects: dict[str, float] = {}  # what each saved
    work: Work = Work()  # counted only in the two groups of the experiment
    sessions: list[str] = []  # in which it has gone on, the latest first. A fork or `/background` begins another

    def add(self, event: Event, now: float) -> None:
        """Count one more event, which is noted at the time `now`."""
        day = day_of(event.time)
        self.days[day] = self.days.get(day, Totals()) + Totals.of(event)
        if len(self.days) > _MAX_DAYS:
            oldest = self.days.pop(min(self.days))
            self.days[min(self.days)] += oldest
        self.used, self.noted, self.warnings = max(self.used, event.time), now, event.warnings
        self.path, self.model = event.path, event.model or self.model
        if event.conversation and event.session:
            self.sessions = list(dict.fromkeys([event.session, *self.sessions]))[:_MAX_SESSIONS]
        if event.quotas:
            self.quotas, self.quoted = event.quotas, now
        for effect, saved in event.effects.items():
            self.effects[effect] = self.effects.get(effect, 0.0) + saved
        if event.work:
            self.work += event.work
        for failure in event.failures:
            _note(self.failures, failure, now)
        if event.untouched:
            _note(self.untouched, event.untouched, now)


def day_of(time: float) -> int:
    """The ordinal of a time's local date."""
    try:
        return date.fromtimestamp(time).toordinal()
    except (OverflowError, OSError, ValueError):  # a replay's header can say anything
        return date(1970, 1, 1).toordinal()


def _note(notes: Notes, text: str, now: float) -> None:
    count, _ = notes.pop(text, (0, now))
    notes[text] = (count + 1, now)
    if len(notes) > _MAX_NOTES:
        del notes[next(iter(notes))]
