import gzip
import json
import stat
from contextlib import closing

import pytest

from pager.core.cache import DAY
from pager.home.config import StoreLimits
from pager.store.opening import open_storage
from tests.support.commands import ctxpager, reported
from tests.support.messages import Messages
from tests.support.openai import Chat, Responses
from tests.support.paging import Agent, listing
from tests.support.stores import eventually, holds, name, noise, on_both_stores, opened, record
from traces.read import read

pytestmark = on_both_stores


def age(storage, conversation, days):
    def write(transaction):
        key = bytes.fromhex(conversation)
        transaction.tables.put("touched", key, transaction.tables.get("touched", key, float) - days * DAY)

    storage.write(write)


def expire(agent, configure, archive="archive"):
    """Let the agent's conversation pass its time, and have a proxy find that."""
    proxy, conversation = agent.proxy, agent.last.event.conversation
    proxy.close()
    with closing(open_storage(proxy.home, proxy.store_url)) as storage:
        age(storage.for_user(proxy.user), conversation, 100)
    configure(store={"archive": str(archive)})
    other = Agent(proxy, "another")
    other.turn()
    return (
        other,
        lambda: not proxy.service.store.storage.for_user(proxy.user).read(lambda each: each.links(conversation)),
    )


def archived(agent):
    return b"".join([gzip.decompress(path.read_bytes()) for path in agent.proxy.home.glob("archive/**/*.jsonl.gz")])


def test_the_longest_idle_go_first_when_the_store_is_too_large_and_none_that_is_in_use(tmp_path, store_url):
    made = [record(number, noise(number, 600_000)) for number in range(5)]
    with opened(tmp_path, StoreLimits(max_megabytes=0)) as store:
        for number, days in enumerate([3, 1, 2, 0.01, 0]):
            store.commit(made[number])
            age(store.storage, name(number), days)
    with closing(open_storage(tmp_path, store_url)) as storage:
        storage.expire(StoreLimits(max_megabytes=1))
    with opened(tmp_path) as store:
        assert [holds(store, each) for each in made] == [False, False, False, True, True]
    assert not list(tmp_path.rglob("*.gz"))


@pytest.mark.parametrize("wire", [Messages, Responses, Chat])
def test_what_expires_can_be_searched_imported_and_replayed(agent, configure, wire):
    agent.wire = agent.proxy.wire = wire()
    agent.model = agent.wire.models[0]
    calls = agent.turn(*[agent.wire.read(f"/src/{each}.py", listing(each)) for each in "abc"], prompt="Use złoty.")
    agent.collect()
    agent.recall(page=calls[0])
    agent.history = []
    agent.turn(agent.wire.run("make", "after the compaction"), prompt="A summary.")
    times = [trip.event.time for trip in agent.proxy.trips if b"__recall" not in trip.response.body]
    eventually(expire(agent, configure)[1])
    [file] = (agent.proxy.home / "archive").iterdir()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600 and "OUTPUT b línea/30".encode() in archived(agent)
    [trace] = read(file)
    assert [call.time for call in trace.calls] == times and set(trace.warnings) == {"calls without usage"}
    assert [call.compacted for call in trace.calls].count(True) == 1
    assert reported(agent, "replay", file)["calls"] == len(times)
    assert ctxpager(agent, "import", file.parent).exit_code == 0
    assert len(reported(agent, "pages", "search", "OUTPUT b línea/30")) == 1
    assert reported(agent, "history", "--all", "--search", "złoty")["turns"][0]["request"] == "Use złoty."


@pytest.mark.parametrize("user", ["", "../ann"])
def test_forget_reaches_the_archive_whatever_the_config_says_now(agent, configure, user):
    if user:
        ctxpager(agent, "users", "add", user)
    agent.proxy.user, whose = user, ("--user", user, "--yes")
    agent.turn(agent.wire.run("cat .env", 'KEY="hunter2"'), agent.wire.run("ls", "harmless"))
    eventually(expire(agent, configure)[1])
    configure()
    assert reported(agent, "forget", "--text", 'KEY="hunter2"', *whose)["pages"] == 1
    assert b"hunter2" not in archived(agent) and b"cat .env" not in archived(agent) and b"harmless" in archived(agent)
    assert all(json.loads(line) for line in archived(agent).splitlines())
    assert ctxpager(agent, "forget", agent.last.event.conversation[:6], *whose).exit_code == 0
    assert archived(agent) == b""


def test_an_archive_is_imported_only_for_the_user_whose_it_is(agent, configure):
    for user in ("ann", "bob"):
        ctxpager(agent, "users", "add", user)
        agent.proxy.user = user
        member = Agent(agent.proxy, user)
        member.turn(agent.wire.run("whoami", f"I am {user}"), prompt=f"A task of {user}'s.")
        eventually(expire(member, configure)[1])
    folder = agent.proxy.home / "archive"
    assert "--user" in ctxpager(agent, "import", folder).output
    assert ctxpager(agent, "import", folder, "--user", "ann").exit_code == 0
    history = ctxpager(agent, "history", "--all", "--user", "ann").output
    assert "ann's" in history and "bob's" not in history


def test_nothing_expires_while_the_archive_cannot_be_written(agent, configure, tmp_path):
    agent.turn(agent.wire.read("/a.py", listing("a")))
    (tmp_path / "a file").touch()
    other, has_expired = expire(agent, configure, tmp_path / "a file" / "archive")
    eventually(
        lambda: (
            other.turn() or any("nothing expires" in text for trip in agent.proxy.trips for text in trip.event.failures)
        )
    )
    assert not has_expired()
