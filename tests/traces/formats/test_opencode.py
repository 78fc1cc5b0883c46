import pytest

from pager.core.cache import Usage

START = {"type": "step-start"}


def text(words, **more):
    return {"type": "text", "text": words, **more}


def tool(name, output, **state):
    return {"type": "tool", "callID": name, "tool": name, "state": {"status": "completed", "output": output} | state}


def finish(**tokens):
    return {"type": "step-finish", "tokens": {"input": 100, "output": 10} | tokens}


def user(*parts, **info):
    return {"info": {"role": "user", **info}, "parts": [text(p) if isinstance(p, str) else p for p in parts]}


def reply(time, *parts, **info):
    info = {"role": "assistant", "modelID": "gpt-5.2", "time": {"created": time}, **info}
    return {"info": info, "parts": [START, *parts, finish()]}


def export(*messages, **info):
    return {"info": {"id": "ses_1", **info}, "messages": list(messages)}


def test_a_message_holds_a_call_for_each_step(load, sent):
    first = tool("read", "one", time={"end": 7})
    [trace] = load(export(user("Go.", text("Hidden.", ignored=True)), reply(1, first, finish(), START, text("Done."))))
    assert sent(trace) == ["Go.", "Go. read one"]
    assert ([call.time for call in trace.calls], trace.provider) == ([1, 7], "openai")


def test_a_summary_replaces_all_but_the_tail(load, sent):
    asking = user({"type": "compaction", "tail_start_id": "kept"})
    before = user("Old."), reply(1, text("A.")), user("New.", id="kept"), reply(2, text("B."))
    [trace] = load(export(*before, asking, reply(3, text("Gist."), summary=True), user("On."), reply(4, text("C."))))
    assert sent(trace)[-1] == "(a request for a summary) Gist. New. B. On."
    assert [call.compacted for call in trace.calls] == [False, False, False, True]


def test_a_result_is_whole_until_the_client_clears_it(load, sent):
    read = tool("read", "long", time={"compacted": 3})
    [trace] = load(export(user("Go."), reply(1, read), reply(2, text("A.")), user("On."), reply(4, text("B."))))
    assert sent(trace)[1:] == ["Go. read long", "Go. read [Old tool result content cleared] A. On."]


def test_failures_are_marked_and_a_failed_request_is_no_call(load):
    failed = {"info": {"role": "assistant", "error": {"name": "APIError"}}, "parts": []}
    tools = tool("bash", "", metadata={"exit": 1}), tool("edit", "", status="error", error="No match."), tool("ls", "")
    [trace] = load(export(user("Go."), failed, reply(1, *tools), reply(2, text("A."))))
    assert [result.get("is_error") for result in trace.calls[1].added[0]["content"]] == [True, True, None]
    assert trace.warnings == {"failed requests skipped": 1}


@pytest.mark.parametrize(("total", "output"), [(110, 10), (114, 14)])
def test_reasoning_is_counted_once(load, total, output):
    [trace] = load(export(user("Go."), reply(1, text("A."), finish(reasoning=4, total=total))))
    assert trace.calls[0].usage == Usage(100, output=output)


def test_a_child_session_is_a_subagent(load):
    [trace] = load(export(user("Go."), reply(1, text("A.")), parentID="ses_0", directory="/home/sam/cafe"))
    assert (trace.session, trace.agent, trace.project) == ("ses_0", "ses_1", "cafe")


def test_a_forks_copy_of_a_call_has_its_id_and_another_call_of_that_moment_does_not(load):
    replies = reply(1, text("A."), id="msg_1"), reply(1, text("A."), id="msg_2"), reply(1, text("B."), finish(input=7))
    original, copy, other = (load(export(user("Go."), each))[0].calls[0].id for each in replies)
    assert original == copy != other
