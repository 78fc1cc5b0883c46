"""One short line for an agent's status line. It reads only what running proxies keep beside their entries."""

import json
import sys
from pathlib import Path
from typing import Any

from pager.core.formatting import count, printable, saving
from pager.home.folder import locate_home
from pager.home.running import running, sessions

_NOTE_LENGTH = 70


def show_plainly_asked(arguments: list[str]) -> bool:
    """Whether these were the usual arguments, and the line was shown. Any others are for click to read."""
    options = dict(zip(arguments[::2], arguments[1::2], strict=False))
    if len(arguments) % 2 or options.keys() - {"--home", "--with"}:
        return False
    show(Path(options["--home"]) if "--home" in options else None, options.get("--with"))
    return True


def show(home: Path | None, own_command: str | None, *, as_json: bool = False) -> None:
    told = b"" if not sys.stdin or sys.stdin.isatty() else sys.stdin.buffer.read()
    home, name = locate_home(home), _session_name(told)
    known = [session for each, session in sessions(home) if name in ("", each)]
    session = max(known, key=lambda session: session["time"], default=None)
    if session:
        line = f"ctxpager: {printable(' | '.join(_parts(session)))}"
    else:
        line = f"ctxpager: {'no request yet' if running(home) else 'not running'}"
    if as_json:
        line = json.dumps({"line": line, "session": session})
    elif own_command and (own := _own_line(own_command, told)):
        sys.stdout.buffer.write(own + b" | ")
    sys.stdout.buffer.write(line.encode() + b"\n")


def _session_name(told: bytes) -> str:
    try:
        return str(json.loads(told)["session_id"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return ""


def _parts(session: dict[str, Any]) -> list[str]:
    parts = ["shadow estimate"] if session["shadow"] else []
    if session["untouched"]:
        parts.append(f"untouched: {_short(session['untouched'])}")
    elif session["context"]:
        parts.append(f"{session['context'] / 1000:,.0f}k of {session['context_without'] / 1000:,.0f}k")
        amount = session["dollars"]["saved"] if session["dollars"] else None
        is_edited = session.get("edited") or session["pages_out"]  # a proxy of release 0.1.0 may still be running
        parts.append(saving(session["saved"], amount) if is_edited else "nothing paged yet")
    if session["faults"]:
        parts.append(count(session["faults"], "fault"))
    parts += [f"{name} {quota['used']:.0%}" for name, quota in list(session["quotas"].items())[:2]]
    if notes := session["failures"] + session["warnings"]:
        parts.append(f"! {_short(notes[0])}")
    elif session["earlier_failures"]:
        parts.append(f"! {count(session['earlier_failures'], 'failure')}: see ctxpager status")
    return parts or ["no answer yet"]


def _short(text: str) -> str:
    return text if len(text) <= _NOTE_LENGTH else f"{text[: _NOTE_LENGTH - 3]}..."


def _own_line(command: str, told: bytes) -> bytes:
    import subprocess

    return subprocess.run(command, shell=True, input=told, stdout=subprocess.PIPE).stdout.rstrip()
