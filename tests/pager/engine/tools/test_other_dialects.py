from contextlib import closing

import pytest

from tests.support.openai import Chat, Responses
from tests.support.paging import Agent, Proxy, Told
from tests.support.tools import servers
from tests.support.wire import FIND_TOOLS, Use

REFUND = "mcp__billing__create_refund"


def function(wire, tool):
    fields = {"name": tool["name"], "description": tool["description"], "parameters": tool["input_schema"]}
    return {"type": "function"} | ({"function": fields} if wire is Chat else fields)


@pytest.mark.parametrize("wire", [Responses, Chat])
def test_an_openai_client_gets_stubs_and_definitions_as_text(tmp_path, wire):
    tools = [*wire.usual_tools, *[function(wire, tool) for tool in servers("tracker", "billing")]]
    with closing(Proxy(tmp_path, wire(tools), Told())) as proxy:
        agent = Agent(proxy)
        agent.turn()
        before = agent.last
        assert "Create one refund." in before.view.tools[REFUND] and b"Which refund" not in before.forwarded
        assert "Which refund" in agent.shown(Use(FIND_TOOLS, {"query": "refunds"}, "unknown tool", True)).text
        assert "Which ticket" in agent.shown(Use("mcp__tracker__create_ticket", {}, "`id` is missing")).text
        agent.wire.tools = tools[:-20]
        agent.turn()
        assert agent.last.view.tools == before.view.tools and agent.last.response.cached
