import re
import sys

import pytest
from click.testing import CliRunner

from pager.cli.main import main
from tests.support.commands import COMMANDS
from tests.support.programs import CTXPAGER, execute


def test_help_imports_nothing_heavy(tmp_path):
    done = execute(sys.executable, "-X", "importtime", *CTXPAGER[1:], "run", "--help", folder=tmp_path)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"mitmproxy", "structlog", "cryptography", "lmdb"}


def test_help_names_every_command_once_by_its_use_on_one_screen(tmp_path):
    text = execute(*CTXPAGER, "--help", folder=tmp_path).stdout
    assert text == CliRunner().invoke(main, []).output
    assert len(text.splitlines()) < 24 and max(map(len, text.splitlines())) < 80
    assert re.findall(r"^(.*):$", text, re.MULTILINE) == ["Every day", "Now and then", "Replay and study"]
    named = ", ".join(re.findall(r"^  (.+?)  ", text, re.MULTILINE)).split(", ")
    assert sorted(named) == sorted(name for name in COMMANDS if " " not in name)


@pytest.mark.parametrize(
    "words", ["--nope", "stauts", "status --jsn", "pages shw", "run", "forget", "history --json --brief", "probe"]
)
def test_a_wrong_command_line_gets_one_line_and_the_status_2(words):
    done = CliRunner().invoke(main, words.split())
    assert (done.exit_code, done.stdout, done.stderr.count("\n")) == (2, "", 1)
