import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from pager.core.cache import DAY
from pager.home.config import StoreLimits
from pager.store import store as store_module
from pager.store.lmdb import expiry
from pager.store.lmdb.expiry import Upkeep
from pager.store.lmdb.rows import owner
from pager.store.store import Store
from tests.support.stores import data_file, eventually, holds, name, noise, record


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1.8e9, monotonic=time.monotonic)
    clock.time = lambda: clock.now
    for module in (expiry, store_module):
        monkeypatch.setattr(module, "time", clock)
    return clock


def conversations(store):
    return store.storage.database.read(lambda tables: {owner(row) for row in tables.rows()}) - {""}


def large(number):
    return record(number, noise(number, 400_000))


def test_a_conversation_expires_whole_by_its_last_use(store, clock):
    for day, number in [(0, 1), (0, 2), (5, 3), (6, 1), (7, 4)]:
        clock.now = 1.8e9 + day * DAY
        store.commit(record(number, "a"))
    Upkeep(store.storage.database, StoreLimits(keep_days=3)).run()
    assert conversations(store) == {name(1), name(3), name(4)}
    assert holds(store, record(1, "a"))


def test_a_clock_that_jumps_years_expires_nothing(store, clock):
    for number, now in enumerate([1.8e9, 4e9, 0, 60]):
        clock.now = now
        store.commit(record(number, "a"))
    Upkeep(store.storage.database, StoreLimits()).run()
    assert len(conversations(store)) == 4


def test_a_running_store_keeps_to_its_size_and_gives_the_space_back(tmp_path, clock):
    with closing(Store(tmp_path, StoreLimits(max_megabytes=1))) as store:
        for number in range(10):
            clock.now += DAY
            store.commit(large(number))
        store.note(large(0))
        eventually(lambda: store.storage.database.folder.size() < 1e6)
        assert conversations(store) == {name(0), name(8), name(9)}
        assert holds(store, large(0))
    assert sum(path.stat().st_size for path in (tmp_path / "store").iterdir()) < 1e6


def test_conversations_in_use_stay_whatever_their_size(store, tmp_path, clock):
    for number in range(10):
        clock.now += 60
        store.commit(large(number))
    before = data_file(tmp_path)
    Upkeep(store.storage.database, StoreLimits(max_megabytes=1)).run()
    assert all(holds(store, large(number)) for number in range(10))
    assert data_file(tmp_path) == before


def test_zero_is_no_limit(store, clock):
    for number in range(20):
        clock.now += 7 * DAY
        store.commit(record(number, "a"))
    Upkeep(store.storage.database, StoreLimits(keep_days=0, max_megabytes=0)).run()
    assert len(conversations(store)) == 20


def test_a_file_that_has_grown_is_packed_and_then_left_alone(store, tmp_path, monkeypatch):
    records = [record(number, *[noise(100 * number + page, 1500) for page in range(40)]) for number in range(10)]
    for made in records:
        store.commit(made)
    loose = store.storage.database.folder.size()
    monkeypatch.setattr(expiry, "_SMALL", 0)
    Upkeep(store.storage.database, StoreLimits()).run()
    packed = data_file(tmp_path)
    assert packed.stat().st_size < 0.75 * loose and all(holds(store, made) for made in records)
    Upkeep(store.storage.database, StoreLimits()).run()
    assert data_file(tmp_path) == packed
