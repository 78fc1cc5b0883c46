"""Long logs, cut before the model first sees them."""

import re

import pytest

from tests.support.paging import listing

LINES = [f"compiling unit {number} of the build" for number in range(1, 1001)]
LOG = "\n".join(LINES)


@pytest.fixture
def frugal(agent, configure):
    configure(preset="frugal")
    return agent


@pytest.mark.parametrize("preset", ["cautious", "balanced"])
def test_the_other_presets_show_every_result_whole(agent, configure, preset):
    configure(preset=preset)
    assert agent.shown(agent.wire.run("make", LOG)).text == LOG


def test_the_ends_stay_and_the_note_between_them_says_how_to_get_the_rest(frugal):
    shown = frugal.shown(frugal.wire.run("make", LOG)).text
    head, first, last, handle, tail = re.fullmatch(
        r"(?s)(.*)\n\[Lines (\d+) to (\d+) .*page (\w+) .*?\]\n(.*)", shown
    ).groups()
    assert len(shown) < len(LOG) / 10
    middle = frugal.recall(page=handle, offset=int(first), limit=int(last) - int(first) + 1)
    assert f"{head}\n{middle[middle.index('compiling unit ' + first) :]}\n{tail}" == LOG
    assert LOG in frugal.recall(page=handle)


@pytest.mark.parametrize(
    "line", ["error: no such unit", "FAILED test_a.py", "ValueError: bad", "npm ERR! code 1", "panic: nil map"]
)
def test_a_line_of_trouble_in_the_middle_stays(frugal, line):
    shown = frugal.shown(frugal.wire.run("make", "\n".join([*LINES[:500], line, *LINES[500:]]))).text
    assert line in shown
    assert LINES[300] not in shown


def test_errors_files_a_persons_words_and_unbroken_text_are_not_cut(frugal):
    queued = f"{LOG}\n<system-reminder>\nThe user sent a new message while you were working:\nStop</system-reminder>"
    wire = frugal.wire
    uses = [
        wire.run("a", LOG, True),
        wire.read("/a.py", listing("a", 900)),
        wire.run("b", queued),
        wire.run("c", "x" * 9000),
    ]
    assert [frugal.shown(use).text for use in uses] == [use.output for use in uses]


def test_a_changed_config_neither_restores_a_cut_log_nor_cuts_one_that_was_sent(agent, configure):
    for preset in ("balanced", "frugal", "cautious", "frugal"):
        before = agent.last.view.parts if agent.last else []
        configure(preset=preset)
        agent.turn(agent.wire.run(f"make {len(agent.history)}", LOG))
        assert agent.last.view.parts[: len(before)] == before
    assert len(agent.last.out) == 2
