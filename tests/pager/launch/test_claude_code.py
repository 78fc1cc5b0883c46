"""The real Claude Code under `ctxpager run`, with the stand-in as its API."""

import json
import os
import pty
import re
import select
import shlex
import subprocess
import sys
from itertools import pairwise

import pytest

from pager.launch import recall_server
from tests.support import mcp_server
from tests.support.claude_code import CLAUDE, call
from tests.support.network import REQUEST
from tests.support.programs import CTXPAGER, PATIENCE, environment, log_of

RECALL = "mcp__ctxpager__recall"
OWN_SERVER = {"mcpServers": {"own": {"command": sys.executable, "args": [recall_server.__file__], "alwaysLoad": True}}}


def test_files_are_folded_over_resumed_turns_and_one_is_recalled_exactly(user, mode):
    user.turn(user.reads(range(6)), mode=mode)
    original = user.results()["toolu_read1"]
    assert "value_1_699" in original
    user.turn(user.reads(range(6, 12)), mode=mode)
    user.turn([call("Bash", f"toolu_echo{n}", command=f"echo {n}") for n in range(4)], mode=mode)
    assert "value_1_699" not in str(user.results())

    [handle] = re.findall(r"^\W*(\w+)\W+Read\b.*module_1\.py", "\n".join(user.results().values()), re.MULTILINE)
    closing = user.turn([call(RECALL, "toolu_recall", page=handle)], mode=mode)
    assert original in user.results()["toolu_recall"]
    assert not user.seen("tool_result", "tool_use_id")["toolu_recall"].get("is_error")
    assert re.fullmatch(r"ctxpager: context down \d+%, (saved|lost) \$[\d.]+ net .* 1 fault in 2 requests.*\n", closing)
    assert {each.headers["x-claude-code-request-class"] for each in user.standin.calls} == {"main"}
    assert len([entry for entry in log_of(user.home) if entry.get("usage")]) == len(user.standin.calls)


def test_five_calls_cost_at_most_a_hundredth_more_than_without_us(user):
    bills = []
    for mode in ("shadow", "https"):  # the first changes no byte, and shares no cache entry with the second
        user.session = []
        steps = [call("Bash", f"toolu_{mode}{n}", command=f"echo {n}") for n in range(4)]
        user.turn(steps, mode=mode)
        bills.append(sum(each.cost for each in user.standin.calls[-5:]))
        assert (user.standin.calls[-5].usage.read, RECALL in str(user.standin.calls[-1].json)) == (0, mode == "https")
    assert bills[1] <= 1.01 * bills[0]


def test_auto_mode_brings_every_call_back_and_leaving_it_changes_nothing(user):
    reads = {f"toolu_read{number}" for number in range(12)}
    user.turn(user.reads(range(12)))
    user.turn([])
    assert "toolu_read0" not in user.seen("tool_use", "id")

    user.turn([], "--permission-mode", "auto")
    assert user.standin.calls[-1].json["safeguards"]
    assert user.seen("tool_use", "id").keys() >= reads
    assert "value_0_699" not in str(user.results())
    in_auto_mode = user.results()

    user.turn([call(RECALL, "toolu_recall", page="toolu_read0")], "--permission-mode", "manual")
    assert "safeguards" not in user.standin.calls[-1].json
    assert user.results().items() >= in_auto_mode.items()
    assert "value_0_699" in user.results()["toolu_recall"]


def test_at_a_terminal_the_first_ctrl_c_only_warns_and_the_closing_line_comes_last(user):
    user.onboard()
    user.standin.model = lambda _: [{"type": "text", "text": "Marmalade."}]
    keys, terminal = pty.openpty()
    login = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"
    run = [*CTXPAGER, "run", "--home", user.home, "--upstream", user.standin.url, "--", CLAUDE, "a prompt"]
    variables = environment(user.folder, TERM="xterm", **user.variables)
    launcher = subprocess.Popen([sys.executable, "-c", login, *run], cwd=user.folder, env=variables, stdin=terminal)

    def wait_for(pattern, patience=PATIENCE):
        screen = b""
        while not re.search(pattern, screen) and select.select([keys], [], [], patience)[0]:
            screen += os.read(keys, 1 << 16)
        return re.search(pattern, screen)

    def warns():
        os.write(keys, b"\x03")
        return wait_for(rb"again", 8)

    try:
        assert wait_for(rb"Marmalade\.")
        assert warns() or warns()  # the first may only interrupt a turn that has not quite ended
        os.write(keys, b"/exit\r")
        assert wait_for(rb"ctxpager: nothing was paged: no collection was worth its price")
        assert launcher.wait(PATIENCE) == 0
    finally:
        os.close(terminal)
        os.close(keys)  # which hangs up on whatever is left
    assert any(RECALL in str(each.json.get("tools")) for each in user.standin.calls)


def test_a_bare_prompt_reaches_the_users_own_base_url(user):
    url = f"{user.standin.url}/gateway"
    done = user.type(*CTXPAGER, "run", "--home", user.home, "--", CLAUDE, "a prompt", ANTHROPIC_BASE_URL=url)
    assert (done.returncode, done.stdout) == (0, "OK.\n")
    [request] = user.standin.calls
    assert request.path.startswith("/gateway/v1/messages")
    assert b'"a prompt"' in request.raw
    assert "in 1 request" in done.stderr


@pytest.mark.parametrize("subcommand", [("mcp", "list"), ("logs", "none")], ids=" ".join)
def test_a_subcommand_works_as_without_us(user, subcommand):
    user.type(CLAUDE, "mcp", "add-json", "own", json.dumps(OWN_SERVER["mcpServers"]["own"]))
    direct = user.type(CLAUDE, *subcommand, ANTHROPIC_BASE_URL=user.standin.url, NO_PROXY="127.0.0.1")
    through = user.run(*subcommand)
    assert "Connected" in direct.stdout or "No session" in direct.stderr
    assert (through.returncode, through.stdout) == (direct.returncode, direct.stdout)
    assert user.standin.calls == []


def test_the_users_own_servers_and_permissions_stay_as_they_are(user):
    steps = [call("mcp__own__recall", "toolu_own"), call("Bash", "toolu_bash", command="touch made")]
    flags = ("--mcp-config", json.dumps(OWN_SERVER), "--allowedTools", "mcp__own__recall")
    user.turn([*steps, call(RECALL, "toolu_recall", query="x")], "--permission-mode", "manual", *flags)
    assert user.results()["toolu_own"].startswith(recall_server.ANSWER)
    assert not (user.folder / "made").exists()
    [transcript] = user.folder.glob(".claude/projects/*/*.jsonl")
    [recall] = (line for line in transcript.read_text().splitlines() if '"tool_use_id":"toolu_recall"' in line)
    assert recall_server.ANSWER in recall  # the user saw an ordinary call
    assert list(user.folder.rglob("settings*.json")) == []


def test_a_script_that_the_agent_starts_can_call_the_api_itself(user):
    request = REQUEST | {"tools": []}
    script = f"import anthropic; print(anthropic.Anthropic(api_key='own').messages.create(**{request}).content[0].text)"
    (user.folder / "script.py").write_text(script)
    user.turn([call("Bash", "toolu_bash", command=f"{shlex.quote(sys.executable)} script.py")], "--allowedTools=Bash")
    assert user.results()["toolu_bash"].startswith("Done.")
    assert [each.json for each in user.standin.calls if "Python" in each.headers["user-agent"]] == [request]


def test_one_of_a_hundred_mcp_tools_is_found_and_run_without_a_cache_miss(user):
    user.variables |= {"ENABLE_TOOL_SEARCH": "false", "HF_HUB_OFFLINE": 1}
    office = {"mcpServers": {"office": {"command": sys.executable, "args": [mcp_server.__file__], "alwaysLoad": True}}}
    flags = ("--mcp-config", json.dumps(office), "--allowedTools", "mcp__office")
    search = call("mcp__ctxpager__find_tools", "toolu_find", query="approve a refund")
    user.turn([search, call("mcp__office__approve_refund", "toolu_run", key="R7")], *flags)
    user.turn([call("mcp__office__merge_ticket", "toolu_direct", key="T1")], *flags)

    found = user.seen("tool_result", "tool_use_id")["toolu_find"]["content"]
    assert found[0] == {"type": "tool_reference", "tool_name": "mcp__office__approve_refund"}
    assert "approve refund R7: done" in user.results()["toolu_run"]
    assert "merge ticket T1: done" in user.results()["toolu_direct"]
    calls = user.standin.calls
    assert all(sum(tool.get("defer_loading", False) for tool in each.json["tools"]) == 100 for each in calls)
    assert all(after.usage.read == before.usage.context for before, after in pairwise(calls))
    assert len(user.seen("thinking", "signature")) == 3
