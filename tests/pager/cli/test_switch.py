import json

import pytest
from click.testing import CliRunner

from pager.cli.main import main
from tests.promises.checks import only_grows
from tests.support.paging import Agent, listing
from tests.support.programs import CTXPAGER, execute


@pytest.fixture
def ctxpager(agent, tmp_path):
    """In another process, while the agent's proxy runs. A collection has made its conversation durable."""
    return lambda *words: execute(*CTXPAGER, *words, "--home", agent.proxy.home, folder=tmp_path)


def folds(agent):
    [call] = agent.turn(agent.wire.read(f"/src/{agent.proxy.now}.py", listing(agent.proxy.now)))
    return call in agent.collect().out


def test_off_freezes_the_plan_at_once_and_on_thaws_it(agent, folded, ctxpager):
    before = agent.last
    assert ctxpager("off").returncode == 0
    assert not folds(agent)
    assert agent.last.out == before.out and agent.last.event.paused == "user"
    only_grows(before.view, agent.last.view)
    assert listing("a") in agent.recall(page=folded[0])
    assert ctxpager("on").returncode == 0
    assert folds(agent) and not agent.last.event.warnings


@pytest.mark.parametrize("by", ["id", "session", "start of session"])
def test_one_conversation_is_switched_off_and_the_others_go_on(agent, folded, ctxpager, by):
    name = {"id": agent.last.event.conversation[:6], "session": agent.session}.get(by, agent.session[:4])
    assert agent.last.event.conversation in ctxpager("off", name).stdout
    assert not folds(agent)
    assert folds(Agent(agent.proxy, "another"))
    ctxpager("on", name)
    assert folds(agent)


def test_a_conversation_that_begins_while_all_is_off_goes_on_as_it_came(agent, configure):
    configure(preset="frugal", max_context=100)
    CliRunner().invoke(main, ["off", "--home", str(agent.proxy.home)], catch_exceptions=False)
    agent.turn(agent.wire.run("make", listing("log", 2000)))
    assert json.loads(agent.collect().forwarded) == json.loads(agent.last.body)
    CliRunner().invoke(main, ["on", "--home", str(agent.proxy.home)], catch_exceptions=False)
    assert agent.collect().out


def test_an_unknown_id_gets_the_nearest_one(agent, folded, ctxpager):
    known = agent.last.event.conversation
    done = ctxpager("off", f"x{known[1:]}")
    assert done.returncode == 1 and f"Nearest: {known}" in done.stderr
    assert folds(agent)


def test_an_empty_home_says_how_to_begin(tmp_path):
    done = CliRunner().invoke(main, ["off", "abc", "--home", str(tmp_path)])
    assert done.exit_code == 1 and "ctxpager run -- claude" in done.stderr
