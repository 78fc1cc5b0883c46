"""The paths that we take on Windows, as far as another system can follow them."""

import importlib
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from pager.cli.main import main
from pager.store.lmdb.folder import Folder
from tests.support.programs import CTXPAGER, execute


@pytest.fixture
def on_windows(monkeypatch):
    def on_windows(module):
        monkeypatch.setattr(importlib.import_module(module), "sys", SimpleNamespace(platform="win32"))

    return on_windows


@pytest.mark.parametrize("command", ["run -- true", "install", "doctor"])
def test_a_command_that_needs_posix_says_so(on_windows, tmp_path, command):
    on_windows("pager.core.errors")
    name, *rest = command.split()
    result = CliRunner().invoke(main, [name, "--home", str(tmp_path), *rest], catch_exceptions=False)
    assert result.exit_code == 1 and f"`{name}` needs Linux, macOS or WSL" in result.stderr


def test_one_writer_at_a_time_holds_the_store(on_windows, tmp_path):
    on_windows("pager.store.lmdb.folder")
    with Folder(tmp_path).locked(1), pytest.raises(TimeoutError, match="Another"), Folder(tmp_path).locked(0):
        pass
    with Folder(tmp_path).locked(0):
        pass


def test_a_name_outside_the_code_page_of_a_pipe_is_printed(tmp_path):
    (tmp_path / "CLAUDE.md").write_text("@\u6587\u66f8/missing.md\n", "utf-8")
    done = execute(*CTXPAGER, "memory", "lint", folder=tmp_path, PYTHONIOENCODING="cp1252")
    assert "??/missing.md" in done.stdout and not done.stderr
