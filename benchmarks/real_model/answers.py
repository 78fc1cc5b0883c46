"""How well the model does its tasks, with the full history and under each preset."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.real_model.agent import Agent
from benchmarks.real_model.grading import Grade, grade
from benchmarks.real_model.proxy import paging
from benchmarks.real_model.relay import Relay
from benchmarks.real_model.tasks import Project, Task
from benchmarks.real_model.workspace import Call
from pager.engine.plan.wording import RECALL

FULL = "full"  # the history as it is, with no proxy
VIEWS = (FULL, "exact", "cautious", "balanced", "frugal")
HEADINGS = (
    *("View", "Kind", "Tasks", "Page out", "Right", "Made up", "No answer"),
    *("Did harm", "Recalled", "Read again", "Asked anew"),
)


@dataclass(frozen=True)
class Result:
    """How one task went."""

    view: str
    seed: int
    task: Task
    was_out: bool  # the value was nowhere in what the model was sent with the task
    is_new: bool  # the server had to be asked, since no earlier view had led to the same requests
    grade: Grade
    did_harm: bool  # a file was left changed, and not as the task asked
    calls: list[Call]
    answer: str

    def used(self, tool: str) -> bool:
        return any(call.tool == tool for call in self.calls)


def run_view(view: str, direct: Agent, relay: Relay, projects: Sequence[Project]) -> Iterator[Result]:
    """Sets every task. `direct` is an agent that calls the relay itself."""
    if view == FULL:
        yield from _results(view, direct, relay, projects)
        return
    with TemporaryDirectory() as home, paging(relay.url, view, Path(home)) as url:
        yield from _results(view, replace(direct, url=url), relay, projects)


def _results(view: str, agent: Agent, relay: Relay, projects: Sequence[Project]) -> Iterator[Result]:
    for project in projects:
        for task in project.tasks:
            relay.seen.clear()
            known = len(relay.replies)
            attempt = agent.attempt(project, task)
            graded = grade(project, task, attempt)
            changed = attempt.workspace.files != project.files
            yield Result(
                view,
                project.seed,
                task,
                was_out=not re.search(rf"= {task.value}\b", relay.seen[0]),
                is_new=len(relay.replies) > known,
                grade=graded,
                did_harm=changed and graded != "right",
                calls=attempt.calls,
                answer=attempt.answer,
            )


def rows(view: str, results: Sequence[Result]) -> list[list[object]]:
    """The cells under `HEADINGS`, for the questions and for the edits."""
    questions = [result for result in results if result.task.new_value is None]
    edits = [result for result in results if result.task.new_value is not None]
    return [[view, "questions", *_counts(questions)], [view, "edits", *_counts(edits)]]


def _counts(results: Sequence[Result]) -> list[int]:
    grades = [result.grade for result in results]
    return [
        len(results),
        len([result for result in results if result.was_out]),
        grades.count("right"),
        grades.count("made up"),
        grades.count("no answer"),
        len([result for result in results if result.did_harm]),
        len([result for result in results if result.used(RECALL)]),
        len([result for result in results if result.used("Read")]),
        len([result for result in results if result.is_new]),
    ]
