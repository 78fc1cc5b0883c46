"""Commands on the home of an agent that is still at work."""

import json

from click.testing import CliRunner

from pager.cli.main import main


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
