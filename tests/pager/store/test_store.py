import os
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from pager.core.cache import DAY
from pager.core.errors import UserError
from pager.core.events import Event
from pager.engine.state.records import Conversation, Head, Unwritable
from pager.home.config import StoreLimits
from pager.store.lmdb import database
from pager.store.lmdb.expiry import Upkeep
from pager.store.lmdb.folder import Folder
from pager.store.lmdb.rows import LmdbTables
from pager.store.lmdb.salvage import salvage
from pager.store.opening import open_storage
from pager.store.removal import forget_conversations
from pager.store.store import Store
from tests.support.programs import PATIENCE
from tests.support.stores import data_file, eventually, holds, name, noise, on_both_stores, opened, record

WRITER = """
import os
import sys
from pathlib import Path
from pager.store.opening import open_for_proxy
from pager.store.store import Store
from pager.store.removal import forget_conversations
from tests.support.stores import commit_when_free, holds, noise, record

home, first, count, size, rewrite = Path(sys.argv[1]), *map(int, sys.argv[2:])
store = Store(home, opened=open_for_proxy(home, os.environ["CTXPAGER_STORE"]))
for number in range(first, first + count):
    made = record(number, noise(number, size))
    commit_when_free(store, made)
    print(number, flush=True)
    if rewrite and number % rewrite == 0:
        forget_conversations(store.storage, [])
    assert holds(store, made)
store.close()
store.storage.close()
"""


def writer(home, first, count, size=5000, rewrite=0):
    arguments = map(str, (home, first, count, size, rewrite))
    return subprocess.Popen([sys.executable, "-c", WRITER, *arguments], stdout=subprocess.PIPE, text=True)


@on_both_stores
def test_what_was_committed_or_noted_is_there_after_a_restart(tmp_path):
    committed, noted, conversation = record(1, "é\0\n", "b"), record(2, "c"), Conversation(name(1), 1.0, 2.0)
    with opened(tmp_path) as store:
        store.commit(committed)
        store.note(noted)
        store.note(conversation)
        assert holds(store, noted)
    with opened(tmp_path) as store:
        assert holds(store, committed) and holds(store, noted)
        assert store.known(name(1), b"").conversation == conversation
        assert store.latest(noted.lane).head == noted.history[-1].head


@on_both_stores
def test_one_conversation_cannot_read_anothers_records(store):
    store.commit(made := record(1, "a"))
    assert store.history(name(2), made.history[-1].head) == []
    assert store.changes(name(2)) == {}


@on_both_stores
def test_the_first_plan_for_a_history_wins_unless_it_is_revised(store):
    store.commit(first := record(1, "a"))
    assert store.commit(replace(first, head=Head(name(1), b"other", b""))) == first.head
    revised = Head(name(1), b"other", b"", revision=1)
    assert store.commit(replace(first, head=revised)) == revised


def test_it_is_private_whatever_the_umask(tmp_path):
    umask = os.umask(0)
    try:
        with closing(Store(tmp_path)) as store:
            store.commit(record(1, "a"))
    finally:
        os.umask(umask)
    assert stat.S_IMODE((tmp_path / "store").stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "store").iterdir()} == {0o600}


def test_pages_are_compressed(store, tmp_path):
    store.commit(record(1, "".join(f"line {number} of a long log\n" for number in range(50_000))))
    assert data_file(tmp_path).stat().st_size < 200_000


def test_a_message_is_stored_once_however_often_it_is_sent(store, tmp_path):
    pages = [noise(number, 100_000) for number in range(20)]
    for length in range(1, len(pages) + 1):
        store.commit(record(1, *pages[:length]))
    assert data_file(tmp_path).stat().st_size < 1.3 * 20 * 50_000


def test_a_newer_format_is_refused_and_left_alone(store, tmp_path):
    newer = tmp_path / "store" / "2.v2.mdb"
    newer.write_bytes(b"of the future")
    with pytest.raises(UserError, match="newer ctxpager"):
        Store(tmp_path)
    with pytest.raises(Unwritable, match="newer ctxpager"):
        store.commit(record(1, "a"))
    assert newer.read_bytes() == b"of the future"


@on_both_stores
def test_half_a_character_in_a_name_does_not_block_later_writes(store):
    store.note(Event(1.0, "/v1/messages", model="\ud83d", conversation=name(1)))
    store.note(Conversation(name(1), 1.0, 1.0, session="s\udcff"))
    store.commit(record(1, "a"))
    assert store.known(name(1), b"").conversation.session == "s\ufffd"


def test_it_grows_while_other_threads_read(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_FIRST_MAP", 1 << 16)

    def commit_and_read(number):
        store.commit(made := record(number, noise(number, 200_000)))
        return holds(store, made)

    with closing(Store(tmp_path)) as store, ThreadPoolExecutor(8) as threads:
        assert all(threads.map(commit_and_read, range(40)))


def test_it_follows_another_process_that_has_grown_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_FIRST_MAP", 1 << 16)
    with closing(Store(tmp_path)) as store:
        writer(tmp_path, 1, 1, size=1_000_000).communicate()
        assert holds(store, record(1, noise(1, 1_000_000)))


@on_both_stores
def test_processes_that_create_write_and_rewrite_it_at_once_lose_nothing(tmp_path, back_end):
    writers = [writer(tmp_path, 30 * index, 30, rewrite=7) for index in range(4)]
    assert [(process.communicate(), process.returncode)[1] for process in writers] == [0] * 4
    with opened(tmp_path) as store:
        assert all(holds(store, record(number, noise(number, 5000))) for number in range(120))
    assert len(list(tmp_path.glob("store/*.mdb"))) == (1 if back_end == "lmdb" else 0)


@on_both_stores
def test_a_killed_writer_loses_nothing_that_it_acknowledged(store, tmp_path):
    acknowledged = []
    for round_ in range(1, 5):
        with writer(tmp_path, 1000 * round_, 1000, rewrite=3) as process:
            acknowledged += [process.stdout.readline() for _ in range(3 * round_)]
            process.kill()
            acknowledged += process.stdout.readlines()
        store.commit(record(round_, "the lock was not left behind"))
    assert all(holds(store, record(number, noise(number, 5000))) for number in map(int, acknowledged))


def test_while_it_is_held_a_commit_fails_and_what_is_noted_waits(store, tmp_path):
    store.commit(before := record(1, "a"))
    with Folder(tmp_path / "store").locked(1):
        with pytest.raises(Unwritable, match="Another ctxpager"):
            store.commit(record(2, "b"))
        store.note(noted := record(3, "c"))
        assert holds(store, before) and holds(store, noted)
    eventually(lambda: store.storage.read(lambda transaction: transaction.heads(noted.keys)))


@on_both_stores
def test_users_with_the_same_keys_share_nothing(tmp_path, store_url):
    mine, theirs = record(1, "mine"), record(1, "mine", "theirs")
    for user, made in (("", mine), ("ann", theirs), ("bob", theirs)):
        with opened(tmp_path, user=user) as store:
            assert not store.heads(made.keys) and not store.changes(name(1)) and not store.latest(made.lane)
            store.commit(made)
    with closing(open_storage(tmp_path, store_url)) as storage:
        forget_conversations(storage.for_user("ann"), [name(1)])
        if not store_url:
            salvage(storage.database.folder, storage.database.folder.newest().number)
        storage.close()
        assert storage.check().conversations == 2
    for user, kept in (("", [mine]), ("ann", []), ("bob", [theirs])):
        with opened(tmp_path, user=user) as store:
            assert [made for made in (mine, theirs) if holds(store, made)] == kept


def test_each_users_conversation_expires_by_its_own_last_use(tmp_path):
    with closing(open_storage(tmp_path)) as storage:
        for day, user in enumerate(["ann", "", "bob"]):
            storage.for_user(user).write(lambda each: each.touch([name(1)], time.time() + 2 * day * DAY))  # noqa: B023
            storage.for_user(user).write(lambda each: each.set_pinned(name(1), ["page"]))
        Upkeep(storage.database, StoreLimits(keep_days=3)).run()
        pins = {user: storage.for_user(user).read(lambda each: each.pinned(name(1))) for user in ("ann", "", "bob")}
    assert pins == {"ann": [], "": ["page"], "bob": ["page"]}


@on_both_stores
def test_a_transaction_that_fails_leaves_nothing(store):
    def write(transaction):
        transaction.set_pinned(name(1), ["page"])
        raise KeyError

    with pytest.raises(KeyError):
        store.storage.write(write)
    assert store.known(name(1), b"").pinned == []


def test_an_unknown_history_takes_as_many_lookups_whatever_its_length(agent, monkeypatch):
    def counting(method):
        def counted(tables, *arguments):
            if threading.current_thread() is threading.main_thread():
                lookups.append(arguments[0])
            return method(tables, *arguments)

        return counted

    for method in ("fetch", "existing", "keys", "payloads"):
        monkeypatch.setattr(LmdbTables, method, counting(getattr(LmdbTables, method)))
    counts = []
    for length in (10, 200):
        lookups, stranger = [], agent.fork()
        stranger.say(f"Read {length} files.")
        for number in range(length):
            uses = {f"call_{length}_{number}": agent.wire.read(f"/{number}.py", "text")}
            stranger.history += [{"role": "assistant", "content": agent.wire.reply("", "", uses)}]
            stranger.history += agent.wire.results(uses)
        stranger.use()
        agent.proxy.service.store.history(stranger.last.event.conversation, b"")
        counts.append(lookups.count("heads"))
        assert len(lookups) < 30
    assert counts[0] == counts[1]


@on_both_stores
def test_a_request_that_changes_no_plan_reads_in_three_transactions(agent, folded, monkeypatch):
    kind, threads = type(agent.proxy.service.store.storage), []
    look_up = kind.look_up
    agent.turn()
    monkeypatch.setattr(kind, "look_up", lambda *work: threads.append(threading.current_thread()) or look_up(*work))
    agent.say("Go on.")
    agent.proxy.on_leaving = lambda: threads.append("left")
    agent.use()
    assert threads[: threads.index("left")].count(threading.current_thread()) == 3


def test_a_slow_reader_delays_no_request_and_no_commit(agent):
    agent.turn(agent.wire.read("/a.py", "a file\n" * 200))
    entered, released, storage = threading.Event(), threading.Event(), agent.proxy.service.store.storage
    with ThreadPoolExecutor() as threads:
        slow = threads.submit(storage.read, lambda _: (entered.set(), released.wait(PATIENCE))[-1])
        entered.wait()
        storage.database.rewrite(lambda _: None)  # as when it is found that nothing has expired
        assert agent.collect().out and not agent.last.event.failures
        released.set()
    assert slow.result()
