import pytest

from traces.read import parse, read


def test_function_calls_that_share_an_id_each_keep_their_result(samples):
    [trace] = read(samples / "swe-agent.traj")
    uses = [call.reply[-1] for call in trace.calls[:2]]
    results = [call.added[0]["content"][0] for call in trace.calls[1:]]
    assert [use["input"] for use in uses] == [{"command": "ls"}, {"command": "cat hours.py"}]
    assert [result["tool_use_id"] for result in results] == [use["id"] for use in uses]
    assert results[0]["content"] == [{"type": "text", "text": "hours.py"}]


def test_a_text_action_and_its_observation_become_a_call_and_its_result(load):
    history = [
        {"role": "system", "content": "Be brief."},
        {"role": "assistant", "content": "An example.", "action": "pwd", "is_demo": True},
        {"role": "user", "content": "Fix it."},
        {"role": "assistant", "content": "I'll look.\n\n```\nls *.py\n```", "action": "ls *.py\n"},
        {"role": "user", "content": "hours.py"},
        {"role": "assistant", "content": "```\nsubmit\n```", "action": "submit"},
    ]
    [trace] = load({"history": history})
    first, second = trace.calls
    thought, use = first.reply
    assert (thought["text"], use["input"]) == ("I'll look.", {"command": "ls *.py"})
    assert second.added[0]["content"] == [
        {"type": "tool_result", "tool_use_id": use["id"], "content": [{"type": "text", "text": "hours.py"}]}
    ]
    assert [tool["name"] for tool in first.preamble.tools] == [use["name"]]


@pytest.mark.parametrize(("name", "project"), [("sam__tea-shop-12.traj", "tea-shop"), ("run.traj", "cafe")])
def test_the_project_comes_from_the_instance_or_the_working_directory(samples, name, project):
    assert parse(name, (samples / "swe-agent.traj").read_bytes())[0].project == project


def test_an_entry_of_an_unknown_role_is_counted(load):
    roles = ("user", "critic", "assistant")
    [trace] = load({"history": [{"role": role, "content": role} for role in roles]})
    assert trace.calls[0].added[0]["content"] == [{"type": "text", "text": "user"}]
    assert trace.warnings["malformed records skipped"] == 1
