"""What `status` says when nothing can be written, the record of that included."""

import errno
import os
import resource
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from pager.cli.main import main
from pager.home import unwritable
from tests.support.commands import ctxpager
from tests.support.network import BODY, ask
from tests.support.programs import Serving
from tests.support.stores import eventually


@pytest.fixture
def small_disk(tmp_path):
    """A folder on a disk of 4 MB. It is mounted where only one idle process sees it, and reached through that."""
    script = 'mount -t tmpfs -o size=4m tmpfs "$0" && echo mounted && read _'
    command = ["sh", "-c", 'exec unshare --map-root-user --mount sh -c "$@"', "sh", script, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        if not owner.stdout.readline():
            pytest.skip("this system lets no user mount a disk")
        yield Path(f"/proc/{owner.pid}/root{tmp_path}")


def fill(disk):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as filler:
        for _ in range(2000):
            filler.write(bytes(4096))


def status(home):
    return CliRunner().invoke(main, ["status", "--home", str(home)], catch_exceptions=False).stdout


def test_a_full_disk_is_named_with_its_remedy_while_it_lasts_and_afterwards(small_disk, standin):
    def tells(screen):
        return "No space left on device" in screen and "Free some space" in screen and "Nothing has" not in screen

    with Serving(small_disk, standin.url) as proxy:
        ask(proxy.connect())
        eventually(lambda: "Nothing has failed" in status(proxy.home))
        fill(small_disk)
        assert tells(status(proxy.home))  # before any proxy has met it
        assert ask(proxy.connect(), BODY.replace(b"Hello.", os.urandom(50_000).hex().encode()))[0] == 200
    fill(small_disk)
    with Serving(small_disk, standin.url) as proxy:
        assert f"Running: process {proxy.process.pid}" in status(proxy.home)
    (small_disk / "filler").unlink()
    screen = status(proxy.home)
    assert tells(screen) and "Input/output" not in screen


def test_a_proxy_that_alone_cannot_write_is_heard(tmp_path, standin):
    if not hasattr(resource, "prlimit"):
        pytest.skip("only Linux can limit another process")
    with Serving(tmp_path, standin.url) as proxy:
        resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        assert ask(proxy.connect())[0] == 200
        eventually(lambda: "File too large" in status(proxy.home))


def test_it_is_told_for_a_week(agent):
    agent.turn()
    unwritable.note(agent.proxy.home, os.strerror(errno.EROFS))
    assert "Read-only file system" in ctxpager(agent, "status").stdout
    for path in agent.proxy.home.glob("unwritable.*"):
        os.utime(path, (0, time.time() - 8 * 24 * 3600))
    assert "Nothing has failed" in ctxpager(agent, "status").stdout
