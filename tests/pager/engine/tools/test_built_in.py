"""Built-in tools behind the client's own search. The stand-in rejects spoilt thinking and a dangling reference."""

import json
from contextlib import closing
from itertools import pairwise

import pytest

from pager.doctor.standin import Rejected
from pager.home.config import Config
from tests.promises.checks import only_grows
from tests.support.paging import Agent, Proxy, Told, listing
from tests.support.tools import find, tool
from tests.support.twins import claude_code, reading, twins
from tests.support.wire import FIND_TOOLS, Use

ALL = {"paging": {"defer": "all", "retime": "none"}}
FETCH = tool("WebFetch", "Fetches a page.") | {"defer_loading": True}


def large(lifetime="1h", **rules):
    """Claude Code, with a second seldom-called tool and one that it defers itself."""
    return claude_code(lifetime, [tool("Workflow", "Runs a script of subagents. " * 2000), FETCH], **rules)


@pytest.fixture
def agent(tmp_path):
    with closing(Proxy(tmp_path / "home", large(), Told(), Config.of(ALL))) as proxy:
        yield Agent(proxy)


def sent(agent):
    return {each["name"]: each for each in json.loads(agent.last.forwarded)["tools"]}


def deferred(agent):
    """By us, and of the client's tools."""
    own = {each["name"] for each in agent.wire.tools if not each.get("defer_loading")}
    return {name for name, each in sent(agent).items() if each.get("defer_loading")} & own


def search(query, *found):
    references = [{"type": "tool_reference", "tool_name": name} for name in found]
    return Use("ToolSearch", {"query": query}, references or "No matching deferred tools found")


def loaded(agent, use):
    [call] = agent.turn(use)
    content = json.loads(agent.last.view.results[call].spelling)["content"]
    return [part["tool_name"] for part in content] if isinstance(content, list) else []


def another(agent):
    return Agent(agent.proxy, f"session {next(agent.proxy.numbers)}")


def test_they_keep_their_place_and_their_words_and_the_search_lists_each_with_a_sentence(agent):
    agent.turn()
    assert deferred(agent) == {"Artifact", "Workflow"} and agent.last.event.edits == ["tools"]
    assert list(sent(agent)) == [each["name"] for each in agent.wire.tools]
    assert sent(agent)["Workflow"] == agent.wire.tools[-2] | {"defer_loading": True}
    listed = sent(agent)["ToolSearch"]["description"]
    assert listed.endswith("\n- Artifact: Publishes a page.\n- Workflow: Runs a script of subagents.")


def test_loading_one_misses_no_cache_and_outlasts_a_collection_and_a_restart(agent):
    agent.turn(agent.wire.read("/a.py", listing("a")))
    before = agent.last
    assert loaded(agent, search("select:Artifact", "Artifact")) == ["Artifact"]
    only_grows(before.view, agent.last.view)
    assert agent.last.response.cached >= before.response.context
    assert agent.collect().out and '"Artifact"' in "".join(part.spelling for part in agent.last.view.of("result"))
    before = agent.last
    agent.proxy.restart()
    agent.turn()
    only_grows(before.view, agent.last.view)
    assert not any(trip.event.missed or trip.event.failures for trip in agent.proxy.trips)


@pytest.mark.parametrize(
    ("query", "theirs", "found"),
    [
        ("artifact", [], ["Artifact"]),
        ("publish pages", ["WebFetch"], ["Artifact", "WebFetch"]),
        ("workflows for my team", [], ["Workflow"]),
        ("fetch a web page by its url", ["WebFetch"], ["WebFetch"]),
        ("", [], []),
    ],
)
def test_a_search_by_keywords_finds_them_beside_the_clients_own(agent, query, theirs, found):
    agent.turn()
    assert loaded(agent, search(query, *theirs)) == found
    agent.wire.tools = [each for each in agent.wire.tools if each["name"] not in found[:1] or each is FETCH]
    agent.history = agent.wire.without_thinking(agent.history)
    agent.turn()  # no reference of ours dangles


def test_a_tool_that_a_prompt_names_stays_but_not_one_that_the_client_only_lists(agent):
    agent.turn(prompt="<system-reminder>\nSkills: writing a Workflow\n</system-reminder>\nMake an Artifact of it.")
    assert deferred(agent) == {"Workflow"}


def test_a_tool_that_a_memory_file_tells_the_model_to_use_stays(agent):
    notes = "## Workflow\nPublish each report with the Artifact tool."
    agent.turn(prompt=f"<system-reminder>\nContents of /p/CLAUDE.md (instructions):\n{notes}\n</system-reminder>\nGo.")
    assert deferred(agent) == {"Workflow"}


def test_a_tool_that_the_user_often_calls_stays_and_an_unknown_one_that_is_never_called_goes(agent):
    agent.wire.tools += [tool("Notebook", "Edits a cell. " * 500), tool("Skill", "Invokes a skill. " * 500)]
    for _ in range(3):
        each = another(agent)
        each.turn(*[Use("Artifact", {}, "Published.")] * 30)
        assert deferred(each) == {"Artifact", "Workflow"}
    agent.turn()
    assert deferred(agent) == {"Workflow", "Notebook"}


@pytest.mark.parametrize("lifetime", ["5m", "1h"])
def test_by_default_a_new_user_gets_it_at_the_first_request(tmp_path, lifetime):
    with closing(Proxy(tmp_path, large(lifetime), Told(), Config())) as proxy:
        (agent := Agent(proxy)).turn()
        assert deferred(agent) == {"Artifact", "Workflow"}


@pytest.fixture
def brief(tmp_path):
    """An agent with a key, whose user's last conversations were one call long."""
    with closing(Proxy(tmp_path, claude_code("5m"), Told(), Config())) as proxy:
        agent = Agent(proxy)
        for _ in range(3):
            another(agent).turn()
            proxy.now += 7200
        yield agent


def test_a_user_of_short_conversations_keeps_the_shared_prefix_until_the_view_is_rewritten_anyway(brief):
    reading(brief, turns=1)
    assert brief.last.forwarded == brief.last.body
    brief.proxy.now += 7200
    brief.turn()
    assert deferred(brief) == {"Artifact"}


@pytest.mark.parametrize("shares", [True, False])
def test_our_own_warm_prefix_is_counted_on_only_where_conversations_have_been_seen_to_share(brief, shares):
    def one_call():
        if not shares:
            brief.wire.api = claude_code("5m").api
        (each := another(brief)).turn()
        return deferred(each)

    assert not one_call() and not one_call()
    brief.proxy.now += 7200
    reading(brief, turns=4, pause=7200)
    brief.turn()
    assert deferred(brief)
    for _ in range(3):  # so that short conversations are the user's habit again
        found = one_call()
    assert bool(found) == shares


def test_a_client_without_a_search_gets_ours(agent):
    agent.wire.tools = [each for each in agent.wire.tools if each["name"] not in ("ToolSearch", "WebFetch")]
    agent.turn()
    assert deferred(agent) == {"Artifact", "Workflow"}
    assert "\n- Artifact: Publishes a page." in sent(agent)[FIND_TOOLS]["description"]
    before = agent.last
    assert loaded(agent, find("publish a page"))[0] == "Artifact"
    only_grows(before.view, agent.last.view)


@pytest.mark.parametrize("change", ["added", "reworded", "one of ours reworded"])
def test_a_tool_that_the_client_changes_midway_costs_no_more_misses_than_without_us(tmp_path, change):
    def work(agent):
        reading(agent, turns=2, lines=20)
        name = {"added": "Notebook", "reworded": "Bash", "one of ours reworded": "Workflow"}[change]
        agent.wire.tools = [*[each for each in agent.wire.tools if each["name"] != name], tool(name, "New. " * 900)]
        agent.history = agent.wire.without_thinking(agent.history)
        reading(agent, turns=2, lines=20)

    def misses(trips):
        return sum(after.response.cached < before.response.context for before, after in pairwise(trips))

    made = twins(tmp_path, work, large, Told(), **ALL)
    assert misses(made.paged) <= misses(made.direct) == 1 and not made.warnings


@pytest.mark.parametrize("error", ["tools.5: defer_loading is not allowed here", "something new"])
def test_an_upstream_that_rejects_it_gets_the_clients_own_tools_from_then_on(agent, error):
    agent.say("Hi.")
    assert agent.send(Rejected(error)).retry
    agent.use()
    agent.turn()
    (later := another(agent)).turn()
    for each in (agent, later):
        assert json.loads(each.last.forwarded)["tools"] == json.loads(each.last.body)["tools"]


@pytest.mark.parametrize("change", ["the model", "the search"])
def test_they_come_back_when_they_could_not_be_loaded(agent, change):
    agent.turn()
    if change == "the model":
        agent.model = "a-model-that-defers-nothing"
    else:
        agent.wire.tools = [each for each in agent.wire.tools if each["name"] != "ToolSearch"]
    agent.turn()
    assert not deferred(agent) and "tools" not in agent.last.event.edits


@pytest.mark.parametrize(("lifetime", "loads"), [("1h", False), ("1h", True), ("5m", False), ("5m", True)])
def test_the_saving_is_real_and_is_what_we_tell(tmp_path, lifetime, loads):
    def work(agent):
        reading(agent, turns=6, lines=20)
        if loads:
            agent.say("Publish it.")
            if agent.is_paged:
                assert deferred(agent)
                agent.use(search("select:Artifact", "Artifact"), think=False)
            agent.use(Use("Artifact", {}, "Published."))
            agent.use()
        reading(agent, turns=4, lines=20)

    made = twins(tmp_path, work, lambda: large(lifetime), Told(), **ALL)
    assert made.bill < 0.9 and made.told == pytest.approx(made.bill, abs=0.02) and not made.warnings
