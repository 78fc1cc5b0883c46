"""Edits: the ways in which what we send can differ from what the client sent.

A step lists those that are in force. The breaker and the reports read that list, as does the blame for a miss.
"""

import enum

from pager.core.cache import Markers
from pager.engine.plan.plan import Plan


class Edit(enum.StrEnum):
    PAGES = "pages"  # some are out
    CUTS = "cuts"  # a result was shortened on arrival
    ANSWERS = "answers"  # a result is ours: a page that was recalled, or tools that were found
    RECALL = "recall"  # the recall tool is declared
    TOOLS = "tools"  # some of the client's are deferred, or stubs stand in for them
    THINKING = "thinking"  # some is left out
    MARKER = "marker"  # a cache marker of our own
    LIFETIME = "lifetime"  # one of the client's markers has another time to live


def edits_in_force(plan: Plan, asked: Markers, sent: Markers) -> frozenset[Edit]:
    """`asked` are the client's markers, and `sent` those that go upstream."""
    cuts = [answer.cut for answer in plan.answers.values()]
    in_force = {
        Edit.PAGES: bool(plan.out),
        Edit.CUTS: any(cuts),
        Edit.ANSWERS: not all(cuts),
        Edit.RECALL: bool(plan.wording),
        Edit.TOOLS: bool(plan.deferral),
        Edit.THINKING: bool(plan.thoughtless),
        Edit.MARKER: sent.keys() != asked.keys(),
        Edit.LIFETIME: any(sent.get(position, ttl) != ttl for position, ttl in asked.items()),
    }
    return frozenset([edit for edit, holds in in_force.items() if holds])
