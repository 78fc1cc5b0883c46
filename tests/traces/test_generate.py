import json

from traces.generate import generate


def uses(call):
    return [block for block in call.reply if block["type"] == "tool_use"]


def test_the_seed_decides_the_conversation_and_the_length_only_where_it_ends():
    assert generate(40, seed=1).calls == generate(90, seed=1).calls[:40] != generate(40, seed=2).calls
    assert [len(generate(calls).calls) for calls in (0, 1, 77)] == [0, 1, 77]


def test_every_history_is_a_valid_conversation(check):
    check(generate(150, compact_every=60))


def test_the_client_compacts_only_when_asked():
    assert not any(call.compacted for call in generate(300).calls)
    compacted = [call for call in generate(300, compact_every=100).calls if call.compacted]
    assert [call.keep for call in compacted] == [0, 0]


def test_it_holds_what_real_conversations_hold():
    calls = generate(600).calls
    tools = {use["name"] for call in calls for use in uses(call)}
    assert tools == {"Read", "Grep", "Glob", "Bash", "Edit", "Write", "TodoWrite"}
    assert tools <= {tool["name"] for tool in calls[0].preamble.tools}
    assert any(len(uses(call)) > 1 for call in calls)
    assert any(block.get("is_error") for call in calls for block in call.added[0]["content"])
    assert any(call.added[-1]["role"] == "system" for call in calls)
    assert 2000 < sum(len(json.dumps([call.added, call.reply])) for call in calls) / len(calls) < 5000


def test_edits_quote_what_was_read_and_a_few_go_back_several_turns():
    calls = generate(1000).calls
    turn, shown, read_in, went_back = 0, set(), {}, 0
    for call in calls:
        turn += call.added[0]["content"][0]["type"] == "text"
        for block in call.added[0]["content"]:
            shown.update(line.partition("\t")[2] for line in block.get("content", "").splitlines())
        for use in uses(call):
            given = use["input"]
            if use["name"] == "Read":
                read_in[given["file_path"]] = turn
            elif use["name"] == "Edit":
                assert set(given["old_string"].splitlines()) <= shown
                shown.update(given["new_string"].splitlines())
                went_back += read_in[given["file_path"]] < turn - 1
    assert 0.01 < went_back / len(calls) < 0.05
