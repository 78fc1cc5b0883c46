"""`ctxpager run` around small programs that stand for an agent."""

import json
import os
import pty
import select
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from pager.doctor.standin import StandIn
from tests.support.network import BODY, CorporateProxy, PrivateCA
from tests.support.programs import CTXPAGER, PATIENCE, environment, execute

# For each line of its input it calls the API. It reports that, and each signal, in a line.
AGENT = f"""
import os, signal, sys, urllib.request
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
    signal.signal(number, lambda number, _: os.write(1, signal.Signals(number).name.encode() + b"\\n"))
print(os.environ["ANTHROPIC_BASE_URL"], flush=True)
for line in sys.stdin:
    print(urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", {BODY!r}).status, flush=True)
"""


@pytest.fixture
def run(tmp_path, standin):
    return (*CTXPAGER, "run", "--home", str(tmp_path / "home"), "--upstream", standin.url)


class Session:
    def __init__(self, run, folder):
        self.launcher = subprocess.Popen(
            [*run, "--base-url", "--", sys.executable, "-c", AGENT],
            env=environment(folder),
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.port = int(self.line().rpartition(":")[2])

    def line(self):
        return self.launcher.stdout.readline().strip()

    def call(self):
        print(file=self.launcher.stdin, flush=True)
        return self.line()

    def proxy(self):
        table = subprocess.check_output(["ps", "-ww", "-A", "-o", "pid=,ppid=,args="], text=True)
        rows = (row.split(maxsplit=2) for row in table.splitlines() if "pager.launch.child" in row)
        [pid] = (int(pid) for pid, parent, _ in rows if int(parent) == self.launcher.pid)
        return pid


@pytest.fixture
def session(run, tmp_path):
    session = Session(run, tmp_path)
    with session.launcher:
        yield session


def test_input_output_and_status_are_the_agents(run, tmp_path):
    done = execute(*run, "sh", "-c", 'cat; echo "$1" >&2; exit 7', "sh", "--home", folder=tmp_path, stdin="typed")
    assert (done.returncode, done.stdout) == (7, "typed")
    assert done.stderr == "--home\nctxpager: nothing was paged: no request for the model reached the proxy.\n"


@pytest.mark.parametrize("name", ["INT", "KILL"])
def test_the_launcher_dies_of_the_signal_that_the_agent_died_of(run, tmp_path, name):
    done = execute(*run, "--", "sh", "-c", f"kill -{name} $$", folder=tmp_path)
    assert done.returncode == -signal.Signals[f"SIG{name}"]
    assert len(done.stderr.splitlines()) == 1


def test_a_signal_reaches_the_agent_once_and_never_the_proxy(session):
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        for send in (os.kill, os.killpg):
            send(session.launcher.pid, number)
            assert session.line() == number.name
            assert select.select([session.launcher.stdout], [], [], 0.3)[0] == []
    assert session.call() == "200"
    output, errors = session.launcher.communicate()
    assert (session.launcher.returncode, output, "Failures" in errors) == (0, "", False)


def test_the_agent_has_the_terminal_and_can_suspend_itself(run, tmp_path):
    agent = 'test -t 0 -a -t 1 -a -t 2 && kill -STOP $$; read typed </dev/tty; echo "got $typed"'
    shell = 'set -m; exec <"$0" >"$0" 2>&1; "$@"; echo suspended; fg >/dev/null; echo "ended $?"'
    screen, terminal = pty.openpty()
    command = ["bash", "-c", shell, os.ttyname(terminal), *run, "sh", "-c", agent]
    login = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"
    with subprocess.Popen([sys.executable, "-c", login, *command], env=environment(tmp_path), stdin=terminal):
        os.close(terminal)
        with os.fdopen(screen, "r+b", buffering=0) as keys:
            next(line for line in keys if b"suspended" in line)
            keys.write(b"words\n")
            said = [next(keys).strip() for _ in range(4)]
    assert (said[1], said[3]) == (b"got words", b"ended 0")


def test_a_proxy_that_dies_comes_back_on_the_same_port(session):
    for _ in range(2):
        os.kill(session.proxy(), signal.SIGKILL)
        assert session.call() == "200"
    assert "Failures: the proxy died and was restarted (2 times)." in session.launcher.communicate()[1]


def test_if_the_launcher_is_killed_the_proxy_lasts_as_long_as_the_agent(session):
    session.launcher.kill()
    session.launcher.wait()
    assert session.call() == "200"
    session.launcher.communicate()
    with pytest.raises(ConnectionError):
        for _ in range(PATIENCE * 20):
            socket.create_connection(("127.0.0.1", session.port)).close()
            time.sleep(0.05)


def test_the_agent_inherits_descriptors_and_ignored_signals(run, tmp_path):
    (tmp_path / "key").write_text("inherited")
    shell = ("sh", "-c", 'trap "" HUP; exec "$@" 7<key', "sh")
    assert execute(*shell, *run, "sh", "-c", "kill -HUP $$; cat <&7", folder=tmp_path).stdout == "inherited"


def test_the_agents_tools_reach_other_hosts_through_the_corporate_proxy(run, tmp_path):
    ca = PrivateCA(tmp_path)
    tool = "import urllib.request; print(urllib.request.urlopen('https://tool.test/api/hello').status)"
    with StandIn(tls=ca.server("tool.test")) as server, CorporateProxy({"tool.test": server.port}) as corporate:
        variables = {"HTTPS_PROXY": f"http://{corporate.address}", "SSL_CERT_FILE": ca.path}
        assert execute(*run, sys.executable, "-c", tool, folder=tmp_path, **variables).stdout == "200\n"


@pytest.fixture
def claude(tmp_path):
    """Prints what it was started with."""
    path = Path(tmp_path, "claude")
    path.write_text(f"#!{sys.executable}\nimport json, os, sys\nprint(json.dumps([sys.argv[1:], dict(os.environ)]))")
    path.chmod(0o700)
    return path


def test_a_bypass_is_told_at_the_start_and_at_the_end(run, tmp_path, claude):
    done = execute(*run, claude, folder=tmp_path, ANTHROPIC_UNIX_SOCKET=1)
    first, last = done.stderr.splitlines()
    assert "will bypass the proxy: ANTHROPIC_UNIX_SOCKET" in first
    assert "nothing was paged: ANTHROPIC_UNIX_SOCKET" in last
    assert json.loads(done.stdout)[0] == []


def test_an_agent_that_would_outlive_the_proxy_runs_without_it(run, tmp_path, claude):
    done = execute(*run, claude, "--bg", folder=tmp_path)
    assert json.loads(done.stdout) == [["--bg"], environment(tmp_path)]
    assert "running without the proxy" in done.stderr


def test_the_agents_tools_keep_all_proxy(run, tmp_path, claude):
    _, variables = json.loads(execute(*run, claude, folder=tmp_path, ALL_PROXY="socks5://corporate.test").stdout)
    assert "HTTPS_PROXY" not in variables
    assert (variables["ANTHROPIC_BASE_URL"][:17], variables["NO_PROXY"]) == ("http://127.0.0.1:", "127.0.0.1")
