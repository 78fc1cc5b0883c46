import shutil

from pager.core.cache import Usage
from traces.read import read

HEADER = {"sessionId": "s", "projectHash": "9f2c"}


def user(words):
    return {"id": words, "type": "user", "content": words}


def reply(words, **more):
    return {"id": words, "type": "gemini", "content": words, "model": "gemini-3", "tokens": {"input": 9}} | more


def response(**answer):
    return [{"functionResponse": {"id": "c", "response": answer}}]


def test_a_document_reads_like_lines(load, sent):
    messages = [user("a"), {"id": "i", "type": "info", "content": "Updated."}, reply("A"), user("b"), reply("B")]
    [trace] = load(HEADER | {"messages": messages})
    assert (sent(trace), trace.calls) == (["a", "a A b"], load(HEADER, *messages)[0].calls)


def test_a_message_is_read_as_last_written_and_its_result_once(load, sent):
    grown = reply("A", toolCalls=[{"id": "c", "name": "glob", "args": {}, "result": response(error="No.")}])
    echo = {"id": "e", "type": "user", "content": response(error="No.")}
    [trace] = load(HEADER, user("a"), reply("A"), grown, echo, reply("B"))
    assert sent(trace) == ["a", "a A glob No."]
    assert trace.calls[1].added[0]["content"][0]["is_error"]


def test_a_rewind_keeps_the_start(load, sent):
    [trace] = load(HEADER, user("a"), reply("A"), user("b"), reply("B"), {"$rewindTo": "b"}, user("c"), reply("C"))
    assert (sent(trace)[-1], trace.calls[-1].compacted) == ("a A c", False)


def test_a_history_that_was_replaced_brings_no_new_calls(load, sent):
    made_up = {"id": "ok", "type": "gemini", "content": [{"text": "Noted."}]}
    replaced = {"$set": {"messages": [user("Gist."), made_up, user("b"), reply("B")]}}
    [trace] = load(HEADER, user("a"), reply("A"), user("b"), reply("B"), replaced, user("c"), reply("C"))
    assert (sent(trace), trace.calls[-1].compacted) == (["a", "a A b", "Gist. Noted. b B c"], True)


def test_input_includes_the_cache_and_thoughts_are_output(load):
    [trace] = load(HEADER, user("a"), reply("A", tokens={"input": 100, "cached": 80, "output": 5, "thoughts": 7}))
    assert trace.calls[0].usage == Usage(20, 80, output=12)


def test_a_saved_or_shared_history_has_a_call_for_each_reply(load, sent):
    history = [
        {"role": "user", "parts": [{"text": "a"}]},
        {"role": "model", "parts": [{"functionCall": {"name": name, "args": {}}} for name in ("glob", "ls")]},
        {"role": "user", "parts": response(output="1") + response(output="2")},
        {"role": "model", "parts": [{"text": "A"}]},
    ]
    assert sent(*load({"history": history})) == sent(*load(history)) == ["a", "a glob ls 1 2"]


def test_the_project_is_noted_beside_the_chats(tmp_path, samples):
    (tmp_path / "chats").mkdir()
    (tmp_path / ".project_root").write_text("/home/sam/cafe\n")
    shutil.copy(samples / "gemini-cli.jsonl", tmp_path / "chats")
    assert read(tmp_path / "chats/gemini-cli.jsonl")[0].project == "cafe"
