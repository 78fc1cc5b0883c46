from pager.core.cache import Iteration, Usage
from traces.read import read

HEADER = {"type": "session", "id": "s", "cwd": "/cafe"}


def user(words):
    return {"type": "message", "message": {"role": "user", "content": words}}


def reply(words, stop="stop", tokens=100):
    content = [{"type": "text", "text": words}]
    message = {"role": "assistant", "content": content, "stopReason": stop, "usage": {"input": tokens}}
    return {"type": "message", "message": message}


def linked(*entries):
    """Each follows the one before, unless it names its parent. Their ids count from 1."""
    return [{"id": str(n + 1), "parentId": str(n) if n else None} | entry for n, entry in enumerate(entries)]


def test_usage_and_project_are_read(samples):
    [trace] = read(samples / "pi.jsonl")
    assert (trace.calls[-1].usage, trace.project, trace.warnings) == (Usage(3, 9060, 70, 0, 12), "cafe", {})


def test_a_branch_goes_on_from_its_parent(load, sent):
    left = {"type": "branch_summary", "summary": "Tried b.", "parentId": "2"}
    [trace] = load(HEADER, *linked(user("a"), reply("A"), user("b"), reply("B"), left, user("c"), reply("C")))
    assert sent(trace) == ["a", "a A b", "a A Tried b. c"]


def test_a_compaction_keeps_entries_by_id_or_in_old_files_by_place(load, sent):
    def entries(**kept):
        compaction = {"type": "compaction", "summary": "Gist.", **kept}
        return user("a"), reply("A"), user("b"), reply("B"), compaction, user("c"), reply("C")

    for lines in (linked(*entries(firstKeptEntryId="3")), entries(firstKeptEntryIndex=3)):
        [trace] = load(HEADER, *lines)
        assert (len(trace.calls), sent(trace)[-1], trace.calls[-1].compacted) == (3, "Gist. b B c", True)


def test_an_aborted_reply_is_billed_but_not_sent_again(load, sent):
    [trace] = load(HEADER, *linked(user("a"), reply("Ha", "aborted"), reply("", "error", 0), user("b"), reply("B")))
    assert (sent(trace), trace.warnings["failed requests skipped"]) == (["a", "a b"], 1)


def test_the_users_own_commands_are_sent_unless_they_were_kept_out(load, sent):
    def ran(command, **more):
        return {"type": "message", "message": {"role": "bashExecution", "command": command, "output": "ok", **more}}

    [trace] = load(HEADER, *linked(ran("ls"), ran("env", excludeFromContext=True), reply("A")))
    assert sent(trace) == ["$ ls\nok"]


def test_pis_own_requests_are_billed_and_its_edits_are_counted(load):
    warming = {"type": "usage", "kind": "cache_warm", "model": "gpt-5.2", "usage": {"cacheRead": 100}}
    [trace] = load(HEADER, *linked(user("a"), reply("A"), warming, {"type": "context_edit", "targetId": "1"}))
    assert trace.calls[0].further == (Iteration("gpt-5.2", Usage(read=100)),)
    assert trace.warnings["edits of the context ignored"] == 1


def test_the_events_that_json_mode_prints_give_each_message_once(load, sent):
    kinds = ("message_start", "message_end", "turn_end")
    [trace] = load(HEADER, *[entry | {"type": kind} for entry in (user("a"), reply("A")) for kind in kinds])
    assert sent(trace) == ["a"]
