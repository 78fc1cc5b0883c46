"""One short line for an agent's status line. It runs after every reply, so it reads only the proxies' boards."""

import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pager.core.formatting import count, dollars, printable, saving, shortened, thousands
from pager.home.folder import locate_home
from pager.home.running import AGENT_HOME, Running, all_sessions, running

type Session = dict[str, Any]
"""As `pager.service.session_status` writes it. A proxy of release 0.1.0 may still be running, and writes fewer keys."""

_NOTE_LENGTH = 70
_RECENT = 15 * 60  # seconds for which a collection is shown
_INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_BYPASSING = "not paged, this session bypasses the proxy"


def show_plainly_asked(arguments: list[str]) -> bool:
    """Whether these were the usual arguments, and the line was shown. Any others are for click to read."""
    options = dict(zip(arguments[::2], arguments[1::2], strict=False))
    if len(arguments) % 2 or options.keys() - {"--home", "--with"}:
        return False
    show(Path(options["--home"]) if "--home" in options else None, options.get("--with"))
    return True


def show(home: Path | None, own_command: str | None, *, as_json: bool = False) -> None:
    """Print the line for the session that the agent describes on stdin, or else for the latest."""
    told = b"" if not sys.stdin or sys.stdin.isatty() else sys.stdin.buffer.read()
    found = _find(agents_home(home), _parsed(told))
    session = None if isinstance(found, str) else found
    line = f"ctxpager: {printable(' | '.join(_parts(session, time.time()))) if session else found}"
    if as_json:
        line = json.dumps({"line": line, "session": session})
    elif own_command and (own := _own_line(own_command, told)):
        sys.stdout.buffer.write(own + b" | ")
    sys.stdout.buffer.write(line.encode() + b"\n")


def agents_home(given: Path | None = None) -> Path:
    """Unless one is given, the home of the proxy behind which we started the agent, or else the usual one."""
    started = os.environ.get(AGENT_HOME)
    return locate_home(given or (Path(started) if started else None))


def find_session(home: Path, name: str, usage: object) -> Session | None:
    """By its id, or else by the `usage` of its last call, which stays the same when `/background` gives it a new id."""
    known = all_sessions(home)
    own = [session for each, session in known if each == name]
    carried = [session for _, session in known if _had_usage(session, usage)]
    return next((session for session in own + carried if session["context"]), own[0] if own else None)


def _find(home: Path, told: object) -> Session | str:
    """The session, or why there is none to show."""
    name, usage = str(_at(told, "session_id") or ""), _at(told, "context_window", "current_usage")
    session, proxies = find_session(home, name, usage), list(running(home).values())
    if name and AGENT_HOME in os.environ:  # we started the agent, so we know
        return (session or "no request yet") if os.environ[AGENT_HOME] else _BYPASSING
    if not proxies:
        return "not running"
    if not name:
        return next((session for _, session in all_sessions(home)), "no request yet")
    if not any(map(_is_in_environment, proxies)):
        # A proxy that has seen its last call is on its way all the same, as behind another proxy.
        is_current = session and (not usage or _had_usage(session, usage))
        return session if session and is_current and session["time"] > proxies[0].started else _BYPASSING
    # The agent's own settings may still lead it elsewhere. Its first call may be under way, but not its second.
    return session or (_BYPASSING if _at(told, "prompt_cache", "requests") not in (None, 0, 1) else "no request yet")


def _is_in_environment(proxy: Running) -> bool:
    """Whether a variable that the agent has passed on to us names this proxy's port."""
    ports = {url.rpartition(":")[2] for url in (proxy.url, proxy.https_url) if url}
    urls = [url for name, url in os.environ.items() if name.upper() == "HTTPS_PROXY" or name.endswith("_BASE_URL")]
    return any(url.rpartition(":")[2].partition("/")[0] in ports for url in urls)


def _had_usage(session: Session, usage: object) -> bool:
    return bool(usage) and _at(session, "cache", "reported") == [_at(usage, key) or 0 for key in _INPUT]


def _parsed(told: bytes) -> object:
    try:
        return json.loads(told)
    except (ValueError, RecursionError):
        return None


def _at(value: object, *keys: str) -> object:
    """What is under these keys of some JSON. None if it has another shape."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _parts(session: Session, now: float) -> list[str]:
    parts = ["shadow estimate"] if session["shadow"] else []
    if session["untouched"]:
        parts.append(f"untouched: {shortened(session['untouched'], _NOTE_LENGTH)}")
    elif session["context"]:
        parts.append(f"{thousands(session['context'])} of {thousands(session['context_without'])}")
        amount = session["dollars"]["saved"] if session["dollars"] else None
        is_edited = session.get("edited") or session["pages_out"]
        parts.append(saving(session["saved"], amount) if is_edited else "nothing paged yet")
    parts += _of_time(session, now)
    if session["faults"]:
        parts.append(count(session["faults"], "fault"))
    parts += [f"{name} {quota['used']:.0%}" for name, quota in list(session["quotas"].items())[:2]]
    if notes := session["failures"] + session["warnings"]:
        parts.append(f"! {shortened(notes[0], _NOTE_LENGTH)}")
    elif session["earlier_failures"]:
        parts.append(f"! {count(session['earlier_failures'], 'failure')}: see ctxpager status")
    return parts or ["no answer yet"]


def _of_time(session: Session, now: float) -> Iterator[str]:
    """The last collection, and the cache. They are told by the clock, since the agent may not redraw an idle line."""
    if (collected := session.get("collected")) and now - collected[-1]["time"] < _RECENT:
        yield f"paged out {thousands(collected[-1]['tokens'])} at {_clock(collected[-1]['time'])}"
    if not (cache := session.get("cache")) or not cache["expiries"]:
        return
    passed = [expiry for expiry in cache["expiries"] if now > cache["time"] + expiry[0]]
    after, tokens, cost = passed[-1] if passed else cache["expiries"][0]
    price = f"~{dollars(cost)}" if cache["in_dollars"] else f"~{thousands(tokens)} to rewrite"
    yield (
        f"cache cold, next call {price}"
        if passed
        else f"cache warm until {_clock(cache['time'] + after)}, then {price}"
    )


def _clock(moment: float) -> str:
    try:
        return time.strftime("%H:%M", time.localtime(moment))
    except (OverflowError, OSError, ValueError):  # a replay's header can say anything
        return "?"


def _own_line(command: str, told: bytes) -> bytes:
    import subprocess

    return subprocess.run(command, shell=True, input=told, stdout=subprocess.PIPE).stdout.rstrip()
