"""The `ctxpager` command. `replay` adds to it through the entry-point group `ctxpager.commands`."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib.metadata import EntryPoints, entry_points
from typing import Any

import click

from pager.cli.check import check
from pager.cli.completion import completion
from pager.cli.config import config
from pager.cli.doctor import doctor
from pager.cli.examples import with_examples
from pager.cli.forget import forget
from pager.cli.history import history
from pager.cli.install import install, uninstall
from pager.cli.memory import memory
from pager.cli.output import INTERRUPTED, say
from pager.cli.overview import overview
from pager.cli.pages import pages, pin, unpin
from pager.cli.run import run
from pager.cli.serve import serve
from pager.cli.status import dashboard, status, statusline
from pager.cli.switch import off, on
from pager.cli.tools import tools
from pager.cli.users import copy, users
from pager.core.errors import PolicyError, UserError
from pager.core.formatting import visible

PLUGINS = "ctxpager.commands"


class _Commands(click.Group):
    @cached_property
    def _plugins(self) -> EntryPoints:
        return entry_points(group=PLUGINS)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.commands, *sorted(self._plugins.names - self.commands.keys())]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.commands:
            return with_examples(self.commands[cmd_name])
        return next((with_examples(plugin.load()) for plugin in self._plugins.select(name=cmd_name)), None)

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write(overview())

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _in_one_line(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        if os.environ.get("NO_COLOR"):
            ctx.color = False
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # a pipe on Windows, for one, can't take every character
        with _in_one_line(ctx):
            return super().invoke(ctx)


@contextmanager
def _in_one_line(ctx: click.Context) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        say("interrupted.")
        ctx.exit(INTERRUPTED)
    except UserError as error:
        if isinstance(error, PolicyError):
            click.echo(visible(error.traceback), err=True, nl=False)
        say(str(error))
        ctx.exit(1)
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        message = error.format_message()
        has_database = "postgresql://" in message or "postgres://" in message  # and so perhaps its password
        say("A database's URL can't stand there. Give it with --store." if has_database else message)
        ctx.exit(error.exit_code)


@click.group(
    "ctxpager",
    cls=_Commands,
    commands=[
        run,
        serve,
        install,
        uninstall,
        status,
        statusline,
        dashboard,
        pages,
        pin,
        unpin,
        history,
        memory,
        forget,
        off,
        on,
        tools,
        config,
        check,
        doctor,
        completion,
        users,
        copy,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="ctxpager", message="ctxpager %(version)s")
def main() -> None:
    """Page a coding agent's stale context out, and back in when the model needs it."""
