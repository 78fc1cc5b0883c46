"""What the launcher knows of each agent. To add one, add an entry to AGENTS."""

import json
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from pager.home.settings import ALL_HOSTS, API_HOST, CHATGPT_HOST, OPENAI_HOST
from pager.launch import codex, opencode, recall_server
from pager.launch.redirection import Redirection


class Agent(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    programs: tuple[str, ...]
    hosts: tuple[str, ...] = (API_HOST,)  # of its APIs
    redirect: Callable[[Redirection], None] | None = None  # for one whose base URLs are not just ANTHROPIC_BASE_URL
    variables: dict[str, str] = {}  # set in both modes
    recall_flags: tuple[str, ...] = ()  # they go first, and start the recall server
    recall_forbidden_by: tuple[str, ...] = ()  # where one of these files exists, the agent would refuse those flags
    uses_providers: bool = False  # it obeys the switches in data/providers.toml
    bypasses: dict[str, str] = {}  # a variable that takes the agent's requests where we can't follow, and where
    client_certificate: str = ""  # the variable that names one
    detaching: tuple[str, ...] = ()  # flags and subcommands that leave the agent running after it returns
    serving_no_model: tuple[str, ...] = ()  # subcommands for which the script of `install` starts no proxy
    background: tuple[str, ...] = ()  # what starts the arguments of the processes that it leaves running
    folder: tuple[str, str] = ("", "")  # the variable that names the folder of its settings, and the default
    # JSON files whose "env" overrides the agent's environment, weakest first.
    user_settings: tuple[str, ...] = ()
    project_settings: tuple[str, ...] = ()
    managed_settings: tuple[str, ...] = ()
    settings_flag: str = ""  # gives one more, as a path or as JSON

    def detached_by(self, arguments: Sequence[str]) -> list[str]:
        words = (*arguments[:1], *(argument for argument in arguments[1:] if argument.startswith("-")))
        return [word for word in words if word in self.detaching]

    def takes_flags(self, arguments: Sequence[str]) -> bool:
        """Behind any flag some subcommands are taken for a prompt, and each version brings new ones."""
        return not (arguments and re.fullmatch(r"[a-z][a-z-]*", arguments[0]))

    def with_settings(self, command: Sequence[str], settings: str) -> list[str]:
        """`settings` is JSON, or empty for none."""
        program, *arguments = command
        return [program, f"{self.settings_flag}={settings}", *arguments] if settings else list(command)

    def with_recall(self, command: Sequence[str]) -> list[str]:
        """Without the flags a recall still works, and only looks like a failed call. So in doubt they are left out."""
        program, *arguments = command
        if not self.takes_flags(arguments) or any(Path(path).exists() for path in self.recall_forbidden_by):
            return list(command)
        return [program, *self.recall_flags, *arguments]


_RECALL_SERVER = {"command": recall_server.COMMAND[0], "args": recall_server.COMMAND[1:]}
_MANAGED = "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"

CLAUDE_CODE = Agent(
    name="Claude Code",
    programs=("claude", "claude.exe"),
    variables={
        "CLAUDE_CODE_TETHER_LIVE": "0",  # with message threads, a request would hold only the newest messages
        "CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1",  # tells main requests from compactions and side requests
    },
    # Both flags take a list. Written with "=" they take one value, and add it to the user's own.
    recall_flags=(
        "--mcp-config=" + json.dumps({"mcpServers": {"ctxpager": _RECALL_SERVER | {"alwaysLoad": True}}}),
        "--allowedTools=mcp__ctxpager__recall,mcp__ctxpager__find_tools",
    ),
    recall_forbidden_by=(f"{_MANAGED}/managed-mcp.json",),
    uses_providers=True,
    bypasses={
        "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD": "Google Cloud",
        "ANTHROPIC_UNIX_SOCKET": "a Unix socket",
    },
    client_certificate="CLAUDE_CODE_CLIENT_CERT",
    detaching=("--bg", "--background", "--desktop", "agents", "attach", "respawn"),
    background=("daemon run", "bg-pty-host"),
    folder=("CLAUDE_CONFIG_DIR", "~/.claude"),
    user_settings=("{folder}/settings.json",),
    project_settings=(".claude/settings.json", ".claude/settings.local.json"),
    managed_settings=(f"{_MANAGED}/managed-settings.json",),
    settings_flag="--settings",
)
CODEX = Agent(
    name="Codex",
    programs=("codex",),
    hosts=(OPENAI_HOST, CHATGPT_HOST),
    redirect=codex.redirect,
    detaching=("agents", "queue", "remote-control", "--remote"),
    serving_no_model=(
        *("login", "logout", "mcp", "plugin", "completion", "update", "doctor", "sandbox", "debug", "features"),
        *("archive", "unarchive", "delete", "migrate-rollouts", "migrate-nfs-db", "exec-server", "help"),
    ),
)
OPENCODE = Agent(
    name="opencode",
    programs=("opencode", "opencode.exe"),
    hosts=ALL_HOSTS,
    redirect=opencode.redirect,
    detaching=("attach", "--attach"),
)
AGENTS = (CLAUDE_CODE, CODEX, OPENCODE)


def recognise(program: str) -> Agent | None:
    return next((agent for agent in AGENTS if Path(program).name in agent.programs), None)
