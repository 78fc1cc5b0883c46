"""A conversation can be moved to the background with one key. It then outlives `run`, and still needs its proxy."""

from contextlib import suppress

import psutil

from pager.launch.agents import Agent


def left_running(agent: Agent, variable: str, value: str) -> set[int]:
    """The agent's background processes that have this in their environment."""
    found = set()
    for process in psutil.process_iter() if agent.background else ():
        with suppress(psutil.Error, OSError):  # it has ended, or is another user's
            words = " ".join(process.cmdline()[:3])
            if any(mark in words for mark in agent.background) and process.environ().get(variable) == value:
                found.add(process.pid)
    return found
