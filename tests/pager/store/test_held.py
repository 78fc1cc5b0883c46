"""A store that another process holds."""

import sys
import time
from contextlib import closing

import pytest

from pager.store.failures import StoreBusy, StoreFailure
from pager.store.lmdb import database
from pager.store.store import Store
from tests.promises.checks import only_grows
from tests.support.network import ask
from tests.support.paging import listing
from tests.support.programs import Serving
from tests.support.stores import HOLDERS, commit_when_free, data_file, held, holds, name, record

locks = pytest.mark.parametrize("lock", HOLDERS)


def ready_to_collect(agent):
    agent.turn(agent.wire.read("/d.py", listing("d")), agent.wire.run("true", "ok"))
    agent.say("Next.")
    agent.proxy.policy.share = 1
    return agent.last.view


@locks
def test_requests_go_on_under_the_last_durable_plan_also_once_it_is_let_go(agent, folded, lock):
    before = ready_to_collect(agent)
    with held(agent.proxy.home, lock):
        agent.use()
        only_grows(before, agent.last.view)
        assert "is holding it" in agent.last.event.failures[0]
        agent.turn()
    before, agent.proxy.policy.share = agent.last.view, 0
    agent.proxy.restart()
    agent.turn()
    only_grows(before, agent.last.view)
    assert agent.collect().out > set(folded) and not agent.last.event.failures


def test_a_commit_that_fails_and_lands_all_the_same_changes_no_view(agent, folded, monkeypatch):
    def failing_to_sync(work, *, patience, durable=False):
        write(work, patience=patience)
        if durable:
            raise StoreFailure("", "Input/output error")

    before, storage = ready_to_collect(agent), agent.proxy.service.store.storage
    write = storage.write
    monkeypatch.setattr(storage, "write", failing_to_sync)
    agent.use()
    only_grows(before, agent.last.view)
    before, agent.proxy.policy.share = agent.last.view, 0
    agent.proxy.restart()
    agent.turn()
    only_grows(before, agent.last.view)


@locks
def test_a_write_that_was_given_up_is_never_made(store, tmp_path, lock):
    with held(tmp_path, lock), pytest.raises(StoreBusy):
        store.storage.write(lambda transaction: transaction.set_pinned(name(1), ["page"]), patience=0)
    commit_when_free(store, record(2, "b"))
    assert store.known(name(1), b"").pinned == []


@locks
def test_only_the_first_write_waits(store, tmp_path, monkeypatch, lock):
    with held(tmp_path, lock):
        with pytest.raises(StoreBusy):
            store.storage.write(lambda _: None, patience=0.05)
        with monkeypatch.context() as patch, pytest.raises(StoreBusy):
            patch.setattr(time, "sleep", lambda _: pytest.fail("it waited"))
            store.storage.write(lambda _: None, patience=0.05)


def test_a_lock_that_is_never_released_is_left_behind_with_its_file(store, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_LOST_LOCK", 0.2)
    store.commit(before := record(1, "a"))
    old = data_file(tmp_path)
    with held(tmp_path, "lmdb"):
        commit_when_free(store, after := record(2, "b"))
        assert holds(store, before) and holds(store, after) and data_file(tmp_path) != old


def test_a_proxy_starts_serves_and_ends_while_lmdbs_lock_is_held(tmp_path, standin):
    with closing(Store(tmp_path / "home")) as store:
        store.commit(record(1, "a"))
    impatient = "from pager.store import storage; storage.OPEN_AND_CLOSE_PATIENCE = 0; from pager.cli.main import main"
    program = (sys.executable, "-c", f"{impatient}; main()")
    with held(tmp_path / "home", "lmdb"), Serving(tmp_path, standin.url, program=program) as proxy:
        assert ask(proxy.connect())[0] == 200
    assert proxy.process.returncode == 0
