"""Keeps the proxy of `run` going for as long as the agent does, and sums its events.

The listening sockets stay here, so while a dead proxy is being replaced the agent's connections wait and none is
refused.
"""

import os
import subprocess
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Self

import msgspec

from pager.core.errors import UserError
from pager.home.settings import Settings
from pager.launch.child import Message
from pager.launch.spawning import spawn
from pager.launch.tally import Tally
from pager.proxy.listeners import Listeners

RETRY_SECONDS = 1  # between attempts, while the proxy does not come up
STOP_SECONDS = 10  # for the proxy to finish its writes


class Supervisor:
    def __init__(self, settings: Settings, listeners: Listeners, tally: Tally) -> None:
        self._settings = settings
        self._listeners = listeners
        self._tally = tally
        self._stopping = threading.Event()
        self._spawning = threading.Lock()
        # The agent inherits the writing end. If this process is killed, the proxy lasts just as long as the agent.
        self._lifeline, self._kept_end = os.pipe()
        os.set_inheritable(self._kept_end, True)

    def __enter__(self) -> Self:
        """Returns once the proxy is serving."""
        self._spawn()
        first = next(self._messages(), Message())
        if not first.ready:
            self._process.wait()
            raise UserError(first.refusal or "The proxy did not start. Run `ctxpager serve` to see why.")
        self._thread = threading.Thread(target=self._supervise, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        """Returns once the tally is complete."""
        with self._spawning:
            self._stopping.set()
        self._process.terminate()
        self._thread.join(STOP_SECONDS)
        self._process.kill()
        self._thread.join()
        os.close(self._lifeline)
        os.close(self._kept_end)

    def _spawn(self) -> None:
        descriptors = (self._lifeline, *[listener.fileno() for listener in self._listeners.sockets])
        self._process = spawn("pager.launch.child", self._settings, descriptors, stdout=subprocess.PIPE)

    def _messages(self) -> Iterator[Message]:
        assert self._process.stdout
        for line in self._process.stdout:
            with suppress(msgspec.DecodeError):  # a line that the proxy's death cut short
                yield msgspec.json.decode(line, type=Message)

    def _supervise(self) -> None:
        ready = True
        while True:
            for message in self._messages():
                ready |= message.ready
                if message.event:
                    self._tally.add(message.event)
                if message.refusal:
                    self._tally.failures[message.refusal] += 1
            self._process.wait()
            self._stopping.wait(0 if ready else RETRY_SECONDS)
            with self._spawning:
                if self._stopping.is_set():
                    return
                self._tally.failures["the proxy died and was restarted" if ready else "a restart failed"] += 1
                ready = False
                with suppress(OSError):  # out of memory or of processes: the next round tries again
                    self._spawn()
