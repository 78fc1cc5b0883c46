import signal

import pytest

from pager.doctor.standin import StandIn
from tests.support.claude_code import CLAUDE, User
from tests.support.network import CorporateProxy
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


@pytest.fixture
def user(tmp_path, standin):
    if not CLAUDE.exists():
        missing("Claude Code, which scripts/test installs where there is npm")
    with CorporateProxy() as firewall:
        yield User(tmp_path, standin, firewall)
