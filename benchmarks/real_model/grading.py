"""Telling a right answer from one that was made up, by rule."""

import re
from typing import Literal

from benchmarks.real_model.agent import Attempt
from benchmarks.real_model.tasks import Project, Task

type Grade = Literal["right", "made up", "no answer"]

_PLACE = re.compile(r"\b[Ll]ines? \d\d?\b|\b\d\d?(?: lines?\b|\t)")  # a line's number, or a count of lines
_NUMBER = re.compile(r"\b\d+\b")


def grade(project: Project, task: Task, attempt: Attempt) -> Grade:
    """How an attempt ended. A slip that the model has put right by then doesn't count."""
    if task.new_value is None:
        return _grade_answer(task, attempt.answer)
    return _grade_edit(project, task, attempt)


def _grade_answer(task: Task, answer: str) -> Grade:
    """Every true answer is a number, so the first number that the model gives is taken for its answer."""
    number = _NUMBER.search(_PLACE.sub("", answer))
    if not number:
        return "no answer"
    return "right" if number[0] == str(task.value) else "made up"


def _grade_edit(project: Project, task: Task, attempt: Attempt) -> Grade:
    """An edit is made up if it changes the wrong thing, or quotes text that is not in the file."""
    wanted = project.files[task.path].replace(f"{task.name} = {task.value}", f"{task.name} = {task.new_value}")
    files = attempt.workspace.files
    if files == project.files | {task.path: wanted}:
        return "right"
    return "made up" if files != project.files or attempt.workspace.misquoted else "no answer"
