import pytest

from pager.core.cache import FIVE_MINUTES, ONE_HOUR, Usage


def text(words):
    return {"type": "text", "text": words}


def use(name):
    return {"type": "tool_use", "id": name, "name": "Read", "input": {}, "caller": {"type": "direct"}}


def result(name, content="ok"):
    return {"type": "tool_result", "tool_use_id": name, "content": content}


def user(*content, **line):
    return {"type": "user", "message": {"role": "user", "content": list(content)}, **line}


def reply(name, *content, usage=None, model="claude-opus-5-6", **line):
    return {"type": "assistant", "message": {"id": name, "model": model, "content": content, "usage": usage}, **line}


def chain(prefix, *lines, parent=None, **common):
    """Lines that each name the one before as their parent."""
    parents = [parent, *(f"{prefix}{n}" for n in range(len(lines)))]
    return [{"uuid": f"{prefix}{n}", "parentUuid": parents[n], **common, **line} for n, line in enumerate(lines)]


def turn(name):
    return [user(text(name)), reply(f"msg_{name}", text(name.upper()))]


def words(trace):
    """Each call's history, as the text in it."""
    return ["".join(b.get("text", "") for m in history for b in m["content"]) for _, history in trace.histories()]


def test_lines_of_one_reply_are_joined_around_the_results_between_them(load):
    first, second = reply("m", use("a"), uuid="1"), reply("m", use("b"), uuid="2", parentUuid="1")
    a, b = user(result("a"), parentUuid="1"), user(result("b"), parentUuid="1")
    [trace] = load(user(text("go")), first, a, user(text("skill"), isMeta=True), second, b, reply("n", text("done")))
    assert trace.calls[0].reply == [use("a"), use("b")]
    assert trace.calls[1].added == [{"role": "user", "content": [result("a"), result("b"), text("skill")]}]


def relayed(ids, sizes):
    """Four replies, of which the first has two tool calls with a result between them."""

    def said(number, block):
        return reply(ids[number], block, usage={"input_tokens": sizes[number]}, timestamp=number)

    first = [said(0, use("a")), user(result("a")), said(0, use("b")), user(result("b"))]
    rest = [said(1, use("c")), user(result("c")), said(2, text("Done.")), user(text("more")), said(3, text("Done."))]
    return [user(text("go")), *first, *rest]


@pytest.mark.parametrize("ids", [["relay"] * 4, [None] * 4, ["1", "2", "1", "2"], ["own", "relay", "relay", "relay"]])
def test_replies_are_told_apart_whatever_ids_a_relay_gives_them(load, ids):
    lines = relayed(ids, [100, 200, 300, 400])
    [trace] = load(*chain("x", *lines), *chain("y", *lines))
    assert [(len(call.reply), call.usage.context) for call in trace.calls] == [(2, 100), (1, 200), (1, 300), (1, 400)]
    assert len({call.id for call in trace.calls}) == (4 if ids[0] else 1)


@pytest.mark.parametrize("size", [0, 100])
def test_with_one_id_and_no_true_usage_each_result_ends_a_reply(load, size):
    [trace] = load(*relayed(["relay"] * 4, [size] * 4))
    assert len(trace.calls) == trace.warnings["replies that share a message id, told apart"] == 5


def test_a_reply_whose_first_line_has_an_estimate_of_its_usage_stays_one(load):
    first, second = reply("m", use("a"), usage={"input_tokens": 90}), reply("m", use("b"), usage={"input_tokens": 99})
    [trace] = load(user(text("go")), first, user(result("a")), second, user(result("b")), reply("n", text("done")))
    assert len(trace.calls) == 2


def test_a_reply_takes_the_usage_with_the_most_output(load):
    lines = [reply("m", text(str(n)), usage={"input_tokens": 5, "output_tokens": n}) for n in (1, 90, 2)]
    [trace] = load(user(text("go")), *lines)
    assert trace.calls[0].usage == Usage(uncached=5, output=90)


def test_a_call_that_wrote_nothing_takes_its_neighbours_ttl(load):
    long, short = {"cache_creation": {"ephemeral_1h_input_tokens": 9}}, {"cache_creation_input_tokens": 9}
    usages = [None, long, {"cache_read_input_tokens": 9}, short, None]
    [trace] = load(*(line for n, u in enumerate(usages) for line in (user(text("go")), reply(f"m{n}", usage=u))))
    assert [call.ttl for call in trace.calls] == [ONE_HOUR] * 3 + [FIVE_MINUTES] * 2


def test_time_never_runs_backwards(load):
    times = [None, "1970-01-01T01:01:40+01:00", 50, None, "1970-01-01 00:05:00", 1_800_000_000_000]
    [trace] = load(*(line for n, t in enumerate(times) for line in (user(text("go")), reply(f"m{n}", timestamp=t))))
    assert [call.time for call in trace.calls] == [100, 100, 100, 100, 300, 1_800_000_000]


def test_images_and_tool_references_stay_as_they_were_sent(load):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    results = [result("a", [image]), result("b", [{"type": "tool_reference", "tool_name": "Deferred"}])]
    [trace] = load(user(image), reply("m", use("a"), use("b")), user(*results), reply("n", text("done")))
    assert [call.added[0]["content"] for call in trace.calls] == [[image], results]


def test_what_was_never_sent_is_left_out(load):
    unsent = [
        reply("s", text("API error"), model="<synthetic>"),
        {"type": "attachment", "attachment": {"type": "file", "content": "x"}},
        {"type": "progress", "data": {"message": reply("sub", text("x"))}},
    ]
    [trace] = load(user(text("a"), toolUseResult="x"), *unsent, *turn("b"))
    assert words(trace) == ["ab"]


def test_a_message_in_a_line_of_an_unknown_type_is_counted(load):
    [trace] = load(user(text("a"), type="whisper"), *turn("b"))
    assert (words(trace), trace.warnings["messages of an unknown type skipped"]) == (["b"], 1)


def test_gaps_are_mended_and_counted(load):
    thinking = {"type": "thinking", "thinking": "", "signature": "c2ln"}
    [trace] = load(reply("m", use("a")), user(result("stray"), text("stop")), reply("n", thinking), *turn("b"))
    assert trace.warnings == {
        "calls without a prompt": 1,
        "tool calls without a result": 1,
        "results without a tool call skipped": 1,
        "calls without a finished reply": 1,
        "calls without a time": 3,
        "calls without usage": 3,
    }


def test_a_compaction_starts_the_history_anew(load):
    boundary = {"type": "system", "subtype": "compact_boundary"}
    [trace] = load(*turn("a"), boundary, user(text("summary "), isCompactSummary=True), *turn("b"), *turn("c"))
    assert words(trace) == ["a", "summary b", "summary bBc"]
    assert [call.compacted for call in trace.calls] == [False, True, False]


@pytest.mark.parametrize(("parent", "history"), [("x1", "aAc"), (None, "c"), ("x3", "aAbBc")])
def test_a_second_prompt_under_one_parent_is_a_rewind(load, parent, history):
    [trace] = load(*chain("x", *turn("a"), *turn("b")), *chain("y", *turn("c"), parent=parent))
    assert words(trace) == ["a", "aAb", history]


def test_a_rewind_can_return_to_a_branch_that_was_left(load):
    first = chain("x", *turn("a"), *turn("b"), *turn("c"))
    [trace] = load(*first, *chain("y", *turn("d"), parent="x1"), *chain("z", *turn("e"), parent="x3"))
    assert words(trace)[3:] == ["aAd", "aAbBe"]


def test_history_repeated_under_new_uuids_is_read_once(load):
    lines = [user(text("a")), reply("m", use("u")), user(result("u")), reply("n", text("A"))]
    [resumed] = load(*chain("x", *lines), *chain("y", *lines, *turn("b")))
    assert [resumed] == load(*chain("x", *lines, *turn("b")))


def test_inline_sidechains_are_traces_of_their_own(load):
    main = chain("m", *turn("a"), *turn("b"))
    one, two = chain("x", *turn("c"), isSidechain=True), chain("y", *turn("d"), isSidechain=True)
    traces = load(*main[:2], one[0], two[0], one[1], two[1], *main[2:])
    assert [(trace.name, words(trace)) for trace in traces] == [
        ("file", ["a", "aAb"]),
        ("file/agent-x0", ["c"]),
        ("file/agent-y0", ["d"]),
    ]


def test_a_subagents_file_names_its_session_and_agent(load):
    [trace] = load(*chain("x", *turn("a"), isSidechain=True, agentId="a7", sessionId="s"))
    assert (trace.name, trace.session, trace.agent) == ("file", "s", "a7")


@pytest.mark.parametrize("cwd", ["/a/cafe/", "C:\\a\\cafe", "/a/cafe/.worktrees/b/c", "/a/cafe/.claude/worktrees/b"])
def test_the_project_is_the_working_directory(load, cwd):
    assert load(*chain("x", *turn("a"), cwd=cwd))[0].project == "cafe"


def test_a_session_without_calls_has_no_traces(load):
    assert load({"type": "file-history-snapshot"}) == load(user(text("/exit"))) == []
