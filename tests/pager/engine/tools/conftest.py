import pytest

from tests.support.messages import TOOLS
from tests.support.tools import servers


@pytest.fixture
def agent(agent):
    agent.wire.tools = [*TOOLS, *servers("tracker", "billing")]
    return agent


@pytest.fixture(params=["deferred", "stubs"])
def either(agent, request):
    """The agent, on a model that binds thinking and takes deferred tools, or on one that gets stubs."""
    agent.wire.refuses = "defer_loading" * (request.param == "stubs")
    if agent.wire.refuses:
        stranger = agent.fork()
        stranger.say("Hi.")
        assert stranger.send(agent.wire.reply("", "Hi.", {})).retry
        stranger.use()
    return agent
