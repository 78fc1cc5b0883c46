import json

from pager.core.cache import Usage
from tests.support.recordings import MODEL, figures
from traces.read import read


def event(kind, **data):
    return {"type": kind, "data": data}


def user(words):
    return event("user.message", content=words)


def reply(words="", tool=None, **data):
    requests = [{"toolCallId": tool, "name": tool, "arguments": {"prompt": "Look."}}] if tool else []
    return event("assistant.message", content=words, toolRequests=requests, **data)


def result(tool, output, **data):
    return event("tool.execution_complete", toolCallId=tool, result={"content": output}, **data)


def test_the_count_of_input_includes_the_cache(samples):
    [trace] = read(samples / "copilot-cli.jsonl")
    assert (trace.calls[-1].usage, trace.project, trace.warnings) == (Usage(3, 9060, 70, 0, 12), "cafe", {})


def test_the_messages_of_a_turn_are_one_reply(load, sent):
    failed = result("bash", "<exited with exit code 2>", model="gpt-5.2")
    [trace] = load(user("a"), reply("A"), reply(tool="bash"), failed, reply("B"))
    assert sent(trace) == ["a", "a A bash <exited with exit code 2>"]
    assert trace.calls[1].added[0]["content"][0]["is_error"]
    assert [call.model for call in trace.calls] == ["gpt-5.2", "gpt-5.2"]


def test_a_subagent_is_a_trace_of_its_own(load, sent):
    inner = reply("Seen.", parentToolCallId="task")
    main, agent = load(user("a"), reply(tool="task"), inner, result("task", "Seen."), reply("B"))
    assert (sent(main), sent(agent), agent.agent) == (["a", "a task Seen."], ["Look."], "task")


def test_what_happens_during_a_compaction_follows_its_summary(load, sent):
    begun, done = event("session.compaction_start"), event("session.compaction_complete", success=True)
    done["data"]["summaryContent"] = "Gist."
    [trace] = load(user("a"), reply("A"), begun, user("b"), reply("B"), done, user("c"), reply("C"))
    assert sent(trace) == ["a", "a A b", "Gist. b B c"]


def test_without_usage_the_clients_own_count_sizes_the_preamble(tmp_path):
    def dollars(system):
        end = event("session.shutdown", systemTokens=system, toolDefinitionsTokens=10_000)
        (tmp_path / "events.jsonl").write_text(json.dumps([user("a"), reply("A", model=MODEL), end]))
        return figures("replay", tmp_path / "events.jsonl")["conversations"][0]["dollars_without"]

    assert round(dollars(50_000) / dollars(10_000), 1) == 3
