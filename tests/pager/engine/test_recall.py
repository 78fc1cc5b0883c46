"""The recall tool's contract, and the trap that serves it."""

import json
import re

import pytest

from pager.launch import recall_server
from tests.support.messages import picture, text
from tests.support.paging import listing
from tests.support.wire import Use


@pytest.mark.parametrize("spell", [str, str.upper, " {} ".format])
def test_a_handle_gives_the_call_and_its_result(agent, folded, spell):
    result = agent.shown(agent.wire.recall(page=spell(agent.handle("b.py"))))
    assert "/src/b.py" in result.text and listing("b") in result.text
    assert not result.error and "No such tool" not in result.text


@pytest.mark.parametrize(
    "output", ["a\r\nb\r\n" * 99, "  \t spaces \n\n" * 99, '\ud83d \0 \\u0041 "😀" ' * 99, "x" * 300_000], ids=len
)
def test_a_page_comes_back_exactly(agent, output):
    content = 'def f():\n\treturn "\\n"\n'
    [call] = agent.turn(Use("mcp__files__write", {"files": [{"content": content}]}, output))
    assert agent.collect().out == {call}
    answer = agent.recall(page=call)
    assert answer.endswith(output) and content in answer


def test_a_screenshot_comes_back_as_an_image(agent):
    [call] = agent.turn(agent.wire.run("screenshot", [text("Taken."), picture(800, 600)]))
    assert agent.collect().out == {call}
    agent.say("Look again.")
    agent.use(agent.wire.recall(page=call))
    agent.use()
    assert json.loads(agent.last.forwarded)["messages"][-1]["content"][0]["content"][1:] == [picture(800, 600)]


@pytest.mark.parametrize(
    ("window", "lines"),
    [
        ({"offset": 3, "limit": 2}, [3, 4]),
        ({"offset": "29"}, [29, 30]),
        ({"offset": 29.0}, [29, 30]),
        ({"limit": 1}, [1]),
        ({"offset": 0, "limit": 2}, [1, 2]),
        ({"offset": 30, "limit": 10**30}, [30]),
        ({"offset": 31}, []),
        ({"offset": -1, "limit": None}, list(range(1, 31))),
    ],
    ids=str,
)
def test_offset_and_limit_count_lines(agent, folded, window, lines):
    answer = agent.recall(page=folded[0], **window)
    assert [int(number) for number in re.findall(r"^(\d+)\tOUTPUT", answer, re.MULTILINE)] == lines


def test_a_page_too_large_for_one_answer_is_had_in_parts_with_nothing_missing(agent):
    output = listing("big", 25_000)
    [call] = agent.turn(Use("mcp__db__query", {"sql": "select 1 " * 20 + "the end"}, output))
    answers = [agent.recall(page=call)]
    while more := re.search(r"with offset (\d+)", answers[-1]):
        answers.append(agent.recall(page=call, offset=int(more[1])))
    assert len(answers) == 2 and "the end" in answers[0]
    assert "\n".join(re.findall(r"^\d+\tOUTPUT.*", "\n".join(answers), re.MULTILINE)) == output


def test_many_recalls_at_once_cannot_overflow_the_window(agent):
    agent.model = "claude-haiku-4-5"
    [call] = agent.turn(agent.wire.read("/big", listing("big", 4000)))
    agent.collect()
    agent.say("Again.")
    first, *_, last = agent.use(*[agent.wire.recall(page=call)] * 12)
    agent.use()
    results = agent.last.view.results
    assert listing("big", 4000) in results[first].text and "again" in results[last].text


def test_a_query_gives_passages_with_their_handles_and_a_literal_match_first(agent):
    filler = listing("filler")
    outputs = [f"{filler}\nthe retry budget is 3\n{filler}", f"{filler}\nbudget, then retry\n{filler}", filler]
    agent.turn(*[agent.wire.read(f"/{number}.txt", output) for number, output in enumerate(outputs)])
    agent.collect()
    handles = [agent.handle(f"{number}.txt") for number in range(3)]
    literal, by_words = agent.recall(query="retry budget"), agent.recall(query="Budget for a RETRY")
    assert literal.startswith(handles[0]) and "the retry budget is 3" in literal and filler not in literal
    assert [handle in by_words for handle in handles] == [True, True, False]


@pytest.mark.parametrize("query", ["a[0](.*", "\\", "İß", "\ud83d"])
def test_a_query_is_plain_text(agent, query):
    agent.turn(agent.wire.read("/a", f"{listing('a')}\nbefore {query} after"))
    assert f"before {query} after" in agent.recall(query=query)


def test_a_page_says_so_when_its_file_has_changed(agent, folded):
    agent.turn(
        Use("Edit", {"file_path": "/src/a.py"}, "Done."), Use("Edit", {"file_path": "/src/b.py"}, "No match.", True)
    )
    assert ["has changed" in agent.recall(page=call) for call in folded] == [True, False, False]


@pytest.mark.parametrize(
    "arguments",
    [{"page": "nothing"}, {"page": ["x"]}, {"page": ".."}, {"page": "a..b"}, {"query": {"zz": "qq"}}],
    ids=str,
)
def test_a_call_that_names_nothing_is_told_what_to_do(agent, folded, arguments):
    answer = agent.recall(**arguments)
    assert "OUTPUT" not in answer and "No such tool" not in answer and re.search("Give|Try", answer)


def test_a_recall_beside_a_real_call_leaves_both_answered(agent, folded):
    agent.say("Work.")
    calls = agent.use(agent.wire.recall(page=folded[0]), agent.wire.run("ls", "a b"), agent.wire.recall(page=folded[1]))
    agent.use()
    first, real, second = (agent.last.view.results[call].text for call in calls)
    assert listing("a") in first and real == "a b" and listing("b") in second


@pytest.mark.parametrize(
    ("output", "error"),
    [
        ("<tool_use_error>Error: No such tool available: mcp__ctxpager__recall</tool_use_error>", True),
        ([text("[ctxpager: the page is supplied by the proxy.]")], False),
        ([text(recall_server.ANSWER)], False),
        ("Unknown tool, in words that we have never met.", True),
    ],
    ids=["no such tool", "the constant of 0.1.0", "constant", "unknown wording"],
)
def test_the_page_replaces_the_clients_answer_and_what_it_appended_stays(agent, folded, output, error):
    reminder = "\n\n<system-reminder>\nThe user sent a new message: stop.\n</system-reminder>"
    output = output + reminder if isinstance(output, str) else [*output, text(reminder)]
    result = agent.shown(agent.wire.recall(page=folded[0])._replace(output=output, error=error))
    assert result.text.rstrip().endswith(reminder.strip()) and listing("a") in result.text and not result.error
    assert not re.search("No such tool|supplied by|in place of|never met", result.text)


def test_a_persons_refusal_of_a_recall_is_not_overruled(agent, folded):
    refusal = "The user doesn't want to proceed with this tool use."
    assert agent.shown(agent.wire.recall(page=folded[0])._replace(output=refusal)).text == refusal


def test_a_recalled_page_is_not_folded_before_the_model_has_seen_it(agent, folded):
    agent.proxy.policy.share = 1
    agent.say("Work.")
    [call] = agent.use(agent.wire.recall(page=folded[0]), think=False)
    agent.use(agent.wire.run("ls", "a b"), think=False)
    assert listing("a") in agent.last.view.results[call].text


def test_a_recall_that_was_itself_folded_still_gives_the_page(agent, folded):
    [call] = agent.turn(agent.wire.recall(page=folded[0]))
    assert call not in agent.collect().view.results
    assert listing("a") in agent.recall(page=call)


def split_newest_reply(agent, at):
    """As a client does that sends each block in a message of its own. The API joins them."""
    *before, reply, results = agent.history
    parts = [reply | {"content": content} for content in (reply["content"][:at], reply["content"][at:])]
    agent.history = [*before, *parts, results]


@pytest.mark.parametrize("at", [1, 2, 3], ids=["after the thinking", "after the text", "between the calls"])
def test_a_reply_split_over_several_messages_gets_its_pages(agent, folded, at):
    agent.say("Look again.")
    calls = agent.use(agent.wire.recall(page=folded[0]), agent.wire.recall(page=folded[1]))
    split_newest_reply(agent, at)
    agent.use()
    agent.proxy.restart()
    agent.turn()
    assert all(listing(name) in agent.last.view.results[call].text for name, call in zip("ab", calls, strict=True))


def test_a_split_reply_is_no_pause_in_the_reasoning(agent):
    agent.turn(agent.wire.read("/a.py", listing("a")))
    agent.say("Go on.")
    agent.use(agent.wire.run("true", "ok"))
    split_newest_reply(agent, 2)
    agent.proxy.policy.share = 1
    agent.use()
    assert agent.last.view.parts == agent.last.history.parts
