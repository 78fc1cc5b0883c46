"""What is read back from the store, against what reached the upstream, in every dialect."""

from contextlib import closing

import pytest

from pager.reports.dashboard import content
from pager.reports.inventory import Inventory
from tests.support.commands import ctxpager, reported
from tests.support.messages import TOOLS, Messages
from tests.support.openai import Chat, Responses
from tests.support.paging import Agent, Proxy, Told, listing
from tests.support.tools import find, servers


@pytest.fixture(params=[Messages, Responses, Chat])
def agent(request, tmp_path):
    with closing(Proxy(tmp_path / "home", request.param(), Told())) as proxy:
        yield Agent(proxy)


def results_seen(agent):
    event = agent.last.event
    agent.proxy.close()
    with closing(Inventory(agent.proxy.home)) as archive:
        rows = content.call(archive, event.conversation, str(event.call))["rows"]
    return [block["text"] for row in rows for block in row["seen"] or row["sent"] if block["label"] == "result"]


def test_the_view_is_rendered_again_as_it_went_upstream(agent, folded):
    agent.recall(page=folded[1])
    assert results_seen(agent) == [part.text for part in agent.last.view.everything if part.kind == "result"]


def test_a_view_with_deferred_tools_is_rendered_though_the_tools_are_not_stored(tmp_path):
    with closing(Proxy(tmp_path, Messages([*TOOLS, *servers("tracker", "billing")]), Told())) as proxy:
        agent = Agent(proxy)
        agent.turn(find("refund"), find("select:Read"))
        assert b"tool_reference" in agent.last.forwarded
        assert len(results_seen(agent)) == 2


def test_a_page_is_shown_and_forgotten_whole(agent, folded):
    assert listing("b") in reported(agent, "pages", "show", folded[1])["result"]
    assert reported(agent, "forget", "--text", "OUTPUT b línea/7", "--yes")["pages"] == 1
    left = ctxpager(agent, "pages", "export").stdout
    assert "a.py" in left and "b.py" not in left
