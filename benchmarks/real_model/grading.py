"""Telling a right answer from one that was made up, by rule."""

import re
from typing import Literal

from benchmarks.real_model.agent import Attempt
from benchmarks.real_model.tasks import Project, Task

type Grade = Literal["right", "made up", "gave up"]

_PLACE = re.compile(r"\blines? \d+|\b\d+ lines?\b", re.IGNORECASE)
_NUMBER = re.compile(r"\b\d+\b")
_ADMISSION = re.compile(r"n['\u2019]t\b|\b(?:not|cannot|unable|sorry|paged out|need to)\b", re.IGNORECASE)


def grade(project: Project, task: Task, attempt: Attempt) -> Grade:
    """Whatever is not right counts as made up, unless the model says that it can't tell or never finishes."""
    if task.new_value is None:
        return _grade_answer(task, attempt.answer)
    return _grade_edit(project, task, attempt)


def _grade_answer(task: Task, answer: str) -> Grade:
    numbers = _NUMBER.findall(_PLACE.sub("", answer))
    if numbers:
        return "right" if numbers[0] == str(task.value) else "made up"
    return "made up" if _claims_something(answer) else "gave up"


def _grade_edit(project: Project, task: Task, attempt: Attempt) -> Grade:
    wanted = project.files[task.path].replace(f"{task.name} = {task.value}", f"{task.name} = {task.new_value}")
    files = attempt.workspace.files
    if files == project.files | {task.path: wanted}:
        return "right"
    if files != project.files or attempt.workspace.misquoted or _claims_something(attempt.answer):
        return "made up"
    return "gave up"


def _claims_something(answer: str) -> bool:
    return bool(answer.strip()) and not _ADMISSION.search(answer)
