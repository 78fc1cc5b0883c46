import sys

from tests.support.programs import CTXPAGER, execute


def test_help_lists_the_commands_and_imports_nothing_heavy(tmp_path):
    done = execute(sys.executable, "-X", "importtime", *CTXPAGER[1:], "--help", folder=tmp_path)
    assert all(f"\n  {command} " in done.stdout for command in ("run", "serve", "demo"))
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"mitmproxy", "structlog", "cryptography", "lmdb"}
