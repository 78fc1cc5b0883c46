"""How conversations are named in lists, and found by the names that people give."""

import json

import pytest

from tests.support.commands import ctxpager, reported
from tests.support.paging import Agent

COMMAND = "<command-message>pr</command-message>\n<command-name>/pr</command-name>\n<command-args>7</command-args>"
LOCAL = "<command-name>/model</command-name>\n <command-message>model</command-message>\n <command-args></command-args>"


@pytest.fixture(autouse=True)
def claude(tmp_path, monkeypatch):
    """The folder of Claude Code's transcripts of one project."""
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    (folder := tmp_path / "claude" / "projects" / "-shop").mkdir(parents=True)
    return folder


def titles(agent):
    return [each["title"] for each in reported(agent, "pages", "conversations")]


def lines(*records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def test_a_conversation_is_listed_by_its_first_prompt_in_status_too(agent):
    agent.turn(prompt="<system-reminder>\nRules.\n</system-reminder>\nMend the\n\x1b[2J parser.")
    agent.turn(prompt="Now the tests.")
    Agent(agent.proxy, agent.session, "helper").turn(prompt="Look around. " * 99)
    helpers, own = titles(agent)
    assert own == "Mend the  [2J parser." and len(helpers) == 200 and helpers.startswith("Look around. Look")
    assert [each["title"] for each in reported(agent, "status")["latest"]] == [own]
    [row] = [line for line in ctxpager(agent, "status").stdout.splitlines() if line.endswith(own)]
    assert row.startswith(agent.last.event.conversation[:8])


def test_it_has_that_name_before_its_first_turn_has_ended(agent):
    agent.say("Mend the parser.")
    agent.use(agent.wire.run("ls", "a"))
    assert titles(agent) == ["Mend the parser."]


def test_what_was_forgotten_is_in_no_title(agent):
    agent.turn(prompt="My key is sk-123.")
    agent.turn(prompt="Go on.")
    ctxpager(agent, "forget", "--text", "sk-123", "--yes")
    assert titles(agent) == ["Go on."]


def test_the_agents_own_title_comes_first_and_the_users_before_that(agent, claude, tmp_path):
    agent.turn(prompt="Mend the parser.")
    (tmp_path / "codex").mkdir()
    (tmp_path / "codex" / "session_index.jsonl").write_text(lines({"id": agent.session, "thread_name": "By Codex"}))
    assert titles(agent) == ["By Codex"]

    written = lines({"type": "ai-title", "aiTitle": "Old"}, {"type": "ai-title", "aiTitle": "Parser repair"})
    (transcript := claude / f"{agent.session}.jsonl").write_text("x" * 99_999 + f'\n{written}{{"aiTitle": "cut sh')
    assert titles(agent) == ["Parser repair"]
    transcript.write_text(lines({"type": "custom-title", "customTitle": "Mine"}) + written)
    assert titles(agent) == ["Mine"]


@pytest.mark.parametrize(
    ("blocks", "typed"),
    [
        (["<ide_opened_file>The user opened a.py.</ide_opened_file>", "Why?"], "Why?"),
        ([LOCAL, "<local-command-stdout>Set model</local-command-stdout>", "Why?"], "Why?"),
        (["<bash-input>ls</bash-input>", "<bash-stdout>a</bash-stdout><bash-stderr></bash-stderr>", "Why?"], "Why?"),
        (["[Request interrupted by user for tool use]", "Stop, and use <b>."], "Stop, and use <b>."),
        (["This session is being continued from a previous conversation. Summary:\n1. Much.", "Why?"], "Why?"),
        ([COMMAND, "You are a reviewer. Do these steps."], "/pr\n7"),
        (["<task-notification>\n<result>All done.</result>\n</task-notification>"], ""),
        (["<turn_aborted>\nOn purpose.\n</turn_aborted>", "<subagent_notification>{}</subagent_notification>"], ""),
    ],
)
def test_what_the_client_adds_is_not_taken_for_the_users_words(agent, blocks, typed):
    agent.history = [{"role": "user", "content": [{"type": "text", "text": text} for text in blocks]}]
    agent.use()
    assert [turn["request"] for turn in reported(agent, "history", "--all")["turns"]] == [typed]
    assert titles(agent) == [typed.replace("\n", " ")]
    assert ("went on by itself" in ctxpager(agent, "history", "--all").stdout) == (not typed)


def test_a_conversation_is_found_by_the_start_of_any_session_that_it_has_been_in(agent):
    first, moved = Agent(agent.proxy, "zeta-1"), Agent(agent.proxy, "zeta-2")
    first.turn(first.wire.run("ls", "a"))
    moved.history = first.history
    moved.turn()
    [found] = reported(agent, "pages", "conversations", "-c", "zeta-2")
    assert (found["id"], found["sessions"]) == (first.last.event.conversation, ["zeta-2", "zeta-1"])
    assert first.last.event.conversation in ctxpager(agent, "off", "ZETA").stdout

    Agent(agent.proxy, "zeta-3").turn(prompt="Another.")
    assert "Several sessions start with zeta: zeta-1, zeta-2, zeta-3" in ctxpager(agent, "off", "zeta").stderr


def test_codexs_request_for_a_title_is_no_conversation(agent):
    agent.turn(prompt="Mend the parser.")
    (titler := Agent(agent.proxy, "titler")).turn(
        prompt="Generate a concise, single-line task title of at most 36 characters."
    )
    assert titler.last.forwarded == titler.last.body and titles(agent) == ["Mend the parser."]
    assert "Needing no paging: 1 side request" in ctxpager(agent, "status").stdout
