"""What never leaves, under a policy that folds all that it may."""

import pytest

from tests.support.messages import Messages, picture, text
from tests.support.paging import listing
from tests.support.wire import Use

WORDS = "Keep the public interface as it is. " * 20


@pytest.mark.parametrize("guarded", [False, True])
@pytest.mark.parametrize(
    "use",
    [
        *Messages.lasting(WORDS),
        Use("Bash", {"command": "sleep 99"}, f"{WORDS}\n[Request interrupted by user for tool use]", True),
        Use("Edit", {}, [text("Done."), text(f"<system-reminder>A new kind of reminder. {WORDS}</system-reminder>")]),
        Use("Read", {"file_path": "/project/CLAUDE.md"}, WORDS),
        Use("Read", {"file_path": "C:\\project\\AGENTS.md"}, WORDS),
        Use("Bash", {}, WORDS, extra={"caller": {"type": "code_execution_20260120", "tool_id": "srvtoolu_1"}}),
        Use("Bash", {}, [text(WORDS) | {"citations": [{"type": "char_location"}]}]),
    ],
    ids=lambda use: use.tool,
)
def test_a_persons_words_instructions_and_the_unknown_stay(agent, use, guarded):
    agent.guarded = guarded
    before, _, after = agent.turn(agent.wire.read("/a", listing("a")), use, agent.wire.read("/b", listing("b")))
    trip = agent.collect(major=True)
    assert trip.out == {before, after}
    assert sum(WORDS in result.text or "tool_reference" in result.spelling for result in trip.view.of("result")) == 1


@pytest.mark.parametrize(
    "use",
    [
        Use("Bash", {}, WORDS, extra={"caller": {"type": "direct"}}),
        Use("Read", {}, f"{WORDS}\n<system-reminder>\nWhenever you read a file, you should consider whether"),
    ],
    ids=["direct caller", "disposable reminder"],
)
def test_what_is_ordinary_leaves(agent, use):
    assert set(agent.turn(use)) == agent.collect().out


def test_only_the_newest_to_do_list_stays(agent):
    old, _, failed = agent.turn(*[Use("TodoWrite", {"todos": WORDS}, "Saved.", error) for error in (0, 0, 1)])
    assert agent.collect().history.results.keys() - agent.last.view.results.keys() == {old, failed}


def test_a_task_stays_until_it_is_done(agent):
    done, _ = agent.turn(*[Use("TaskCreate", {"subject": WORDS}, f"Task #{n} created") for n in (1, 2)])
    assert agent.collect().out == set()
    [update] = agent.turn(Use("TaskUpdate", {"taskId": "1", "status": "completed"}, "Updated task #1 status"))
    assert agent.collect().out - {update} >= {done}


def test_what_a_person_attached_beside_a_result_stays_when_the_result_leaves(agent):
    agent.say("Work.")
    [call] = agent.use(agent.wire.read("/a", listing("a")), said="And this.")
    agent.history[-1]["content"].append(picture(10, 10))
    agent.use()
    trip = agent.collect()
    assert trip.out == {call} and trip.view.parts[3:5] == [p for p in trip.history.parts if p.role == "user"][2:4]


@pytest.mark.parametrize("where", ["server tool", "reply field", "results field", "result status"])
def test_an_exchange_with_something_that_we_do_not_know_stays_whole(agent, where):
    agent.say("Work.")
    agent.use(agent.wire.read("/a", listing("a")), think=False)
    reply, results = agent.history[-2:]
    match where:
        case "server tool":
            reply["content"].insert(0, {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search"})
        case "reply field":
            reply["novelty"] = 1
        case "results field":
            results["novelty"] = 1
        case "result status":
            results["content"][0]["status"] = "running"
    agent.use(think=False)
    other = agent.turn(agent.wire.read("/b", listing("b")))
    trip = agent.collect()
    assert trip.out == set(other) and trip.view.parts[:5] == trip.history.parts[:5]


def test_the_error_line_in_the_middle_of_a_long_log_reaches_the_model(agent):
    log = "compiling a module\n" * 700
    assert "ERROR: disk full" in agent.shown(agent.wire.run("make", f"{log}ERROR: disk full\n{log}")).text
