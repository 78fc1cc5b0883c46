import threading

import pytest

from pager.core.models import bundled_models
from pager.dialects.base import Definition
from pager.dialects.messages import Messages
from pager.search.tools import eager as eager_module
from pager.search.tools.eager import EagerFinder, installed_model
from pager.search.tools.index import Index
from tests.support import messages
from tests.support.programs import missing
from tests.support.tools import servers

DIALECT = Messages(bundled_models())
DESCRIPTIONS = {
    "mcp__mail__send": "Deliver an email to its recipients.",
    "mcp__mail__sendLater": "Send send send: like send, but later.",
    "mcp__chat__send": "Post to a channel.",
    "mcp__sky__forecast": "Rain, wind and temperature for the coming days.",
    "mcp__zug__plan": "Zeigt die nächsten Züge und ihre Verspätung.",
    "mcp__cn__lookup": "查询火车票的余票信息",
    "mcp__db__run_query": "",
}
TOOLS = [DIALECT.tool(name, description, "{}") for name, description in DESCRIPTIONS.items()]
SCHEMA = {"properties": {"options": {"properties": {"isolation": {"enum": ["serializable"]}}}}}


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("mcp__chat__send", ["mcp__chat__send"]),
        ("select:mcp__zug__plan,mcp__cn__lookup", ["mcp__zug__plan", "mcp__cn__lookup"]),
        ("send", ["mcp__mail__send", "mcp__chat__send", "mcp__mail__sendLater"]),
        ("deliver an email to recipients with run_query", ["mcp__db__run_query", "mcp__mail__send"]),
        ("delivering emails", ["mcp__mail__send"]),
        ("execute", ["mcp__db__run_query"]),
        ("sky", ["mcp__sky__forecast"]),
        ("serializable transaction", ["mcp__db__run_query"]),
        ("verspatung", ["mcp__zug__plan"]),
        ("我要买火车票", ["mcp__cn__lookup"]),
    ],
)
def test_a_tool_is_found_by_its_name_description_parameters_or_server(query, first):
    index = Index([Definition(name, text, {} if text else SCHEMA) for name, text in DESCRIPTIONS.items()])
    assert index.search(query)[: len(first)] == first


def test_a_search_finds_by_meaning_once_the_tools_are_embedded(monkeypatch):
    monkeypatch.setattr(eager_module, "PATIENCE", 60)
    try:
        model = installed_model()
    except OSError:
        model = None
    if not model:
        missing("the extra `embeddings`, and its model from huggingface.co")
    eager = EagerFinder(lambda: model)
    assert eager.search(DIALECT, TOOLS, "weather this weekend")[0] == "mcp__sky__forecast"
    assert eager.search(DIALECT, TOOLS, "zzyzx") == []


def test_a_model_that_cannot_be_fetched_is_tried_once_and_words_still_work(monkeypatch):
    monkeypatch.setattr(eager_module, "PATIENCE", 60)
    attempts = []

    def offline():
        attempts.append(1)
        raise OSError("no route")

    eager = EagerFinder(offline)
    assert eager.search(DIALECT, TOOLS, "rain") == eager.search(DIALECT, TOOLS[1:], "rain") == ["mcp__sky__forecast"]
    assert len(attempts) == 1


def test_a_model_that_is_slow_to_come_delays_neither_a_search_nor_the_end():
    released = threading.Event()
    eager = EagerFinder(released.wait)
    assert eager.search(DIALECT, TOOLS, "rain") == ["mcp__sky__forecast"]
    eager.close()
    released.set()


def test_the_model_is_loaded_only_once_tools_are_deferred(agent, monkeypatch):
    loaded = threading.Event()
    monkeypatch.setattr("pager.service.service.installed_model", lambda: loaded.set())
    agent.wire.tools = [*messages.TOOLS, *servers("tracker", "billing")]
    agent.proxy.restart()
    small, tools = agent.fork(), agent.wire.tools
    agent.wire.tools = tools[:10]
    small.turn()
    assert not loaded.wait(0.05)
    agent.wire.tools = tools
    agent.turn()
    assert loaded.wait(60)
