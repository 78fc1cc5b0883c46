"""What wrote this folder, with ctxpager 0.2.0: PYTHONPATH=. python tests/formats/2/make.py NEW_FOLDER

Never run it over this folder, and never change what is here. A release with a new format adds a folder beside it.
The agents, their files and the API are invented.
"""

import json
import os
import re
import sys
import textwrap
from contextlib import closing
from pathlib import Path

from click.testing import CliRunner
from psycopg import sql

from pager.cli.main import main
from pager.home.config import TEMPLATE, Config, read_config
from pager.service.service import Service
from pager.store import archive
from pager.store.opening import open_storage
from pager.store.postgres.schema import MIGRATIONS
from pager.store.users import add_user
from tests.support.messages import TOOLS, Messages
from tests.support.openai import Chat, Responses
from tests.support.paging import Agent, Proxy, Told, listing
from tests.support.postgres import Postgres, query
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
    def new_service(self):
        settings = {"replay_clock": True, "policy": self.policy, "capture": self.home.parent / "capture"}
        return Service(self.home, lambda event: None, self.config, folder="/shop", **settings)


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
    add_views(resumed.values(), home, settings)
    (folder / "resumed.json").write_text(json.dumps(resumed, indent=1) + "\n")


def add_views(requests, home, settings, user=""):
    """What the upstream gets for each. The store is left as it was."""
    stored = {path: path.read_bytes() for path in home.glob("store/*.mdb")}
    with closing(Service(home, lambda event: None, settings, replay_clock=True, policy=Told())) as service:
        for each in requests:
            each["view"] = service.begin(each["path"], each["headers"], each["body"].encode(), user=user).body.decode()
    for path in home.glob("store/*"):
        path.write_bytes(stored[path]) if path in stored else path.unlink()


def make_team(folder):
    """A user's conversation under the default config: on LMDB, in PostgreSQL, and in an archive."""
    home = folder / "home"
    home.mkdir(parents=True)
    with closing(open_storage(home)) as storage:
        token = add_user(storage, "ann", "backend")
    with closing(Proxy(home, None, Told(), Config())) as proxy:
        proxy.user = "ann"
        agent, folded = converse(proxy, "team", Messages())
        request = resumption(agent, folded)
    with closing(open_storage(home)) as storage:
        name = agent.last.event.conversation
        storage.for_user("ann").read(lambda transaction: archive.write(folder / "archive", "", transaction, name))
    with Postgres() as postgres:
        assert CliRunner().invoke(main, ["copy", "--home", str(home), "--store", postgres.url]).exit_code == 0
        (folder / "postgres.sql").write_text("\n".join(dump(postgres.url)) + "\n")
    add_views([request], home, Config(), "ann")
    (folder / "resumed.json").write_text(json.dumps(request | {"token": token}, indent=1) + "\n")


def dump(url):
    yield from (textwrap.dedent(step).strip() for step in MIGRATIONS)
    yield "DELETE FROM ctxpager_state;"
    for table in ("ctxpager_state", "ctxpager_rows"):
        for row in query(url, f"SELECT * FROM {table}"):
            values = [f"'\\x{each.hex()}'" if isinstance(each, bytes) else sql.quote(each) for each in row]
            yield f"INSERT INTO {table} VALUES ({', '.join(values)});"


if __name__ == "__main__":
    os.environ["HF_HUB_OFFLINE"] = "1"
    make(Path(sys.argv[1]))
    make_team(Path(sys.argv[1], "team"))
