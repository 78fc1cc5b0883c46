import json

import pytest

from pager.core.cache import Usage
from traces.find import find
from traces.read import parse

META = [("session_meta", {"id": "one", "cwd": "/home/dev/shop"}), ("turn_context", {"model": "gpt-5.4"})]


def item(kind, **fields):
    return "response_item", {"type": kind, **fields}


def turn(words):
    prompt = item("message", role="user", content=[{"type": "input_text", "text": words}])
    return [("event_msg", {"type": "task_started"}), prompt]


def say(words):
    return item("message", role="assistant", content=[{"type": "output_text", "text": words}])


def count(total, sent=1000):
    last = {"input_tokens": sent, "cached_input_tokens": 600, "output_tokens": 7}
    return "event_msg", {
        "type": "token_count",
        "info": {"total_token_usage": {"total_tokens": total}, "last_token_usage": last},
    }


def rollout(*lines):
    records = [
        {"timestamp": "2026-04-11T14:53:51Z", "type": kind, "payload": payload} for kind, payload in (*META, *lines)
    ]
    return "\n".join(map(json.dumps, records)).encode()


def test_items_become_calls_and_a_repeated_count_is_billed_once():
    work = [
        item("reasoning", summary=[], encrypted_content="x"),
        item("function_call", call_id="a", name="exec_command", arguments='{"cmd": "make"}'),
        item("custom_tool_call", call_id="b", name="apply_patch", input="*** Begin Patch"),
        item("function_call_output", call_id="a", output="Process exited with code 2\nOutput:\n"),
        count(1),
        item("custom_tool_call_output", call_id="b", output="Done."),
    ]
    [trace] = parse("r", rollout(*turn("Go."), *work, say("Done."), count(1), count(2, sent=1500)))
    assert (trace.format, trace.project, trace.provider, trace.warnings) == ("codex", "shop", "openai", {})
    assert [call.usage for call in trace.calls] == [Usage(400, 600, output=7), Usage(900, 600, output=7)]
    assert [block.get("input") for block in trace.calls[0].reply] == [
        None,
        {"cmd": "make"},
        {"input": "*** Begin Patch"},
    ]
    assert [block.get("is_error") for block in trace.calls[1].added[0]["content"]] == [True, None]


def test_a_rollback_and_a_compaction_change_the_history():
    back = "event_msg", {"type": "thread_rolled_back", "num_turns": 1}
    compacted = "compacted", {"message": "", "replacement_history": [turn("A")[1][1], {"type": "compaction"}]}
    lines = [*turn("A"), say("a"), *turn("B"), say("b"), back, *turn("C"), say("c"), compacted, count(9, 0), say("d")]
    [trace] = parse("r", rollout(*lines))
    assert [(call.keep, call.compacted) for call in trace.calls] == [(0, False), (2, False), (2, False), (0, True)]


def test_what_is_broken_or_unknown_costs_only_itself():
    odd = [("response_item", 3), item("message", role="user", content=7), item("hologram"), ("event_msg", {"type": []})]
    [trace] = parse("r", rollout(*turn("A"), *odd, say("a")) + b'\n{"type": "response_it')
    assert len(trace.calls) == 1 and trace.warnings["broken lines skipped"] == 1


def test_the_users_own_are_found_by_project(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "none"))
    path = tmp_path / "codex" / "sessions" / "2026" / "rollout-1.jsonl"
    path.parent.mkdir(parents=True)
    path.write_bytes(rollout(*turn("A"), say("a")))
    assert find() == find(project="shop") == find(project="/home/dev") == [path]


def timed(*lines):
    """A rollout of (seconds, line) pairs."""
    records = [
        {"timestamp": 1.8e9 + at, "ordinal": number, "type": kind, "payload": payload}
        for number, (at, (kind, payload)) in enumerate(lines)
    ]
    return "\n".join(map(json.dumps, records)).encode()


PARENTS = [*turn("A"), say("a"), count(1), *turn("B"), say("b"), count(2)]
UNCOUNTED = [line for line in PARENTS if line[0] != "event_msg"]
SPAWNED = {"source": {"subagent": {"thread_spawn": {"parent_thread_id": "one"}}}}


@pytest.mark.parametrize(
    ("meta", "copied", "copied_at", "replied_at"),
    [
        pytest.param({"forked_from_id": "one"}, PARENTS, 0, 5, id="with the time of the fork"),
        pytest.param(SPAWNED, PARENTS, -60, 5, id="with their own times"),
        pytest.param(SPAWNED, UNCOUNTED, 0, 5, id="without usage"),
        pytest.param(SPAWNED, UNCOUNTED, 0, 0, id="without usage, before a quick model"),
        pytest.param({}, [META[0], *PARENTS], 0, 5, id="behind the parent's header"),
        pytest.param({"subagent_history_start_ordinal": 9}, PARENTS, 30, 30, id="before a stated line"),
    ],
)
def test_the_replies_that_a_fork_copies_are_inherited(meta, copied, copied_at, replied_at):
    lines = [(0, ("session_meta", {"id": "two", **meta})), *[(copied_at, line) for line in (*copied, *turn("C"))]]
    [trace] = parse("r", timed(*lines, (replied_at, say("c")), (replied_at, count(3))))
    assert [call.inherited for call in trace.calls] == [True, True, False]


def test_a_subagent_that_copies_nothing_inherits_nothing():
    lines = [("session_meta", {"id": "two", **SPAWNED}), *PARENTS]
    [trace] = parse("r", timed(*enumerate(lines)))
    assert [call.inherited for call in trace.calls] == [False, False]


def test_the_priority_tier_is_fast_mode_until_it_is_left():
    def tier(name):
        return "event_msg", {"type": "thread_settings_applied", "thread_settings": {"service_tier": name}}

    [trace] = parse("r", rollout(tier("priority"), *turn("A"), say("a"), tier("default"), *turn("B"), say("b")))
    assert [call.model for call in trace.calls] == ["gpt-5.4-fast", "gpt-5.4"]
