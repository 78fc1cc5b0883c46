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
from tests.support.messages import markers
from tests.support.network import REQUEST
from tests.support.programs import CTXPAGER, PATIENCE, environment, log_of
from tests.support.wire import RECALL

OWN_SERVER = {"mcpServers": {"own": {"command": sys.executable, "args": [recall_server.__file__], "alwaysLoad": True}}}


@pytest.fixture(params=["key", "subscription"])
def login(request, user):
    """The time to live for which Claude Code then caches."""
    if request.param == "key":
        return "5m"
    user.variables |= {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "fake"}
    return "1h"


@pytest.mark.parametrize(
    ("mode", "login", "permissions"),
    [  # each pair of choices comes once
        ("https", "subscription", "auto"),
        ("https", "key", "manual"),
        ("base-url", "subscription", "manual"),
        ("base-url", "key", "auto"),
    ],
    indirect=["mode", "login"],
)
def test_files_are_folded_over_resumed_turns_and_one_is_recalled_exactly(user, mode, login, permissions):
    user.flags = ["--permission-mode", permissions]
    user.turn(user.reads(range(6)), mode=mode)
    original = user.results()["toolu_read1"]
    assert "value_1_699" in original
    user.turn(user.reads(range(6, 12)), mode=mode)
    user.turn([call("Bash", f"toolu_echo{n}", command=f"echo {n}") for n in range(4)], mode=mode)
    user.turn([], mode=mode)
    assert "value_1_699" not in user.results().get("toolu_read1", "")
    assert {"query": f"select:{RECALL}"} in [each["input"] for each in user.seen("tool_use", "id").values()]

    [handle] = re.findall(r"Recall page (\w+)", user.results()["toolu_read1"])
    closing = user.turn([call(RECALL, "toolu_recall", page=handle)], mode=mode)
    assert original in user.results()["toolu_recall"]
    assert not user.seen("tool_result", "tool_use_id")["toolu_recall"].get("is_error")
    money = r"(saved|lost) \$[\d.]+ net .*" if login == "5m" else r"cost at API prices \w+ \d+%,"
    assert re.fullmatch(rf"ctxpager: context down \d+%, {money} 1 fault in 2 requests.*\n", closing)
    calls, logged = user.standin.calls, [entry for entry in log_of(user.home) if entry.get("usage")]
    assert {each.headers["x-claude-code-request-class"] for each in calls} == {"main"}
    assert {"safeguards" in each.json for each in calls} == {permissions == "auto"}
    assert {ttl for each in calls for ttl in markers(each.raw)} == {login, "5m"}
    assert len(logged) == len(calls) and not any("missed" in entry for entry in logged)
    assert all(each.usage.read >= calls[0].usage.context / 2 for each in calls[1:])  # the preamble is never lost


def test_five_calls_cost_no_more_than_they_do_directly(user, mode, login):
    bills = []
    for flags in (["--shadow"], []):  # the first changes no byte, and gives the agent no server of ours
        user.session, user.options = [], flags
        user.standin.api.lose_cache()
        steps = [call("Bash", f"toolu_{len(flags)}{n}", command=f"echo {n}") for n in range(4)]
        closing = user.turn(steps, mode=mode)
        calls = user.standin.calls[-5:]
        if flags and mode == "https":  # only there does it mark a prefix as shared
            user.standin.api.share(calls[0].json)
            user.standin.api.lose_cache()
            user.turn(steps, mode=mode)
            calls = user.standin.calls[-5:]
        assert (calls[0].usage.read > 0) == (mode == "https")
        bills.append(sum(each.cost for each in calls))
    assert bills[1] <= bills[0] and "ctxpager" not in json.dumps(calls[-1].json["tools"])
    assert closing.startswith("ctxpager: nothing was paged") or bills[1] < bills[0]


def test_auto_mode_brings_every_call_back_and_leaving_it_changes_nothing(user):
    reads, user.options = {f"toolu_read{number}" for number in range(12)}, ["--set", "fold=all", "--set", "need=0"]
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
    assert any(entry.get("conversation") for entry in log_of(user.home))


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
    for each in calls:
        deferred = [tool["name"] for tool in each.json["tools"] if tool.get("defer_loading")]
        assert len([name for name in deferred if name.startswith("mcp__office")]) == 100 and "Workflow" in deferred
    assert all(after.usage.read == before.usage.context for before, after in pairwise(calls))
    assert len(user.seen("thinking", "signature")) == 3
