"""The `ctxpager` command. Other packages add to it through the entry-point group `ctxpager.commands`."""

from importlib.metadata import entry_points
from typing import Any

import click

from pager.cli.check import check
from pager.cli.forget import forget
from pager.cli.install import install, uninstall
from pager.cli.output import say
from pager.cli.pages import pages, pin, unpin
from pager.cli.run import run
from pager.cli.serve import serve
from pager.cli.status import dashboard, status, statusline
from pager.cli.switch import off, on
from pager.cli.tools import tools
from pager.errors import UserError

PLUGINS = "ctxpager.commands"


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.commands, *sorted(entry_points(group=PLUGINS).names - self.commands.keys())]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.commands:
            return self.commands[cmd_name]
        return next((plugin.load() for plugin in entry_points(group=PLUGINS, name=cmd_name)), None)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            say(str(error))
            ctx.exit(1)
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:
            say(error.format_message())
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
        forget,
        off,
        on,
        tools,
        check,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="ctxpager", message="ctxpager %(version)s")
def main() -> None:
    """Page a coding agent's stale context out, and back in when the model needs it."""
