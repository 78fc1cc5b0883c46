import json

import pytest
from click.testing import CliRunner

from pager.cli.main import main
from pager.core.models import bundled_models
from tests.support.messages import TOOLS
from tests.support.tools import find, servers, tool
from tests.support.wire import Use


def tools(home, *flags):
    done = CliRunner().invoke(main, ["tools", "--home", str(home), *flags], catch_exceptions=False)
    assert done.exit_code == 0
    return done.output


def test_each_server_is_shown_with_its_use_and_its_cost(agent):
    agent.wire.tools = [*TOOLS, *servers("tracker", "billing")]
    agent.turn(find("mcp__billing__create_refund"), Use("mcp__billing__create_refund", {"id": "7"}, "Refunded."))
    agent.proxy.close()
    rows = {row["name"]: row for row in json.loads(tools(agent.proxy.home, "--json"))["servers"]}
    assert {name: (row["tools"], row["share_used"]) for name, row in rows.items()} == {
        "billing": (20, 0.05),
        "tracker": (20, 0),
        "": (4, 0),
    }
    tracker, prices = rows["tracker"], bundled_models()[agent.model].prices
    a_day = tracker["tokens"] * (prices.write_1h + 2 * prices.read) / 1e6
    assert tracker["monthly_dollars_if_loaded"] == pytest.approx(30 * a_day, rel=0.01)
    assert 0 == tracker["monthly_dollars"] < rows["billing"]["monthly_dollars"]
    [line] = [line.split() for line in tools(agent.proxy.home).splitlines() if line.startswith("billing")]
    assert (line[1], line[3]) == ("20", "5%")
    agent.proxy.restart()


def test_each_built_in_tool_is_shown_with_what_it_cost_and_what_it_would_have(agent, configure):
    configure(paging={"defer": "all"})
    agent.wire.tools = [*TOOLS, tool("ToolSearch"), tool("Artifact", "Publishes a page. " * 5000)]
    agent.turn(agent.wire.run("ls", "a.py"))
    agent.proxy.close()
    report = json.loads(tools(agent.proxy.home, "--json"))
    rows, [all_of_them] = {row["name"]: row for row in report["built_in"]}, report["servers"]
    assert next(iter(rows)) == "Artifact" and rows["Artifact"]["tokens"] == pytest.approx(23_000, rel=0.2)
    assert rows["Artifact"]["monthly_dollars"] == 0 < rows["Artifact"]["monthly_dollars_if_loaded"]
    assert {name for name, row in rows.items() if row["conversations"]} == {"Bash"}
    assert sum(row["monthly_dollars"] for row in rows.values()) == pytest.approx(all_of_them["monthly_dollars"])
    [line] = [line.split() for line in tools(agent.proxy.home).splitlines() if line.startswith("Artifact")]
    assert line[2:4] == ["0", "$0.00"]
    agent.proxy.restart()


def test_an_empty_home_is_explained_and_not_created(tmp_path):
    assert "No tools have been seen yet" in tools(tmp_path / "none")
    assert json.loads(tools(tmp_path / "none", "--json"))["servers"] == []
    assert not (tmp_path / "none").exists()
