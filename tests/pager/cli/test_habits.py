"""What every command has in common."""

import json
import os
import pty
import re
import shlex
import subprocess
import tomllib

import click
import pytest
from click.testing import CliRunner

from pager.cli.main import main
from pager.home.config import Config
from tests.support.commands import COMMANDS
from tests.support.programs import CTXPAGER, environment, execute


def typed(*words, **variables):
    return CliRunner().invoke(main, list(map(str, words)), env=variables, catch_exceptions=False)


@pytest.mark.parametrize("name", COMMANDS)
def test_help_ends_with_examples_that_the_command_accepts(name):
    examples = re.findall(r"ctxpager ([^#|)>\n]*)", typed(*name.split(), "--help").stdout.partition("Examples:")[2])
    assert examples
    for example in examples:
        command, words = main, shlex.split(example)
        while isinstance(command, click.Group) and words:
            command = command.get_command(click.Context(command), words.pop(0))
        command.make_context(name, words)


def test_bash_completes_commands_and_flags(tmp_path):
    (program := tmp_path / "ctxpager").write_text(f'#!/bin/sh\nexec {shlex.join(CTXPAGER)} "$@"\n')
    program.chmod(0o700)
    script = """eval "$(ctxpager completion bash)"
        COMP_WORDS=(ctxpager run --sh) COMP_CWORD=2; _ctxpager_completion ctxpager; echo "${COMPREPLY[@]}" """
    assert execute("bash", "-c", script, folder=tmp_path, PATH=f"{tmp_path}:{os.defpath}").stdout == "--shadow\n"


@pytest.mark.parametrize("variables", [{}, {"NO_COLOR": 1}])
def test_a_terminal_gets_colour_unless_it_wants_none(tmp_path, variables):
    screen, terminal = pty.openpty()
    script = (
        "import click; from pager.cli.main import main; main.command('red')(lambda: click.secho('x', fg=1)); main()"
    )
    subprocess.run([CTXPAGER[0], "-c", script, "red"], env=environment(tmp_path, **variables), stdout=terminal)
    assert (b"\x1b" in os.read(screen, 100)) == (not variables)
    os.close(screen), os.close(terminal)


def test_config_shows_each_setting_with_what_set_it(tmp_path):
    (tmp_path / "config.toml").write_text('policy = "frugal"\nmax_context = 5\n[store]\nkeep_days = 90\n')
    flags = ("--home", tmp_path, "--max-context", 0, "--set", "horizon=50")
    shown = json.loads(typed("config", "--json", *flags, ANTHROPIC_BASE_URL="https://me:pw@gateway.test/key").stdout)
    assert shown.keys() >= Config().values().keys() - {"format"}
    assert {key: tuple(each.values()) for key, each in shown.items()}.items() >= {
        "preset": ("frugal", "file"),
        "max_context": (0, "flag"),
        "parameters.horizon": (50, "flag"),
        "store.keep_days": (90, "file"),
        "store.max_megabytes": (1000, "default"),
        "paging.retime": ("all", "preset"),
        "upstream": ("https://gateway.test", "environment"),
    }.items()
    assert re.search(r"^parameters.horizon += 50 +# flag$", typed("config", *flags).stdout, re.MULTILINE)


def test_the_template_is_a_config_that_changes_nothing():
    assert Config.of(tomllib.loads(typed("config", "--template").stdout)) == Config()
