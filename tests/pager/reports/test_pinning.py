"""`pin PATH`, and what then reaches the upstream."""

import pytest

from tests.support.commands import ctxpager, reported
from tests.support.paging import Agent, listing


@pytest.fixture
def shop(agent, tmp_path, monkeypatch):
    """The agent's project, which is also the folder that the user is in."""
    (folder := tmp_path / "shop").mkdir()
    monkeypatch.chdir(folder)
    agent.turn(prompt=f"<cwd>{folder}</cwd>")
    return folder


def test_the_newest_reading_of_a_pinned_file_stays_until_it_is_unpinned(agent, shop):
    old, other = agent.turn(*[agent.wire.read(f"{shop}/src/{name}.py", listing(name)) for name in "ab"])
    Agent(agent.proxy, "later").turn(prompt="<cwd>/elsewhere</cwd>")
    pinned = reported(agent, "pin", "./src/a.py")
    assert (pinned["state"], pinned["path"]) == ("pinned", f"{shop}/src/a.py")
    [new] = agent.turn(agent.wire.read(f"{shop}/src/a.py", listing("changed")))
    assert agent.collect().out & {old, other, new} == {old, other}
    assert ctxpager(agent, "unpin", "a.py").stdout.startswith(f"Unpinned {shop}/src/a.py")
    assert new in agent.collect().out


def test_a_file_can_be_pinned_before_it_is_read_also_if_a_command_prints_it(agent, shop):
    (shop / "Makefile").touch()
    assert "has not read it yet" in ctxpager(agent, "pin", "Makefile").stdout
    kept, other = agent.turn(*[agent.wire.run(f"cat {name}", listing(name)) for name in ("./Makefile", "b.py")])
    assert agent.collect().out & {kept, other} == {other}


def test_a_file_that_is_out_stays_once_it_is_recalled(agent, folded):
    assert f"recall {agent.handle('a.py')}" in ctxpager(agent, "pin", "/src/a.py").stdout
    kept, other = agent.turn(*[agent.wire.recall(page=agent.handle(name)) for name in ("a.py", "b.py")])
    results = agent.collect().view.results
    assert listing("a") in results[kept].text and other not in results


@pytest.mark.parametrize(
    ("name", "error"), [("a.py", "Several files end with a.py"), ("no.py", "There is no file"), (".", "Name one file")]
)
def test_a_path_that_names_no_one_file_is_refused(agent, shop, name, error):
    agent.turn(*[agent.wire.read(f"{shop}/{folder}/a.py", listing(folder)) for folder in ("src", "tests")])
    done = ctxpager(agent, "pin", name)
    assert done.exit_code == 1 and error in done.stderr
