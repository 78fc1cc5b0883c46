import pytest

from pager.core.cache import Usage

OPENING = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Go."}]
DONE = {"role": "assistant", "content": "Done."}


def run(*messages, **more):
    return {"trajectory_format": "mini-swe-agent-1.1", "messages": [*OPENING, *messages], **more}


@pytest.mark.parametrize("fence", ["bash", "mswea_bash_command"])
@pytest.mark.parametrize("is_bare_list", [False, True])
def test_a_command_in_the_text_becomes_a_tool_call(load, fence, is_bare_list):
    acted = {"role": "assistant", "content": f"Look.\n```{fence}\nls\n```"}
    whole = run(acted, {"role": "user", "content": "<returncode>2</returncode>"}, DONE)
    [trace] = load(whole["messages"] if is_bare_list else whole)
    [said, use], [result] = trace.calls[0].reply, trace.calls[1].added[0]["content"]
    assert (said["text"], use["input"]) == ("Look.", {"command": "ls"})
    assert (result["tool_use_id"], result["is_error"]) == (use["id"], True)


def test_a_refused_reply_is_billed_but_not_sent_again(load, sent):
    refused = {"choices": [{"message": {"content": "Hm."}}], "usage": {"prompt_tokens": 50}}
    complaint = {"role": "user", "content": "Call a tool.", "extra": {"response": refused}}
    [trace] = load(run(complaint, DONE, {"role": "exit", "content": ""}, instance_id="sam__cafe-12"))
    assert (sent(trace), trace.calls[0].usage, trace.project) == (["Go.", "Go. Call a tool."], Usage(50), "cafe")


def test_a_run_may_use_the_responses_api(load, sent):
    call = {"type": "function_call", "call_id": "c", "name": "bash", "arguments": '{"command": "ls"}'}
    usage = {"input_tokens": 90, "input_tokens_details": {"cached_tokens": 60}, "output_tokens": 5}
    response = {"object": "response", "status": "completed", "output": [call], "usage": usage}
    [trace] = load(run(response, {"type": "function_call_output", "call_id": "c", "output": "hours.py"}, DONE))
    assert (sent(trace)[1], trace.calls[0].usage) == ("Go. bash hours.py", Usage(30, 60, output=5))
