"""A user's mistake gets one line that names it, and a non-zero exit."""

import socket

import pytest

from pager.store.store import Store
from tests.support.programs import CTXPAGER, execute

RUN = ("run", "--", "touch", "started")
SERVE = ("serve", "--port", "0")

commands = pytest.mark.parametrize("command", [RUN, SERVE], ids=["run", "serve"])


@pytest.fixture
def complaint(tmp_path, standin):
    def complaint(command, *options, **variables):
        variables = {"ANTHROPIC_BASE_URL": standin.url} | variables
        done = execute(*CTXPAGER, command[0], *options, *command[1:], folder=tmp_path, **variables)
        assert (done.returncode > 0, done.stdout) == (True, "")
        assert not (tmp_path / "started").exists()
        [line] = done.stderr.splitlines()
        assert line.startswith("ctxpager: ")
        return line

    return complaint


@pytest.mark.parametrize("flag", ["--port", "--https-port"])
def test_a_taken_port(complaint, flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"{port}: it is already in use. Choose another with {flag}" in complaint((*SERVE, flag, port))


def test_a_port_that_cannot_be(complaint):
    assert "--port" in complaint(("serve", "--port", "70000"))


@pytest.mark.parametrize("host", ["0.0.0.0", "::", ""])
def test_an_address_that_others_can_reach_with_no_token(complaint, host):
    assert "needs a token. Set CTXPAGER_TOKEN" in complaint((*SERVE, "--host", host))


@pytest.mark.parametrize("token", ["SECRET", "SECRET/with/slashes"])
def test_a_poor_token_which_is_not_quoted(complaint, token):
    line = complaint(SERVE, CTXPAGER_TOKEN=token)
    assert ("Set CTXPAGER_TOKEN" in line, "SECRET" in line) == (True, False)


def test_a_host_that_is_no_address(complaint):
    assert "Choose another with --host" in complaint((*SERVE, "--host", "é" * 99), CTXPAGER_TOKEN="t" * 16)


def test_a_mistyped_option(complaint):
    assert "--upstream" in complaint(RUN, "--upstrem")


@commands
def test_a_home_that_cannot_be_written(complaint, tmp_path, command):
    (tmp_path / "file").touch()
    assert "Choose another with --home" in complaint(command, "--home", "file/new\nline")


@commands
def test_a_store_of_a_newer_format(complaint, tmp_path, command):
    Store(tmp_path).close()
    [file] = tmp_path.rglob("*.mdb")
    file.rename(file.with_name("2.v999.mdb"))
    assert "written by a newer ctxpager" in complaint(command, "--home", tmp_path)


@commands
def test_a_bad_url_which_is_not_quoted(complaint, command):
    line = complaint(command, "--upstream", "htps://me:SECRET@gateway.test")
    assert "--upstream is not a usable URL" in line
    assert "SECRET" not in line


def test_a_bad_base_url(complaint):
    assert "ANTHROPIC_BASE_URL is not a usable URL" in complaint(RUN, ANTHROPIC_BASE_URL="gateway.test")


def test_a_proxy_that_is_not_http(complaint):
    assert "HTTPS_PROXY is not a usable URL" in complaint(RUN, HTTPS_PROXY="socks5://corporate.test")


def test_no_agent(complaint):
    assert "No agent was given" in complaint(("run",))


def test_a_missing_agent(complaint):
    assert "Can't find a program named clod" in complaint(("run", "--", "clod"))


def test_an_agent_that_cannot_start(complaint, tmp_path):
    (tmp_path / "agent").write_text("#!/no/such/interpreter\n")
    (tmp_path / "agent").chmod(0o700)
    assert "Can't start ./agent" in complaint(("run", "--", "./agent"))
