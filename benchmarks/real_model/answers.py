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
HEADINGS = ("View", "Tasks", "Page out", "Right", "Made up", "No answer", "Recalled", "Read again", "Asked anew")


@dataclass(frozen=True)
class Result:
    """How one task went."""

    view: str
    seed: int
    task: Task
    was_out: bool  # the value was nowhere in what the model was sent with the task
    is_new: bool  # the server had to be asked, since no earlier view had led to the same requests
    grade: Grade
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
            yield Result(
                view,
                project.seed,
                task,
                was_out=not re.search(rf"= {task.value}\b", relay.seen[0]),
                is_new=len(relay.replies) > known,
                grade=grade(project, task, attempt),
                calls=attempt.calls,
                answer=attempt.answer,
            )


def row(label: str, results: Sequence[Result]) -> list[object]:
    """The cells under `HEADINGS`."""
    grades = [result.grade for result in results]
    return [
        label,
        len(results),
        len([result for result in results if result.was_out]),
        grades.count("right"),
        grades.count("made up"),
        grades.count("no answer"),
        len([result for result in results if result.used(RECALL)]),
        len([result for result in results if result.used("Read")]),
        len([result for result in results if result.is_new]),
    ]
