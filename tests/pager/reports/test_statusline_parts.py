"""What the status line says of a session, from the events of real requests."""

import json
import time
from contextlib import closing, contextmanager

import pytest
from click.testing import CliRunner

from pager.cli import hook
from pager.cli.main import main
from pager.core.cache import Usage
from pager.core.formatting import dollars
from pager.core.models import bundled_models
from pager.home.config import Config
from pager.home.running import AGENT_HOME, Running, all_sessions, registered
from pager.service.session_status import SessionStatus
from tests.support.commands import ctxpager
from tests.support.paging import Agent, Proxy, Told
from tests.support.stores import eventually
from tests.support.twins import claude_code, reading

URL = "http://127.0.0.1:4242"


@contextmanager
def proxy_that_saw(home, trips):
    status, started = SessionStatus(home), time.time()
    with registered(home, Running(1, started, "", "serve", URL, "", "", "")) as entry, status.beside(entry):
        for trip in trips:
            status.add(trip.event)
        latest = trips[-1].event.session if trips else None
        eventually(lambda: not trips or dict(all_sessions(home)[:1]).get(latest, {}).get("time", 0) > started)
        yield


def reported_usage(trip):
    usage = trip.event.usage
    names = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    return dict(zip(names, (usage.uncached, usage.written, usage.read), strict=True))


def line(home, session="session", last=None, requests=0, **variables):
    told = {"session_id": session, "prompt_cache": {"requests": requests}}
    told["context_window"] = {"current_usage": last and reported_usage(last)}
    arguments, variables = ["statusline", "--home", str(home)], {AGENT_HOME: None} | variables
    return CliRunner().invoke(main, arguments, input=json.dumps(told), env=variables, catch_exceptions=False).stdout


@pytest.fixture
def home(agent):
    agent.proxy.now = time.time() - 60
    agent.proxy.home.mkdir(exist_ok=True)
    return agent.proxy.home


def test_a_session_that_is_moved_to_the_background_keeps_its_line_and_its_sums(agent, home, folded):
    ours = {AGENT_HOME: str(home)}
    with proxy_that_saw(home, agent.proxy.trips):
        pass  # as that of `run` ends, when the agent leaves its terminal
    before, sums = line(home, **ours), dict(all_sessions(home))["session"]["requests"]
    assert "paged out " in before and line(home, "moved", agent.last, **ours) == before
    assert line(home, "new", **ours) == "ctxpager: no request yet\n"

    (moved := agent.fork("moved")).turn()
    with proxy_that_saw(home, [moved.last]):
        assert dict(all_sessions(home))["moved"]["requests"] == sums + 1


def test_a_session_that_bypasses_the_proxy_is_told_so(agent, home):
    agent.turn()
    seen, led = agent.last, {"ANTHROPIC_BASE_URL": f"{URL}/v1"}
    agent.turn()
    with proxy_that_saw(home, [seen]):
        assert "1k of 1k" in line(home, last=seen) and "1k of 1k" in line(home, last=agent.last, **led)
        assert "no request yet" in line(home, "new", **led)
        assert "bypasses" in line(home, "new")
        assert "bypasses" in line(home, last=agent.last)  # it was resumed without us
        assert "bypasses" in line(home, "new", requests=2, **led)
        assert "bypasses" in line(home, "new", **led, **{AGENT_HOME: ""})


def test_a_title_or_a_count_of_tokens_does_not_read_as_trouble(agent, home):
    agent.say("Hello.")
    agent.send()
    agent.settings = {"tools": []}
    agent.send(agent.wire.reply("", "A title", {}), side=True)
    assert len({trip.event.untouched for trip in agent.proxy.trips} - {""}) == 2
    with proxy_that_saw(home, agent.proxy.trips):
        assert line(home) == "ctxpager: no answer yet\n"
    status = ctxpager(agent, "status").stdout
    assert "untouched" not in status and "Needing no paging: 2 side requests" in status


@pytest.mark.parametrize(
    ("lifetime", "retime", "pause", "afters"),
    [("5m", "none", 400, [300]), ("1h", "none", 4000, [3600]), ("1h", "last", 400, [300, 3600])],
)
def test_a_cold_return_costs_what_was_said(tmp_path, lifetime, retime, pause, afters):
    config = Config.of({"paging": {"retime": retime, "defer": "mcp"}})
    with closing(Proxy(tmp_path, claude_code(lifetime), Told(), config)) as proxy:
        reading(agent := Agent(proxy), turns=2, files=4, lines=900)
        said = agent.last.event.expiries
        proxy.now += pause
        agent.turn()
    usage = agent.last.event.usage
    billed = bundled_models()[agent.model].cost(Usage(usage.uncached, usage.read, usage.write_5m, usage.write_1h))
    assert [each.after for each in said] == afters and billed == pytest.approx(said[0].cost, rel=0.15)


def test_the_line_says_until_when_the_cache_is_warm_and_then_that_it_is_cold(agent, home, monkeypatch):
    agent.turn()
    [expiry], event = agent.last.event.expiries, agent.last.event
    with proxy_that_saw(home, [agent.last]):
        until = time.strftime("%H:%M", time.localtime(event.time + expiry.after))
        assert line(home).endswith(f"cache warm until {until}, then ~{dollars(expiry.cost)}\n")
        monkeypatch.setattr(time, "time", lambda: event.time + expiry.after + 1)
        assert line(home).endswith(f"cache cold, next call ~{dollars(expiry.cost)}\n")
    monkeypatch.undo()
    event.subscription = True
    with proxy_that_saw(home, [agent.last]):
        assert line(home).endswith("then ~1k to rewrite\n")


def test_a_slash_command_is_about_the_conversation_of_its_session(agent, home, folded):
    def typed(command, session="moved"):
        told = {"hook_event_name": "UserPromptExpansion", "session_id": session, "command_name": f"ctxpager:{command}"}
        agent.proxy.close()
        reason = hook.answer(home, told)["reason"]
        agent.proxy.start()
        return reason

    (moved := agent.fork("moved")).turn()
    (other := Agent(agent.proxy, "other")).turn(prompt="Another.")
    assert "Send a prompt first" in typed("out", "new") and "Name a file" in typed("pin")
    assert typed("out").startswith("Paged out: 3 of 4 tool results")
    for command, paused in (("off", "user"), ("on", "")):
        typed(command)
        moved.turn()
        other.turn()
        assert (moved.last.event.paused, other.last.event.paused) == (paused, "")
