"""The shared proxy and its keeper, of which either may be killed."""

import os
import signal
import subprocess
from http.client import HTTPConnection

import pytest

from pager.home.running import running
from pager.home.settings import Settings
from pager.launch import shared
from tests.support.network import ManualUpstream, send
from tests.support.programs import PATIENCE, environment
from tests.support.shared import end_pairs, keepers, processes
from tests.support.stores import eventually

LINGER = 0.05


class Window:
    """An agent that has joined a shared proxy."""

    def __init__(self, home, upstream, agent):
        self.home, self.upstream, self.agent = home, upstream, agent
        self.port = self.join()

    def join(self):
        settings = Settings(home=self.home, upstream=self.upstream.url, port=0)
        return shared.join(settings, self.agent.pid, environment(self.home), LINGER)

    def begin_call(self):
        """Returns a function that has the upstream answer, and checks that the answer arrives."""
        client = send(HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE))
        server = self.upstream.accept()

        def finish():
            with server:
                server.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n{}")
                assert client.getresponse().read() == b"{}"

        return finish

    def proxy(self):
        [proxy] = running(self.home).values()
        return proxy.pid

    def kill_keeper(self, number):
        [keeper] = keepers(self.home)
        os.kill(keeper, number)
        eventually(lambda: keepers(self.home) != [keeper])


@pytest.fixture
def window(tmp_path):
    upstream = ManualUpstream()
    with upstream.listener, subprocess.Popen(["cat"], stdin=subprocess.PIPE) as agent:
        try:
            yield Window(tmp_path, upstream, agent)
        finally:
            end_pairs(tmp_path)


def test_each_replaces_the_other_and_both_end_after_the_last_agent(window):
    proxy, finish = window.proxy(), window.begin_call()
    for number in (signal.SIGKILL, signal.SIGTERM):
        window.kill_keeper(number)
    finish()
    assert (window.proxy(), window.join(), len(processes(window.home))) == (proxy, window.port, 2)

    os.kill(proxy, signal.SIGKILL)
    window.begin_call()()
    assert window.proxy() != proxy

    window.kill_keeper(signal.SIGHUP)
    window.agent.communicate()
    eventually(lambda: not processes(window.home))
    assert not list(window.home.glob("shared/*/agent-*"))


def test_the_proxy_ends_by_itself_when_its_keeper_has_stopped(window):
    [keeper] = keepers(window.home)
    os.kill(keeper, signal.SIGSTOP)
    window.begin_call()()
    window.agent.communicate()
    eventually(lambda: not running(window.home))
    os.kill(keeper, signal.SIGCONT)
    eventually(lambda: not processes(window.home))
