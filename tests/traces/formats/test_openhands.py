import json

import pytest

from pager.core.cache import Usage
from traces.read import NotATrace, parse, read

PROMPT = {"id": 0, "source": "user", "action": "message", "args": {"content": "Fix it."}}
FINISH = {"id": 9, "source": "agent", "action": "finish", "args": {"final_thought": "Done."}}


def action(number, **fields):
    return {"id": number, "source": "agent", "action": "run", "args": {"command": "ls", "thought": "Look."}, **fields}


def observation(number, cause):
    return {"id": number, "cause": cause, "observation": "run", "content": f"of {cause}", "extras": {}}


def test_the_recorded_response_gives_the_call_and_its_usage(samples):
    call = read(samples / "openhands-events.json")[0].calls[1]
    assert (call.reply[-1]["name"], call.usage) == ("execute_bash", Usage(3, 9000, 60, 0, 40))
    assert [tool["name"] for tool in call.preamble.tools] == ["execute_bash"]


def test_each_instance_of_an_evaluation_is_a_trace(samples, load):
    first = json.loads((samples / "openhands-output.jsonl").read_bytes())
    traces = load(first, first | {"instance_id": "sam__cafe-8"}, {"instance_id": "crashed", "history": None})
    assert [(t.name, t.project) for t in traces] == [("file/sam__cafe-7", "cafe"), ("file/sam__cafe-8", "cafe")]
    assert traces[0].warnings["instances without a history skipped"] == 1


def test_the_actions_of_one_response_are_one_call(load):
    calls = [{"id": name, "function": {"name": "execute_bash", "arguments": "{}"}} for name in "ab"]
    response = {"id": "r", "choices": [{"message": {"tool_calls": calls}}]}
    a, b = ({"tool_call_id": name, "model_response": response} for name in "ab")
    events = [action(1, tool_call_metadata=a), observation(2, 1), action(3, tool_call_metadata=b), observation(4, 3)]
    [trace] = load(PROMPT, *events, FINISH)
    assert len(trace.calls) == 2
    assert [result["content"][0]["text"] for result in trace.calls[1].added[0]["content"]] == ["of 1", "of 3"]


def test_without_function_calling_the_action_is_the_call(load):
    [trace] = load({"history": [[PROMPT, observation(1, 0)], [action(2), observation(3, 2)], [FINISH]]})
    assert [call.reply for call in trace.calls] == [
        [
            {"type": "text", "text": "Look."},
            {"type": "tool_use", "id": "event_2", "name": "run", "input": {"command": "ls"}},
        ],
        [{"type": "text", "text": "Done."}],
    ]


def test_usage_without_a_count_of_the_prompt_is_no_usage(samples):
    [trace] = parse("events", (samples / "openhands-events.json").read_bytes().replace(b'"prompt_tokens"', b'"other"'))
    assert trace.warnings == {"calls without usage": 3}


def test_actions_of_an_unknown_source_are_not_dropped_silently(load):
    with pytest.raises(NotATrace, match="malformed records skipped: 1"):
        load(PROMPT, action(1, source="robot"))
