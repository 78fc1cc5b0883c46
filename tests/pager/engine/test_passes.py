"""What the planner does for any pass, shown with passes of the tests' own."""

import dataclasses
import re
from pathlib import Path

import pytest
from structlog.testing import capture_logs

from pager.engine.passes.order import PASSES
from pager.engine.plan import plan
from pager.engine.plan.parts import Answer
from pager.engine.planning.interface import MarkerPass, PlanPass
from pager.engine.planning.proposal import Proposal
from pager.engine.render.versions import RENDERINGS, Rendering
from policies import Decision
from tests.promises.checks import only_grows
from tests.support.commands import ctxpager
from tests.support.messages import markers, text
from tests.support.paging import Agent, listing

LOG = "\n".join(f"compiling unit {number} of the build" for number in range(1000))


class Shout(PlanPass):
    """Puts the result of `echo` in capitals, also where that has long been sent."""

    edit = "shouting"
    is_on = True

    def propose(self, situation):
        echoes = [entry for entry in situation.table.resident if entry.target == "echo"]
        due = [entry for entry in echoes if entry.key not in situation.plan.answers and self.is_on]
        answers = {e.key: Answer.of([situation.dialect.text(e.result.text.upper())], e.result.text) for e in due}
        return Proposal(answers=answers) if answers else None


class Brief(MarkerPass):
    edit = "brevity"

    def mark(self, situation, markers):
        return markers | {max(markers): 300}


@pytest.fixture
def adding():
    """Adds a pass to the list, for one test."""
    before = PASSES.copy()
    yield PASSES.append
    PASSES[:] = before


def switch_off(agent):
    agent.turn()
    ctxpager(agent, "off")


def test_a_new_pass_is_frozen_in_the_plan_and_listed_under_its_own_name(agent, adding):
    adding(shout := Shout())
    [call] = agent.turn(agent.wire.run("echo", "hello"))
    before, shout.is_on = agent.last.view, False
    assert before.results[call].text == "HELLO" and agent.last.event.edits == ["shouting"]
    agent.proxy.restart()
    agent.turn()
    only_grows(before, agent.last.view)
    assert agent.last.event.edits == ["shouting"]


@pytest.mark.parametrize(("model", "thoughts"), [("claude-opus-5-6", 2), ("claude-opus-4-8", 4)])
def test_the_planner_drops_just_the_thinking_that_a_pass_spoils(agent, adding, model, thoughts):
    agent.model = model
    agent.turn(agent.wire.run("ls", "a"), agent.wire.run("echo", "hello"), agent.wire.run("pwd", "b"))
    adding(Shout())
    agent.turn()  # which the stand-in would reject if it had spoilt thinking
    assert len(agent.last.view.of("thinking")) == thoughts
    assert ("thinking" in agent.last.event.edits) == (thoughts == 2)


def test_the_pass_in_the_guide_passes_the_test_there(agent, adding):
    guide, names = (Path(__file__).parents[3] / "docs" / "engine.md").read_text("utf-8"), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", guide, re.DOTALL)), names)
    adding(names["TrimLines"]())
    names["test_spaces_leave_the_ends_of_lines"](agent)


def test_a_new_marker_pass_is_listed_while_it_changes_a_marker(agent, adding):
    adding(Brief())
    agent.turn()
    assert markers(agent.last.forwarded)[-1] == "5m" and agent.last.event.edits == ["brevity"]


def marking(mark):
    return type("Own", (MarkerPass,), {"edit": "own", "mark": staticmethod(mark)})()


def test_a_marker_pass_may_remove_one_of_the_clients(agent, adding):
    adding(marking(lambda _, asked: {position: asked[position] for position in sorted(asked)[1:]}))
    agent.turn()
    assert len(markers(agent.last.forwarded)) == len(markers(agent.last.body)) - 1


@pytest.mark.parametrize(
    ("mark", "reason"),
    [
        (lambda _, asked: asked | {min(asked): 300}, "rise"),
        (lambda _, asked: asked | {1: 3600, 2: 3600}, "too many"),
        (lambda _, asked: {10**6: 300}, "takes none"),
        (lambda _, asked: asked | {max(asked): 60}, "unknown time"),
        (lambda *_: 1 / 0, "internal error"),
    ],
)
def test_a_marker_pass_that_goes_wrong_costs_neither_the_request_nor_the_view(agent, folded, adding, mark, reason):
    before = agent.last.view
    adding(marking(mark))
    with capture_logs():
        agent.turn()
    only_grows(before, agent.last.view)
    assert reason in agent.last.event.failures[0] and "own" not in agent.last.event.edits


def test_a_frozen_conversation_gets_no_optional_edit_and_every_required_one(agent, folded, configure, adding):
    configure(preset="frugal", paging={"retime": "none"})
    switch_off(agent)
    adding(Shout())
    adding(Brief())
    log, echo = agent.turn(agent.wire.run("make", LOG), agent.wire.run("echo", "hello"))
    assert (agent.last.view.results[log].text, agent.last.view.results[echo].text) == (LOG, "hello")
    assert markers(agent.last.forwarded) == markers(agent.last.body) and agent.last.out == set(folded)
    assert listing("a") in agent.recall(page=folded[0])


def test_a_policy_can_change_nothing_of_the_engines(agent, folded):
    def vandal(moment):
        moment.pages.sort(key=lambda page: -page.born)
        chosen = list(moment.pages)
        moment.faults.extend(range(100))
        for page in moment.pages:
            page.born, page.tokens, page.target, page.action, page.error = 1, 10**9, "/wrong", "write", True
            assert {type(getattr(page, field.name)) for field in dataclasses.fields(page)} <= {str, int, float, bool}
        moment.pages.clear()
        return Decision(chosen if moment.turn_start else ())

    calls = agent.turn(*[agent.wire.read(f"/src/{name}.py", listing(name)) for name in "def"])
    agent.turn(agent.wire.run("true", "ok"))
    agent.proxy.policy.decide = vandal
    agent.turn()
    before = agent.last
    assert before.out >= set(calls) and not before.event.failures
    assert "Read /src/e.py: ok" in before.view.ledger and "wrong" not in before.view.ledger
    seen = []
    agent.proxy.policy.decide = lambda moment: Decision(seen.extend(moment.faults) or ())
    agent.turn(agent.wire.read("/src/g.py", listing("g")), agent.wire.run("true", "ok"))
    agent.proxy.restart()
    agent.turn()
    only_grows(before.view, agent.last.view)
    assert seen == []


def test_a_new_layout_leaves_the_conversations_that_began_before_it(agent, folded, monkeypatch):
    class Starred(Rendering):
        def ledger(self, *arguments, **more):
            tool_call, result = super().ledger(*arguments, **more)
            return tool_call, self.dialect.result(tool_call.call_id, [self.dialect.text(f"* {result.text}")])

    before = agent.last.view
    monkeypatch.setitem(RENDERINGS, plan.RENDERING + 1, Starred)
    monkeypatch.setattr(plan, "RENDERING", plan.RENDERING + 1)
    agent.proxy.restart()
    agent.turn(agent.wire.read("/d.py", listing("d")))
    only_grows(before, agent.last.view)
    assert "d.py" in agent.collect().view.ledger
    agent.history = agent.wire.without_thinking(agent.history)
    agent.history[0] = {"role": "user", "content": [text("A reminder."), *agent.history[0]["content"]]}
    agent.turn()
    assert agent.last.out >= set(folded) and "* " not in agent.last.view.ledger
    new = Agent(agent.proxy, "new")
    new.turn(new.wire.read("/e.py", listing("e")))
    assert new.collect().view.ledger.startswith("* ")
