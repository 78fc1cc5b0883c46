"""Replay and the audit, on a capture with large MCP servers, and on transcripts whose tools are assumed."""

from contextlib import closing

import pytest

from pager.home.config import Config
from pager.service.service import Service
from tests.support.messages import TOOLS, Messages
from tests.support.paging import Agent, Proxy, Told
from tests.support.recordings import ctxpager, figures, save, sharing
from tests.support.tools import find, servers
from tests.support.wire import Use

REFUND = Use("mcp__billing__create_refund", {"id": "7"}, "Refunded.")


def capture(folder, defer):
    """Returns its path, and the events."""
    config, events = Config.of({"paging": {"defer": defer, "retime": "none"}}), []
    with closing(Proxy(folder / "home", Messages([*TOOLS, *servers("tracker", "billing")]), Told())) as proxy:
        proxy.close()
        proxy.service = Service(proxy.home, events.append, config, replay_clock=True, capture=folder / "capture")
        agent = Agent(proxy)
        agent.turn(*[agent.wire.run(f"make {number}", "ok") for number in range(5)])
        agent.turn(*[find("create a refund")] * (defer != "none"), REFUND, REFUND)
    return folder / "capture", events


@pytest.mark.parametrize("defer", ["none", "mcp"])
def test_replay_comes_close_to_what_deferral_really_saved(tmp_path, defer):
    (path, _), (_, plain) = capture(tmp_path / "a", defer), capture(tmp_path / "b", "none")
    _, lazy = capture(tmp_path / "c", "mcp")
    real = sum(event.cost for event in lazy) / sum(event.cost for event in plain)
    on, off = (
        figures("replay", path, *flags)["policies"][0]
        for flags in (["--set", "retime=none"], ["--set", "retime=none", "--set", "defer=none"])
    )
    assert on["bill"] == pytest.approx(real, abs=0.03) and real < 0.6
    assert off["bill"] == pytest.approx(1, abs=0.1)


def test_the_audit_counts_what_would_be_deferred_by_server(tmp_path):
    path, _ = capture(tmp_path, "none")
    shares = {share["name"]: share["context"] for share in figures("audit", path)["lazy_tools"]}
    assert shares.keys() == {"tracker", "billing"} and 0.7 < sum(shares.values()) < 1
    assert "would defer the tools of 2 MCP servers" in ctxpager("audit", path).stdout


def test_nothing_is_assumed_of_a_capture(tmp_path):
    path, _ = capture(tmp_path, "none")
    assert figures("replay", path)["assumed_tools"]["conversations"] == 0
    assert "assumed" not in ctxpager("replay", path).stdout


@pytest.mark.parametrize("flags", [[], ["--sweep", "keep=1,3"], ["--study", "pichay"]])
def test_each_report_says_for_how_many_conversations_the_tools_were_assumed(tmp_path, flags):
    for shared in (35_000, 20_000, 1000):
        trace = sharing(shared).trace
        trace.calls[0].id = f"msg_{shared}"
        save(trace, tmp_path / "traces" / f"{shared}.jsonl")
    assumed = figures("replay", tmp_path / "traces", *flags)["assumed_tools"]
    assert (assumed["conversations"], assumed["tools"][-1]) == (2, {"name": "Artifact", "conversations": 1})
    shown = ctxpager("replay", tmp_path / "traces", *flags, "--html", page := tmp_path / "page.html").stdout
    note = f"assumed for 2 conversations: those of {assumed['client']} that fit"
    assert note in shown and note in page.read_text("utf-8")
