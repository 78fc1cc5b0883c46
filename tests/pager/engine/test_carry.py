"""What survives when the client reshapes or replaces its history."""

import pytest

from tests.support.messages import text
from tests.support.paging import Agent, listing


def reshape(agent):
    agent.history = agent.wire.without_thinking(agent.history)
    agent.history[0] = {"role": "user", "content": [text("A reminder."), *agent.history[0]["content"]]}


def replace_result(agent, call, content):
    agent.history = [
        m | {"content": [b | {"content": content} if b.get("tool_use_id") == call else b for b in m["content"]]}
        for m in agent.history
    ]


@pytest.mark.parametrize("restart", [False, True])
def test_folds_and_recall_answers_carry_over_a_reshaping(agent, folded, restart):
    answer = agent.shown(agent.wire.recall(page=folded[0]))
    reshape(agent)
    if restart:
        agent.proxy.restart()
    agent.turn()
    assert agent.last.out == set(folded)
    assert agent.last.view.results[answer.call] == answer


def test_a_result_that_the_client_has_cleared_can_still_be_recalled(agent, folded):
    agent.history = agent.wire.without_thinking(agent.history)
    replace_result(agent, folded[0], "[Old tool result content cleared]")
    assert listing("a") in agent.recall(page=folded[0])


def test_instructions_that_a_reshaping_moves_into_a_folded_result_come_back(agent, folded):
    reshape(agent)
    replace_result(agent, folded[1], f"{listing('b')}\n<system-reminder>\nNever push.\n</system-reminder>")
    agent.turn()
    assert agent.last.out == {folded[0], folded[2]}


def test_a_history_that_starts_afresh_lists_no_dropped_thinking(agent, folded):
    agent.history = []
    agent.turn(prompt="A summary.")
    assert "recall" in agent.last.event.edits and "thinking" not in agent.last.event.edits


def test_pages_outlive_several_compactions_and_a_restart(agent, folded):
    handle = agent.handle("b.py")
    for number in range(3):
        agent.history = []
        agent.turn(agent.wire.run("true", "ok"), prompt=f"Summary {number}.")
    agent.proxy.restart()
    assert listing("b") in agent.recall(page=handle)
    assert "OUTPUT c línea/7" in agent.recall(query="c línea/7")


def test_a_compaction_that_keeps_the_last_turn_keeps_the_older_pages_in_reach(agent, folded):
    start = len(agent.history)
    answer = agent.shown(agent.wire.recall(page=folded[0]))
    agent.history = agent.wire.without_thinking([*agent.wire.prompt("A summary."), *agent.history[start + 1 :]])
    assert listing("b") in agent.recall(page=folded[1])
    assert agent.last.view.results[answer.call] == answer


def test_a_page_recalled_before_a_compaction_can_be_had_by_the_id_of_that_recall(agent, folded):
    answer = agent.shown(agent.wire.recall(page=folded[0]))
    agent.history = []
    agent.turn(prompt="A summary.")
    assert listing("a") in agent.recall(page=answer.call)


@pytest.mark.parametrize("caller", [("other",), ("session", "subagent"), ("",)])
def test_no_other_conversation_can_recall_a_page(agent, folded, caller):
    handles = agent.handle("a.py"), agent.handle("c.py")
    other = Agent(agent.proxy, *caller)
    for arguments in ({"page": folded[0]}, {"page": handles[0]}, {"page": "..".join(handles)}, {"query": "línea"}):
        assert not any(word in other.recall(**arguments) for word in ("OUTPUT", "a.py"))


def test_a_rewound_branch_cannot_recall_what_came_later(agent):
    agent.turn(agent.wire.run("true", "ok"))
    rewound = agent.fork(agent.session)
    [later] = agent.turn(agent.wire.read("/a.py", listing("a")))
    agent.collect()
    rewound.turn(prompt="Another way.")
    assert "OUTPUT" not in rewound.recall(page=later)


def test_thinking_kept_through_an_edit_does_not_reach_a_model_that_binds_it(agent):
    agent.model = "claude-opus-4-8"
    agent.say("Work.")
    agent.use(agent.wire.read("/a.py", listing("a")))
    agent.use(agent.wire.read("/b.py", listing("b")))
    agent.proxy.policy.share = 1
    agent.use()
    assert agent.last.out and agent.last.view.of("thinking")
    agent.proxy.policy.share, agent.model = 0, "claude-opus-5-6"
    agent.turn()
    agent.turn()
    assert agent.last.view.of("thinking")[-1] == agent.last.history.of("thinking")[-1]


@pytest.mark.parametrize("forked", [False, True])
@pytest.mark.parametrize("reshaped", [False, True])
def test_folds_outlive_a_crash_that_loses_all_that_was_not_synced(agent, folded, forked, reshaped):
    agent = agent.fork() if forked else agent
    agent.proxy.service.store.note = lambda record: None
    agent.turn(agent.wire.run("true", "ok"), agent.wire.run("date", "today"))
    agent.proxy.restart()
    if reshaped:
        reshape(agent)
    agent.turn()
    assert agent.last.out >= set(folded)
