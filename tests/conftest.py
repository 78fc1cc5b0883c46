import signal

import pytest

from pager.doctor.standin import StandIn
from tests.support.claude_code import CLAUDE, User
from tests.support.network import CorporateProxy
from tests.support.postgres import Postgres, programs
from tests.support.programs import missing

pytest.register_assert_rewrite(
    "tests.promises.checks", "tests.promises.deferring", "tests.promises.machine", "tests.support.paging"
)


def pytest_configure():
    """A shell starts background jobs with these ignored, and every program that the tests start would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name in ("SIGHUP", "SIGQUIT"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_DFL)


@pytest.fixture(params=["base-url", "https"])
def mode(request):
    """How a client reaches the proxy."""
    return request.param


@pytest.fixture
def standin():
    with StandIn() as standin:
        yield standin


@pytest.fixture(autouse=True)
def _search_by_words(monkeypatch):
    """So that a service in the tests' own process finds the same tools with or without the extra."""
    monkeypatch.setattr("pager.service.service.installed_model", lambda: None)


@pytest.fixture(autouse=True)
def _no_rollouts(monkeypatch, tmp_path):
    """So that a command which is given no path doesn't find the tester's own."""
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))


@pytest.fixture
def user(tmp_path, standin):
    if not CLAUDE.exists():
        missing("Claude Code, which scripts/test installs where there is npm")
    with CorporateProxy() as firewall:
        yield User(tmp_path, standin, firewall)


@pytest.fixture(scope="session")
def postgres():
    if not programs():
        missing("PostgreSQL's server, which is the package postgresql on Debian and Homebrew")
    with Postgres() as server:
        yield server


@pytest.fixture
def back_end():
    """A test that holds for both has the mark `on_both_stores`, which replaces this."""
    return "lmdb"


@pytest.fixture(autouse=True)
def store_url(back_end, request, tmp_path, monkeypatch):
    """Commands find it in the environment, where the tester's own must not be."""
    url = request.getfixturevalue("postgres").store_for(tmp_path) if back_end == "postgres" else ""
    monkeypatch.setenv("CTXPAGER_STORE", url)
    return url
