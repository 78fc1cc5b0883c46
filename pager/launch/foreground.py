"""Runs the agent so that its caller can't tell that we stand between them.

The agent shares our terminal, descriptors and process group. So a signal for the group, such as Ctrl-C, reaches it
by itself, and must not be passed on: twice would mean "quit". A signal for us alone must be. A signal does not say
which it is, so an idle shell in the group is the witness: it got the signal if the agent did.
"""

import os
import resource
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

from pager.core.errors import UserError

PASSED_ON = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)
WITNESS_SECONDS = 0.2


def run(command: Sequence[str], environ: Mapping[str, str]) -> int:
    """The agent's exit status, or minus the signal that ended it. From then on those signals do nothing here."""
    witness = _witness()
    agent: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, _frame: object) -> None:
        nonlocal witness
        if not agent:
            early.append(number)
        elif agent.returncode is None:
            try:
                witness.wait(WITNESS_SECONDS)
                witness = _witness()
            except subprocess.TimeoutExpired:
                with suppress(ProcessLookupError):
                    os.kill(agent.pid, number)

    for number in PASSED_ON:
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup: the agent inherits that
            signal.signal(number, pass_on)
    try:
        agent = subprocess.Popen(command, env=environ, close_fds=False)
    except OSError as error:
        raise UserError(f"Can't start {command[0]}: {error.strerror}. Check that it runs by itself.") from error
    for missed in early:
        os.kill(agent.pid, missed)
    agent.returncode = _wait(agent.pid)
    witness.communicate()
    return agent.returncode


def exit_like(status: int) -> NoReturn:
    """End as the agent did. A shell stops its script only if a command has died of the Ctrl-C."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # ours would overwrite the agent's
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    sys.exit(status if status >= 0 else 128 - status)


def _witness() -> subprocess.Popen[bytes]:
    script = f"trap exit {' '.join(number.name.removeprefix('SIG') for number in PASSED_ON)}; read _"
    quiet = subprocess.DEVNULL
    return subprocess.Popen(["/bin/sh", "-c", script], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env={})


def _wait(pid: int) -> int:
    # An agent that reads Ctrl-Z as a key suspends itself. The shell takes the terminal back only if we stop too.
    while os.WIFSTOPPED(status := os.waitpid(pid, os.WUNTRACED if os.isatty(0) else 0)[1]):
        signal.raise_signal(signal.SIGTSTP)
        os.kill(pid, signal.SIGCONT)
    return os.waitstatus_to_exitcode(status)
