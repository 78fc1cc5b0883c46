import json
import time

import pytest
from click.testing import CliRunner

from pager.cli.main import main
from tests.support.paging import Agent


@pytest.fixture
def start(agent, configure):
    """Starts a conversation in a folder, with project recall on."""
    configure(memory={"project_recall": True})
    proxy = agent.proxy
    proxy.now = time.time()

    def start(folder="/shop", name=""):
        new = Agent(proxy, f"session {next(proxy.numbers)}", name)
        if folder:
            new.settings = {"system": f"Primary working directory: {folder}\n" + "You write code. " * 300}
        return new

    return start


@pytest.fixture
def ctxpager(agent, tmp_path, monkeypatch):
    """Runs a command on the agent's home, once all that was seen is written. JSON comes parsed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        agent.proxy.close()  # LMDB allows a process one handle
        result = CliRunner().invoke(
            main, [*map(str, arguments), "--home", str(agent.proxy.home)], catch_exceptions=False
        )
        agent.proxy.restart()
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.output

    return run
