"""What wrote this folder, with ctxpager 0.1.0: PYTHONPATH=. python tests/formats/1/make.py NEW_FOLDER

Never run it over this folder, and never change what is here. A release with a new format adds a folder beside it.
The agents, their files and the API are invented.
"""

import json
import os
import re
import sys
from contextlib import closing
from pathlib import Path

from click.testing import CliRunner
from pager.config import TEMPLATE, read_config

from pager.cli.main import main
from pager.service.service import Service
from tests.support.messages import TOOLS, Messages
from tests.support.openai import Chat, Responses
from tests.support.paging import Agent, Proxy, Told, listing
from tests.support.tools import find, servers

# Nothing expires, and no rule that may be tuned anew decides anything when the conversations go on.
CHANGES = {"keep_days": "0", "project_recall": "true", "retime": '"none"', "defer_tokens": "1000"}
PRICES = """format = 1
as_of = 2026-12-01

[[models]]
names = ["gateway-opus"]
prices = { input = 4, output = 20, write_5m = 5, write_1h = 8, read = 0.20 }
"""


class Capturing(Proxy):
    def _start(self):
        settings = {"replay_clock": True, "policy": self.policy, "capture": self.home.parent / "capture"}
        self.service = Service(self.home, lambda event: None, self.config, folder="/shop", **settings)


def config():
    """The template, with every key set."""
    return re.sub(
        r"^# (\w+) = (.*)",
        lambda key: f"{key[1]} = {CHANGES.get(key[1], key[2])}",
        TEMPLATE.read_text("utf-8"),
        flags=re.MULTILINE,
    )


def converse(proxy, session, wire, guarded=False):
    """Folds, a recall and more folds. The thinking of the last turn is bound to that view."""
    proxy.wire = wire
    agent = Agent(proxy, session)
    agent.guarded = guarded
    calls = agent.turn(*[wire.read(f"/shop/{name}.py", listing(name, 12)) for name in ("tax", "till")], prompt=session)
    assert agent.collect().out == set(calls)
    agent.turn(wire.run("pytest", listing("pytest", 12)))
    agent.collect(major=guarded)
    assert listing("tax", 12) in agent.recall(page=calls[0])
    if session == "deferred":
        assert "create_refund" in agent.shown(find("create_refund")).spelling
    return agent, calls[1]


def resumption(agent, folded):
    """The next request, which the store never sees."""
    agent.say("Where were we?")
    body = agent.wire.body(agent.model, agent.history, agent.guarded)
    headers = agent.wire.headers(agent.session) | {"x-replay-time": str(agent.proxy.now + 5)}
    return {
        "path": agent.wire.path,
        "headers": {name: value for name, value in headers.items() if name not in ("x-api-key", "authorization")},
        "body": body.decode(),
        "folded": folded,
    }


def make(folder):
    home = folder / "home"
    home.mkdir(parents=True)
    (home / "config.toml").write_text(config())
    (home / "prices.toml").write_text(PRICES)
    settings = read_config(home / "config.toml")
    with closing(Capturing(home, None, Told(), settings)) as proxy:
        agents = [
            converse(proxy, "deferred", Messages([*TOOLS, *servers("billing")])),
            converse(proxy, "auto-mode", Messages(), guarded=True),
            converse(proxy, "responses", Responses()),
            converse(proxy, "chat", Chat()),
        ]
        resumed = {agent.session: resumption(agent, folded) for agent, folded in agents}

    def printed(*words):
        return json.loads(CliRunner().invoke(main, [*words, "--json", "--home", str(home)]).stdout)

    assert printed("history", "--search", "OUTPUT till")["turns"]  # which also completes the index
    reports = {" ".join(words): printed(*words) for words in (["history"], ["memory", "suggest"], ["pages", "export"])}
    (folder / "reports.json").write_text(json.dumps(reports, indent=1) + "\n")
    stored = {path: path.read_bytes() for path in home.glob("store/*.mdb")}
    with closing(Service(home, lambda event: None, settings, replay_clock=True, policy=Told())) as service:
        for each in resumed.values():
            each["view"] = service.begin(each["path"], each["headers"], each["body"].encode()).body.decode()
    for path in home.glob("store/*"):
        path.write_bytes(stored[path]) if path in stored else path.unlink()
    (folder / "resumed.json").write_text(json.dumps(resumed, indent=1) + "\n")


if __name__ == "__main__":
    os.environ["HF_HUB_OFFLINE"] = "1"
    make(Path(sys.argv[1]))
