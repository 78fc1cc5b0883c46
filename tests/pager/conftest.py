from contextlib import closing

import pytest

from tests.support.messages import Messages
from tests.support.paging import Agent, Proxy, Told, folding, listing


@pytest.fixture
def agent(tmp_path, store_url):
    """At the start of a conversation, behind a policy that folds only when it is told to."""
    with closing(Proxy(tmp_path / "home", Messages(), Told(), store_url=store_url)) as proxy:
        yield Agent(proxy)


@pytest.fixture
def folded(agent):
    """The ids of the agent's readings of /src/a.py, b.py and c.py, which have been folded."""
    calls = agent.turn(*[agent.wire.read(f"/src/{name}.py", listing(name)) for name in "abc"])
    assert agent.collect().out == set(calls)
    return calls


@pytest.fixture
def configure(agent):
    """Restarts the agent's proxy with these keys of a config file."""

    def configure(**table):
        agent.proxy.config = folding(**table)
        agent.proxy.restart()

    return configure
