"""The real Claude Code after `ctxpager install`: from a terminal, from an editor, and when things are broken."""

import json
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from pager.doctor.standin import StandIn
from pager.home.running import running
from tests.promises.checks import only_grows
from tests.support.claude_code import CLAUDE, call
from tests.support.messages import Messages
from tests.support.network import REQUEST, PrivateCA
from tests.support.programs import CTXPAGER, PATIENCE, environment, log_of
from tests.support.shared import end_pairs, keepers

STREAMS = ("--input-format", "stream-json", "--output-format", "stream-json", "--verbose")


class Window:
    """The agent as an editor starts it: the wrapper from its settings, then the binary, talking JSON."""

    def __init__(self, user, *arguments):
        wrapper = json.loads(editor_settings(user).read_text())["claudeCode.claudeProcessWrapper"]
        self.process = subprocess.Popen(
            [wrapper, CLAUDE, *STREAMS, "-p", *arguments],
            cwd=user.folder,
            env=environment(user.folder, **user.variables),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        with self.process, suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def ask(self, prompt="Go on."):
        self.process.stdin.write(
            json.dumps({"type": "user", "message": {"role": "user", "content": prompt}}).encode() + b"\n"
        )
        while True:
            assert select.select([self.process.stdout], [], [], PATIENCE)[0]
            if (message := json.loads(self.process.stdout.readline()))["type"] == "result":
                return message["result"]


def editor_settings(user):
    return user.folder / ".vscode-server" / "data" / "Machine" / "settings.json"


def in_terminal(user, *arguments):
    """A new shell, with the real binary on its PATH."""
    path = f"{CLAUDE.parent}:{os.defpath}"
    return user.type("bash", "-c", '. ~/.bashrc && "$@"', "bash", *arguments, PATH=path)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def standin(tmp_path):
    with StandIn(tls=PrivateCA(tmp_path).server("api.anthropic.com")) as standin:
        yield standin


@pytest.fixture
def user(user):
    """With the stand-in where the public API would be, behind their company's proxy."""
    user.firewall.hosts["api.anthropic.com"] = user.standin.port
    user.variables["NODE_EXTRA_CA_CERTS"] = user.folder / "private-ca.pem"
    editor_settings(user).parent.mkdir(parents=True)
    assert user.type(*CTXPAGER, "install", "--yes", "--home", user.home, SHELL="/bin/bash").returncode == 0
    yield user
    end_pairs(user.home)


def test_a_conversation_begun_in_the_terminal_resumes_from_an_editor_with_the_same_view(user):
    user.home.mkdir()
    (user.home / "config.toml").write_text('policy = "lru"\nparameters.room = 20000')  # so that it collects just once
    user.run = lambda *arguments, mode: in_terminal(user, "claude", *arguments)
    user.turn(user.reads(range(6)))
    assert user.turn([call("Bash", "toolu_echo", command="echo")]) == ""
    before = user.standin.calls[-1]
    assert "value_0_699" not in user.results()["toolu_read0"]

    with Window(user, *user.session) as editor:
        assert editor.ask() == "Done."
    after = user.standin.calls[-1]
    assert user.standin.rejections == []  # the stand-in binds the last thinking to the whole view
    assert "value_0_699" not in user.results()["toolu_read0"] and user.seen("thinking", "signature")
    only_grows(Messages().see(before.raw), Messages().see(after.raw))
    assert len(keepers(user.home)) == len(running(user.home)) == 1


def test_closing_the_first_window_leaves_the_second_working_and_so_does_a_dead_proxy(user):
    with Window(user) as first, Window(user) as second:
        assert (first.ask(), second.ask()) == ("OK.", "OK.")
        [proxy] = running(user.home).values()
        os.killpg(first.process.pid, signal.SIGHUP)
        first.process.wait(PATIENCE)
        assert second.ask() == "OK."
        assert list(running(user.home).values()) == [proxy]

        os.kill(proxy.pid, signal.SIGKILL)
        assert second.ask() == "OK."

        end_pairs(user.home)
        assert in_terminal(user, "claude", "-p", "Hello.").stdout == "OK.\n"
        assert second.ask() == "OK."
    assert len([entry for entry in log_of(user.home) if entry.get("usage")]) >= 5


@pytest.mark.parametrize("broken", ["package", "config", "store"])
def test_the_agent_starts_whatever_is_broken_and_is_told(user, broken):
    if broken == "package":
        launch = user.folder / ".config" / "ctxpager" / "launch"
        launch.write_text(launch.read_text().replace(sys.executable, "/removed/python"))
    else:
        user.home.mkdir()
        (user.home / {"config": "config.toml", "store": "store"}[broken]).write_text("broken")
    done = in_terminal(user, "claude", "-p", "Hello.")
    assert (done.returncode, done.stdout) == (0, "OK.\n")
    assert "nothing will be paged" in done.stderr and done.stderr.count("\n") == 1


def test_an_agent_within_an_agent_shares_its_proxy_and_run_needs_none(user):
    launch = json.loads(json.loads((user.folder / ".claude" / "settings.json").read_text())["processWrapper"])
    done = in_terminal(user, *CTXPAGER, "run", "--home", user.home, "--", *launch, "true")
    assert done.returncode == 0 and keepers(user.home) == []
    show = 'echo "$HTTPS_PROXY $1"; shift; exec "$@"'
    inner = [*launch, shutil.which("sh"), "-c", show, "sh", "it's $x"]
    outer, nested = user.type(*inner, *inner).stdout.splitlines()
    assert outer == nested == f"{next(iter(running(user.home).values())).https_url} it's $x"


def test_a_background_agent_is_paged_after_its_terminal_has_gone(user):
    user.onboard()
    try:
        started = in_terminal(user, "claude", "--bg", "a prompt")
        assert started.returncode == 0, started.stderr
        wait_for(lambda: any(entry.get("conversation") for entry in log_of(user.home)))
    finally:
        user.type(CLAUDE, "daemon", "stop", "--any")
    assert any("a prompt" in str(each.json["messages"]) and each.json.get("tools") for each in user.standin.calls)


def test_the_proxy_of_run_stays_for_a_background_service_that_the_agent_left(user):
    """As Claude Code does when a conversation is moved to the background."""
    service = f"import sys, anthropic; input(); anthropic.Anthropic().messages.create(**{REQUEST})"
    (user.folder / "daemon").write_text(service)
    os.mkfifo(go := user.folder / "go")
    (agent := user.folder / "claude").write_text(f"""#!{sys.executable}
import os, subprocess, sys
gate, quiet = os.open("go", os.O_RDWR), subprocess.DEVNULL
subprocess.Popen([sys.executable, "daemon", "run"], stdin=gate, stdout=quiet, stderr=quiet)
""")
    agent.chmod(0o700)
    assert "the proxy stays" in user.type(*CTXPAGER, "run", "--home", user.home, "--", agent).stderr
    go.write_text("\n")
    wait_for(lambda: user.standin.calls)
