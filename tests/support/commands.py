"""Commands on the home of an agent that is still at work."""

import json

import click
from click.testing import CliRunner

from pager.cli.main import main


def _commands(group, *path):
    for name in group.list_commands(click.Context(group)):
        command = group.get_command(click.Context(group), name)
        yield " ".join([*path, name]), command
        if isinstance(command, click.Group):
            yield from _commands(command, *path, name)


COMMANDS = dict(_commands(main))


def ctxpager(agent, *arguments, stdin=None):
    """In this process, which may not have one store open twice. So the agent's proxy is restarted around it."""
    agent.proxy.close()
    try:
        arguments = [*map(str, arguments), "--home", str(agent.proxy.home)]
        return CliRunner().invoke(main, arguments, input=stdin, catch_exceptions=False)
    finally:
        agent.proxy.restart()


def reported(agent, *arguments):
    return json.loads(ctxpager(agent, *arguments, "--json").stdout)
