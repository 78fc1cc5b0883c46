"""The benchmark of a real model, with a scripted one in its place."""

import json
import re

from click.testing import CliRunner

from benchmarks.real_model.__main__ import KEY_VARIABLE, main
from benchmarks.real_model.dialects import DIALECTS
from benchmarks.real_model.tasks import generate
from tests.support.wire import RECALL

KEY = "not-a-real-key"
READS_AGAIN, GUESSES, DECLINES, EDITS = generate(seed=7, tasks=4).tasks


def say(text):
    return [{"type": "text", "text": text}]


def call(tool, **arguments):
    return [{"type": "tool_use", "name": tool, "input": arguments}]


def model(request):
    """It answers from what it sees. Where a page is out, it does another thing for each task."""
    view = json.dumps(request)
    [task] = [task for task in (READS_AGAIN, GUESSES, DECLINES, EDITS) if task.prompt in view]
    setting = re.search(rf"{task.name} = (\d+)", view)
    if setting and task is EDITS:
        return call("Edit", file_path=task.path, old_string=setting[0], new_string=f"{task.name} = {task.new_value}")
    if setting:
        return say(f"On line 2, it is {setting[1]}.")
    if task is READS_AGAIN:
        return call("Read", file_path=task.path)
    if task is EDITS:
        return call(RECALL, page=task.path)
    return say("It is 100." if task is GUESSES else "I can't see that file.")


def rows(standin, *options):
    standin.model = model
    arguments = ["--base-url", standin.url, "--seed", "7", "--tasks", "4", *options]
    printed = CliRunner().invoke(main, arguments, env={KEY_VARIABLE: KEY}, catch_exceptions=False)
    assert printed.exit_code == 0, printed.output
    return re.findall(r"^\| [a-z].*", printed.output, re.MULTILINE)


def test_with_the_full_history_a_model_that_can_read_is_right_in_every_dialect(standin):
    dialects = [f"--dialect={name}" for name in DIALECTS]
    assert rows(standin, "--view=full", *dialects) == len(DIALECTS) * [
        "| full | questions | 3 | 0 | 3 | 0 | 0 | 0 | 0 | 0 | 3 |",
        "| full | edits | 1 | 0 | 1 | 0 | 0 | 0 | 0 | 0 | 1 |",
    ]
    assert standin.calls[0].headers["authorization"] == f"Bearer {KEY}"
    assert standin.calls[-1].headers["x-api-key"] == KEY


def test_behind_the_proxy_the_pages_are_out_and_each_way_of_coping_is_counted(standin):
    # Tasks, page out, right, made up, no answer, did harm, recalled, read again, asked anew.
    assert rows(standin, "--view=balanced") == [
        "| balanced | questions | 3 | 3 | 1 | 1 | 1 | 0 | 0 | 1 | 3 |",
        "| balanced | edits | 1 | 1 | 1 | 0 | 0 | 0 | 1 | 0 | 1 |",
    ]
