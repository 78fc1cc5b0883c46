"""The real Claude Code, with the stand-in as its API."""

import json
import os
import shutil
import signal
import uuid
from contextlib import contextmanager
from pathlib import Path

from pager.doctor.standin.shape import blocks, inner_blocks
from tests.support.programs import CTXPAGER, execute, missing
from tests.support.stores import eventually

CLAUDE = Path(__file__).parents[1] / "clients" / "node_modules" / ".bin" / "claude"


class User:
    """Someone with a project and a scratch home, on a network that leads only to the stand-in."""

    def __init__(self, folder, standin, firewall):
        self.folder, self.standin, self.home = folder, standin, folder / "pager"
        self.firewall = firewall
        self.options, self.flags = [], []  # for ctxpager, and for Claude Code at every turn
        self.session = ["--session-id", str(uuid.uuid4())]
        self.variables = {
            "ANTHROPIC_API_KEY": "fake",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": 1,
            "CLAUDE_CODE_TMPDIR": folder,
            "HTTPS_PROXY": f"http://{firewall.address}",
        }

    def onboard(self):
        answered = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": ["fake"]}}
        trusted = {"projects": {str(self.folder): {"hasTrustDialogAccepted": True}}}
        (self.folder / ".claude.json").write_text(json.dumps(answered | trusted))

    def type(self, *command, **variables):
        done = execute(*command, folder=self.folder, **self.variables | variables)
        assert self.standin.rejections == []
        return done

    def command(self, *arguments, mode="https"):
        options = ["--home", self.home, "--upstream", self.standin.url, *[f"--{mode}"] * (mode != "https")]
        return [*CTXPAGER, "run", *options, *self.options, "--", CLAUDE, *arguments]

    def run(self, *arguments, mode="https"):
        return self.type(*self.command(*arguments, mode=mode))

    @contextmanager
    def in_tmux(self, *arguments, command=None):
        """Interactively, in a tmux server of its own. Gives a function that reads the screen, and has `enter`."""
        program = shutil.which("tmux") or missing("tmux")

        def tmux(*words):
            # The socket's path is relative, since it may have only about a hundred bytes.
            done = execute(program, "-S", "tmux", "-f", os.devnull, *words, folder=self.folder, **self.variables)
            assert done.returncode == 0, done.stderr
            return done.stdout

        def has_ended():
            return tmux("display-message", "-p", "#{pane_dead}") == "1\n"

        def screen():
            text = tmux("capture-pane", "-p", "-S", "-")
            assert not has_ended() and self.standin.rejections == [], text
            return text

        def enter(line):
            tmux("send-keys", "-l", line)
            eventually(lambda: line in screen())
            tmux("send-keys", "Enter")

        screen.enter, command = enter, command or self.command(*arguments)
        self.onboard()
        window = ("new-session", "-d", "-x", 150, "-y", 50, "-P", "-F", "#{pane_pid}")
        launcher = int(tmux("set-option", "-g", "remain-on-exit", "on", ";", *window, *command))
        try:
            yield screen
        finally:
            try:
                print(tmux("capture-pane", "-p", "-S", "-"))  # shown if the test fails
                if not has_ended():
                    os.kill(launcher, signal.SIGHUP)
                eventually(has_ended)
            finally:
                tmux("kill-server")

    def turn(self, steps, *arguments, mode="https"):
        """The next turn of one conversation, in which the model makes one call for each step."""
        replies = iter([[{"type": "thinking", "thinking": "Next."}, step] for step in steps])
        self.standin.model = lambda _: next(replies, [{"type": "text", "text": "Done."}])
        done = self.run("-p", "Go on.", *self.session, *self.flags, *arguments, mode=mode)
        self.session[:1] = ["--resume"] * bool(self.session)
        assert (done.returncode, done.stdout) == (0, "Done.\n"), done.stderr
        assert "Failures" not in done.stderr
        return done.stderr

    def reads(self, numbers):
        for number in numbers:
            path = self.folder / f"module_{number}.py"
            path.write_text("".join(f'value_{number}_{line} = "é\\t{line * 7919:x} <&>"\n' for line in range(700)))
            yield call("Read", id=f"toolu_read{number}", file_path=str(path))

    def seen(self, kind, key):
        """The blocks of one kind in the last request that the upstream got."""
        messages = self.standin.calls[-1].json["messages"]
        return {block[key]: block for each in messages for block in blocks(each["content"]) if block["type"] == kind}

    def results(self):
        found = self.seen("tool_result", "tool_use_id").items()
        return {use: "".join(inner.get("text", "") for inner in inner_blocks(block)) for use, block in found}


def call(name, id, **arguments):
    return {"type": "tool_use", "id": id, "name": name, "input": arguments}
