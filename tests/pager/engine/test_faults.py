"""The four kinds of fault."""

import pytest

from policies.priced import Priced
from tests.support.paging import listing
from tests.support.wire import Use

SOURCE = f"{listing('a', 99)}\n100\tcompute_total_2()\n"
READ = Use("Read", {"file_path": "/src/a.py"}, SOURCE)
UNCHANGED = "File unchanged since last read. The content from the earlier Read tool_result is still current."
SIGNALS = [
    ("repeat", READ),
    ("unchanged", READ._replace(output=UNCHANGED)),
    ("unchanged", READ._replace(output="Wasted call — file unchanged since your last Read.")),
    ("use", Use("Bash", {"command": "grep compute_total_2"}, "1 match")),
    ("use", Use("Edit", {"file_path": "/src/a.py", "old_string": "x"}, "String not found.", True)),
]


@pytest.mark.parametrize(("kind", "use"), SIGNALS)
@pytest.mark.parametrize("is_out", [True, False])
def test_going_back_to_a_page_is_a_fault_only_if_it_is_out(agent, kind, use, is_out):
    agent.turn(READ)
    if is_out:
        agent.collect()
    agent.turn(use)
    assert agent.last.event.faults == ({kind: 1} if is_out else {})


def test_a_recall_is_a_fault_and_a_retry_does_not_count_it_again(agent, folded):
    agent.say("Work.")
    agent.use(agent.wire.recall(page=folded[0]))
    reply = agent.wire.reply("", "Done.", {})
    assert [agent.send(reply).event.faults for _ in range(2)] == [{"recall": 1}, {}]


def test_a_name_that_the_user_gave_is_no_fault(agent):
    agent.turn(READ, prompt="Look at compute_total_2.")
    agent.collect()
    agent.turn(Use("Bash", {"command": "grep compute_total_2"}, "1 match"))
    assert agent.last.event.faults == {}


def test_an_ordinary_word_from_a_folded_page_is_no_fault(agent):
    agent.turn(READ._replace(output=f"{SOURCE}101\t# Checked on the server-side only.\n"))
    agent.collect()
    agent.turn(Use("Bash", {"command": "git commit -m 'Add a server-side check'"}, "Done."))
    assert agent.last.event.faults == {}


def test_file_unchanged_is_answered_with_the_page_only_if_that_is_out(agent):
    agent.turn(READ)
    assert agent.shown(READ._replace(output=UNCHANGED)).text == UNCHANGED
    agent.collect()
    assert SOURCE in agent.shown(READ._replace(output=UNCHANGED)).text


def test_a_page_is_not_folded_at_the_moment_when_the_client_points_to_it(agent):
    agent.turn(READ)
    agent.say("Again.")
    agent.use(READ._replace(output=UNCHANGED), think=False)
    agent.proxy.policy.share = 1
    agent.use()
    assert any(SOURCE in result.text for result in agent.last.view.of("result"))


def test_a_recalled_page_stays_through_the_next_collection_and_leaves_in_the_end(agent):
    [page] = agent.turn(READ)
    agent.collect()
    agent.proxy.policy = Priced(pin_calls=6)
    agent.proxy.restart()
    [recall] = agent.turn(agent.wire.recall(page=page))
    resident = []
    while all(resident) and (number := len(agent.history)) < 400:
        agent.proxy.now += 7200  # the cache has expired, so collections are free
        agent.turn(agent.wire.read(f"/{number}.py", listing(number, 900)))
        if agent.last.out > {page}:
            resident.append(recall in agent.last.view.results)
    assert resident[0] and not resident[-1]
