import json

import pytest

from tests.pager.service.test_capture import capturing, send
from tests.support.stores import requests
from tests.traces.formats.test_claude_code import reply, text, user
from traces.generate import generate
from traces.read import parent_modes, parse, read


def turn(time, mode=None, **line):
    prompt = user(text(f"at {time}"), **({"permissionMode": mode} if mode else {}), **line)
    return [prompt, reply(f"msg_{time}", text("Done."), timestamp=time, **line)]


def announced(kind, **more):
    return {"type": "attachment", "attachment": {"type": kind, **more}}


def modes(trace):
    return [call.auto_mode for call in trace.calls]


def write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(map(json.dumps, lines)))
    return path


PARENT = [*turn(100, "default"), *turn(200, "auto"), *turn(300, "plan")]
SUBAGENT = [line for time in (150, 250, 350) for line in turn(time, isSidechain=True, agentId="a1")]


@pytest.mark.parametrize(
    ("sign", "auto_mode"),
    [
        ({"type": "permission-mode", "permissionMode": "auto", "sessionId": "s"}, True),
        ({"type": "permission-mode", "permissionMode": "bypassPermissions", "sessionId": "s"}, False),
        (announced("auto_mode"), True),
        (announced("auto_mode", bypass=True), False),
        (announced("auto_mode_exit"), False),
    ],
)
def test_a_change_of_mode_holds_for_the_calls_after_it(load, sign, auto_mode):
    [trace] = load(*turn(1, "default" if auto_mode else "auto"), sign, announced("plan_mode_exit"), *turn(2), *turn(3))
    assert modes(trace) == [not auto_mode, auto_mode, auto_mode]


def test_calls_before_the_first_sign_take_it_and_without_any_the_mode_is_unknown(load):
    assert modes(load(*turn(1), *turn(2, "auto"), *turn(3, "acceptEdits"))[0]) == [True, True, False]
    assert modes(load(*turn(1))[0]) == [None]


def test_a_subagent_among_its_parents_lines_has_the_parents_mode_of_the_time(load):
    assert modes(load(*PARENT, *SUBAGENT)[1]) == [False, True, False]


def test_so_has_one_in_a_file_of_its_own_wherever_that_is_read(tmp_path):
    write(tmp_path / "s.jsonl", PARENT)
    file = write(tmp_path / "s" / "subagents" / "agent-a1.jsonl", SUBAGENT)
    assert modes(read(file)[0]) == [False, True, False]
    assert parse(str(file), file.read_bytes(), parent_modes(file)) == read(file)


def test_a_subagents_own_mode_outranks_its_parents(load):
    assert modes(load(*PARENT, *turn(250, "dontAsk", isSidechain=True, agentId="a1"))[1]) == [False]


def test_a_missing_or_broken_parent_leaves_the_mode_unknown(tmp_path):
    file = write(tmp_path / "s" / "subagents" / "agent-a1.jsonl", SUBAGENT)
    assert modes(read(file)[0]) == [None] * 3
    (tmp_path / "s.jsonl").write_text("Buy milk.")
    assert modes(read(file)[0]) == [None] * 3


def test_a_logged_request_shows_auto_mode_by_its_safeguards(load):
    plain = {"model": "m", "messages": [{"role": "user", "content": "One."}]}
    guarded = {"model": "m", "messages": [{"role": "user", "content": "Two."}], "safeguards": [{"type": "any"}]}
    assert list(map(modes, load(plain, guarded))) == [[False], [True]]


def test_so_does_a_captured_one(tmp_path):
    (headers, plain), (_, second) = requests(generate(2))
    with capturing(tmp_path) as service:
        send(service, headers, plain)
        send(service, headers, json.dumps(json.loads(second) | {"safeguards": [{"type": "any"}]}).encode())
    [path] = (tmp_path / "capture").iterdir()
    assert modes(read(path)[0]) == [False, True]
