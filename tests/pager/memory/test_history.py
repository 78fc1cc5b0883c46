"""Turn records, from the requests that make them to what `ctxpager history` prints."""

import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from pager.core.sizes import text_tokens
from pager.store.tables import prefix
from pager.store.turns import FORMAT, Journal
from tests.support.messages import Messages
from tests.support.openai import Chat, Responses
from tests.support.paging import Agent, Proxy, Told, listing
from tests.support.programs import PATIENCE
from tests.support.wire import Use


def turns(ctxpager, *arguments):
    return ctxpager("history", *arguments, "--json")["turns"]


@pytest.mark.parametrize("wire", [Messages, Responses, Chat])
def test_a_turn_has_its_request_its_calls_and_an_answer_that_no_request_held(agent, ctxpager, wire):
    with closing(Proxy(agent.proxy.home.with_name("other"), wire(), Told())) as other:
        talker = Agent(other)
        use = talker.wire.run("make test", "OUTPUT")
        talker.turn(use, prompt="<system-reminder>\nRules.\n</system-reminder>\nRun the tests.")
    agent.proxy.restart(other.home)
    [turn] = turns(ctxpager)
    assert (turn["request"], turn["answer"]) == ("Run the tests.", "Answer 3.")
    assert [call["arguments"] for call in turn["calls"]] == [use.arguments] and turn["calls"][0]["tool"] in use.tool
    assert "OUTPUT" not in str(turn)


def test_a_result_is_named_by_the_handle_of_its_ledger_line(agent, folded, ctxpager):
    assert turns(ctxpager)[0]["calls"][0]["handle"] == agent.handle("a.py")


def test_retries_reshaping_rewinds_and_compaction_neither_repeat_nor_lose_a_turn(agent, ctxpager):
    agent.turn(agent.wire.run("one", "1"), prompt="First.")
    before = agent.history
    agent.turn(agent.wire.run("two", "2"), prompt="Second.")
    agent.proxy.service.memory.flush()
    agent.history = agent.wire.without_thinking(before)
    agent.say("Instead.")
    agent.history += agent.wire.instruction("Be careful.")
    agent.use(agent.wire.run("three", "3"))
    agent.send(agent.wire.reply("", "Answer 99.", {}))
    agent.use()
    agent.proxy.service.memory.flush()
    agent.history = agent.wire.reshaped(agent.history)
    agent.turn(prompt="Reshaped.")
    agent.send(agent.wire.reply("", "A summary.", {}), agent.wire.asking_for_summary(agent.history), side=True)
    agent.history = []
    agent.turn(prompt="Compacted.")
    found = turns(ctxpager)
    assert [turn["request"] for turn in found] == ["First.", "Second.", "Instead.", "Reshaped.", "Compacted."]
    assert [len(turn["calls"]) for turn in found] == [1, 1, 1, 0, 0]


def test_words_that_interrupt_a_turn_are_part_of_its_request(agent, ctxpager):
    agent.say("Deploy.")
    agent.use(agent.wire.run("deploy", "..."), said="Stop, use staging.")
    agent.use()
    assert turns(ctxpager)[0]["request"] == "Deploy.\n\nStop, use staging."


def test_turns_are_chosen_by_id_project_folder_and_search(start, ctxpager, tmp_path, monkeypatch):
    (here := tmp_path / "blog" / "src").mkdir(parents=True)
    shop, blog = start(), start(here.parent)
    shop.turn(shop.wire.read("/shop/tax.py", "vat_rate = 19"), prompt="Taxes.")
    shop.turn(prompt="Thanks.")
    blog.turn(prompt="Thanks.")
    first, second, third = everything = turns(ctxpager)
    assert turns(ctxpager, second["id"]) == [second] and turns(ctxpager, "--limit", 2) == [second, third]
    assert turns(ctxpager, shop.session) == turns(ctxpager, "--project", "shop") == [first, second]
    [found] = turns(ctxpager, "--search", "vat_rate")
    assert found["id"] == first["id"] and "vat_rate = 19" in found["matches"][0]
    assert [line.split()[0] for line in ctxpager("history").splitlines()] == [turn["id"] for turn in everything]
    monkeypatch.chdir(here)
    assert turns(ctxpager) == [third] and turns(ctxpager, "--all") == everything


def test_search_needs_no_project_recall_and_no_project(agent, folded, ctxpager):
    assert agent.handle("b.py") in ctxpager("history", "--search", "OUTPUT b línea/7", "--limit", 1)


def test_recorded_text_stays_text_in_markdown_and_in_a_terminal(agent, ctxpager):
    agent.turn(agent.wire.run("```\n# x", "ok"), prompt="````\n<img src=x> ![](//x/y) \x1b[2J \ud83d")
    exported = ctxpager("history", "--markdown")
    assert "<img" not in MarkdownIt().render(exported) and "<img src=x>" in exported
    assert "\x1b" not in exported + ctxpager("history") + ctxpager("history", "--brief")


@pytest.mark.parametrize("budget", [100, 300, 2000])
def test_a_brief_keeps_to_its_budget_and_tells_how_things_began_and_stand(start, ctxpager, budget):
    agent = start()
    agent.turn(Use("Edit", {"file_path": "/shop/cart.py"}, listing("cart")), prompt="Goal: 税金. " + "語" * 3000)
    for number in range(12):
        agent.turn(agent.wire.run("make", listing("log")), prompt=f"Step {number}. " + "x " * 900)
    start(name="helper").turn(prompt="A subagent's job.")
    brief = ctxpager("history", "--brief", "--budget", budget)
    assert budget / 2 < text_tokens(brief) <= budget and "OUTPUT" not in brief
    assert all(words in brief for words in ("Goal: 税金", "Step 11.", "cart.py", "Answered: Answer")[: budget // 50])


@pytest.mark.parametrize(
    ("arguments", "status"),
    [(["ffff"], 1), (["{}:9"], 1), (["--project", "shoe"], 1), (["--search", " "], 2), (["--brief", "--markdown"], 2)],
)
def test_a_request_that_makes_no_sense_gets_one_line(agent, ctxpager, arguments, status):
    agent.turn()
    output = ctxpager("history", *[each.format(agent.last.event.conversation) for each in arguments], status=status)
    assert re.fullmatch("ctxpager: .*\n", output)


def test_records_of_a_newer_format_are_neither_read_nor_changed(agent, ctxpager):
    agent.turn()
    agent.proxy.restart()
    database, key = agent.proxy.service.store.storage.database, prefix(agent.last.event.conversation)
    database.write(lambda tables: tables.put("journals", key, Journal(FORMAT + 1, "", "", "", "", sizes=[1])))
    agent.turn()
    assert "Upgrade" in ctxpager("history", status=1)


WRITER = """
import sys
from pathlib import Path
from pager.home.config import Config
from tests.support.messages import Messages
from tests.support.paging import Agent, Proxy, Told

home, name = sys.argv[1:]
agent = Agent(Proxy(Path(home), Messages(), Told(), Config.of({"memory": {"project_recall": True}})), name)
agent.proxy.numbers = iter(range(1000 * int(name), 10_000))
agent.settings = {"system": "Primary working directory: /shop"}
print(flush=True)
input()
for turn in range(10):
    agent.turn(agent.wire.run("make", f"made_by_{name}_{turn}"), prompt=f"{name} {turn}")
    agent.proxy.service.memory.flush()
agent.proxy.close()
"""


def test_eight_processes_write_to_one_project_and_every_record_is_there(start, ctxpager):
    asker, pipes = start(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": Path(__file__).parents[3]}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, asker.proxy.home, str(n)], **pipes) for n in range(1, 9)]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.write(b"\n")
        writer.stdin.flush()
    for writer in writers:
        writer.communicate(timeout=PATIENCE)
    expected = [(name, turn) for name in range(1, 9) for turn in range(10)]
    found = turns(ctxpager)
    assert sorted([turn["request"] for turn in found]) == [f"{name} {turn}" for name, turn in expected]
    assert all(turn["answer"] and len(turn["calls"]) == 1 for turn in found)
    about = asker.proxy.service.store.known(found[0]["conversation"], b"").conversation
    for name, turn in [each for each in expected if str(each[0]) != about.session]:
        word = f"made_by_{name}_{turn}"
        assert f"\n{word}" in asker.proxy.service.memory.recall(about, "", word, 0, 0).text


def test_a_limit_of_0_is_all_as_in_other_commands(agent, ctxpager):
    for number in range(22):
        agent.turn(prompt=f"Mend the till, part {number}.")
    assert len(ctxpager("history").splitlines()) == 20 and len(ctxpager("history", "--limit", 0).splitlines()) == 22
    assert len(turns(ctxpager, "--search", "till", "--limit", 0)) == 22
