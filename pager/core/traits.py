"""The table of client traits (data/clients.toml), and who a request's headers say is calling."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec

from pager.core.history import Caller, Purpose
from policies import Action

OPT_IN_HEADER = "x-ctxpager-session"


class Client(msgspec.Struct, frozen=True):
    name: str
    user_agent: str
    session_header: str
    unknown_tool: Literal["answers", "renames"] = "answers"
    own_header: str = ""  # one that no other client sends, if the session's is not such a one
    agent_header: str = ""
    class_header: str = ""
    side_classes: tuple[str, ...] = ()
    summary_class: str | None = None


class Tool(msgspec.Struct, frozen=True):
    action: Action = "other"
    target: str = ""
    other_targets: tuple[str, ...] = ()  # what other agents call that argument, in a tool of the same name
    hook: str = ""  # the argument that says more than the result
    partial: tuple[str, ...] = ()  # arguments that ask for only a part of the file
    holds: Literal["", "always", "newest", "task", "instructions"] = ""
    within: str = ""  # finds the target in its argument
    selects: str = ""  # with this and a tool's name as its `query`, it loads that tool
    script: bool = False  # its target is JavaScript, which calls the real tools
    seldom: bool = False  # it is large, and few conversations call it

    def target_in(self, arguments: Mapping[str, Any]) -> str:
        return "".join(self.targets_in(arguments)[:1])

    def targets_in(self, arguments: Mapping[str, Any]) -> list[str]:
        """A patch may have several."""
        target = next((arguments[name] for name in (self.target, *self.other_targets) if name in arguments), None)
        if not isinstance(target, str):
            return []
        return re.findall(self.within, target) if self.within else [target]


class _Table(msgspec.Struct):
    clients: list[Client]
    tools: dict[str, Tool]
    wording: dict[str, list[str]]


_TABLE = msgspec.convert(
    tomllib.loads((Path(__file__).parents[1] / "data" / "clients.toml").read_text("utf-8")), _Table
)
_UNKNOWN_TOOL = Tool()
_CLIENT_HEADERS = [
    name for c in _TABLE.clients for name in (c.session_header, c.own_header, c.agent_header, c.class_header) if name
]
CALLER_HEADERS = ("user-agent", OPT_IN_HEADER, *_CLIENT_HEADERS)  # all that `identify` reads


def _wording(name: str) -> re.Pattern[str]:
    return re.compile("|".join(_TABLE.wording[name]), re.DOTALL)


TRAP = _wording("trap")
FAILED = _wording("failed")
EXIT_CODE = _wording("exit_code")
FAILURES = _wording("failures")
TASK_ID = _wording("task_id")
BRIEF = _wording("brief")
SUMMARY_REQUEST = _wording("summary_request")
TITLE_REQUEST = _wording("title_request")
SUMMARY = _wording("summary")
INTERRUPTED = _wording("interrupted")
UNCHANGED = _wording("unchanged")
CLEARED = _wording("cleared")
REMINDER = _wording("reminder")
ASIDE = _wording("aside")
BOILERPLATE = _wording("boilerplate")
EXPANDED_COMMAND = _wording("expanded_command")
DISPOSABLE = _wording("disposable")
INSTRUCTION_FILE = _wording("instruction_file")
MEMORY_FILE = _wording("memory_file")
INSTRUCTION_NAME = _wording("instruction_name")
INSTRUCTION_SCRIPT = _wording("instruction_script")
CURRENT_IN_CONTEXT = _wording("current_in_context")
IN_BACKGROUND = _wording("in_background")
COMMAND_END = _wording("command_end")
WRITES = _wording("writes")
PRINTS_FILES = _wording("prints_files")
SHOWS_NO_TEXT = _wording("shows_no_text")
ONLY_READS = _wording("only_reads")
CHANGES_WHAT_IT_NAMES = _wording("changes_what_it_names")
RUNNING = _wording("running")
TASK_NUMBER = _wording("task_number")
TASK_DONE = _wording("task_done")
THINKING_REJECTED = _wording("thinking_rejected")
THINKING_WANTED = _wording("thinking_wanted")
DEFERRAL_REJECTED = _wording("deferral_rejected")
LIFETIME_REJECTED = _wording("lifetime_rejected")
TOOL_SEARCH = _wording("tool_search")
TOO_LONG = _wording("too_long")
FOLDER = [re.compile(pattern) for pattern in _TABLE.wording["folder"]]
# One by one, because a pattern that starts with plain text is found many times faster than a choice of several.
_PERSONAL = [re.compile(pattern) for pattern in _TABLE.wording["personal"]]


def tool(name: str) -> Tool:
    return _TABLE.tools.get(name, _UNKNOWN_TOOL)


def is_known_tool(name: str) -> bool:
    """Whether the table says anything of it, as it does of all the tools of everyday work."""
    return name in _TABLE.tools


def is_personal(text: str) -> bool:
    return any(pattern.search(text) for pattern in _PERSONAL)


def before_reminder(text: str) -> str:
    """A result's own text, without what the client has appended to it."""
    reminder = REMINDER.search(text)
    return text[: reminder.start()] if reminder else text


def identify(headers: Mapping[str, str], purpose: Purpose = Purpose.MAIN) -> Caller | None:
    """None for a client that might not survive a call to the recall tool. `purpose` is that of the endpoint."""
    betas = headers.get("anthropic-beta", "")
    if client := client_of(headers):
        kind = headers.get(client.class_header, "")
        if purpose is Purpose.MAIN and kind in client.side_classes:
            purpose = Purpose.SIDE
        elif purpose is Purpose.MAIN and kind == client.summary_class:
            purpose = Purpose.SUMMARY
        session, agent = headers.get(client.session_header, ""), headers.get(client.agent_header, "")
        return Caller(session, agent if agent != session else "", purpose, betas=betas)
    if OPT_IN_HEADER in headers:
        return Caller(headers[OPT_IN_HEADER], purpose=purpose, betas=betas)
    return None


def client_of(headers: Mapping[str, str]) -> Client | None:
    agent = headers.get("user-agent", "")
    known = (
        c for c in _TABLE.clients if agent.startswith(c.user_agent) or (c.own_header or c.session_header) in headers
    )
    return next(known, None)
