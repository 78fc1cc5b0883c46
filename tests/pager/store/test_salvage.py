import json
import shutil
from contextlib import closing
from random import Random

import pytest

from pager.store.lmdb.folder import Folder
from pager.store.lmdb.frames import Frame, carve
from pager.store.lmdb.salvage import check
from pager.store.store import Store
from tests.support.programs import CTXPAGER, execute
from tests.support.stores import data_file, holds, name, noise, record

RECORDS = [record(number, *[noise(10 * number + page, 3000 * page) for page in (1, 2, 3)]) for number in range(12)]


def fill(home):
    with closing(Store(home)) as store:
        for made in RECORDS:
            store.commit(made)
    return data_file(home)


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def spoil_a_page_of(path, number):
    made = RECORDS[number]
    key = b"m" + bytes.fromhex(name(number)) + made.history[2].message.digest
    frame, data = dict(carve(path.read_bytes()))[key], path.read_bytes()
    overwrite(path, 0, data.replace(frame, frame[:-9] + b"!!!!" + frame[-5:]))


def test_the_latest_whole_frame_of_a_key_is_the_one_that_is_saved():
    old, new, torn = (Frame(serial, b"key", b"%d" % serial).pack() for serial in (1, 2, 3))
    assert list(carve(b"junk" + new + torn[:-1] + b"x" + old + torn[:8])) == [(b"key", new)]


def test_a_file_whose_header_is_gone_is_salvaged_whole_when_it_is_opened(tmp_path):
    overwrite(fill(tmp_path), 0, bytes(8192))
    with closing(Store(tmp_path)) as store:
        assert all(holds(store, made) for made in RECORDS)
        assert "damaged" in store.failures()[0]
        assert store.failures() == []


def test_a_changed_byte_is_never_served_and_the_next_request_fills_the_gap(tmp_path):
    spoil_a_page_of(fill(tmp_path), 3)
    with closing(Store(tmp_path)) as store:
        assert [holds(store, made) for made in RECORDS] == [number != 3 for number in range(12)]
        assert len(store.history(name(3), RECORDS[3].history[-1].head)) == 6
        store.commit(RECORDS[3])
        assert holds(store, RECORDS[3])
    assert check(Folder(tmp_path / "store")).incomplete == []


@pytest.mark.parametrize("seed", range(24))
def test_any_damage_leaves_a_store_that_works_and_keeps_the_rest(tmp_path, seed):
    path, random = fill(tmp_path), Random(seed)
    size = random.choice([1, 16, 4096])
    offset = 4096 * random.randrange(path.stat().st_size // 4096) + random.choice([0, 12, random.randrange(4096)])
    overwrite(path, offset, random.choice([bytes, random.randbytes])(size))
    check(Folder(tmp_path / "store"))
    assert not check(Folder(tmp_path / "store")).damage
    with closing(Store(tmp_path)) as store:
        assert sum(len(store.history(made.head.conversation, made.history[-1].head)) for made in RECORDS) >= 42
        for made in RECORDS:
            store.commit(made)
        assert all(holds(store, made) for made in RECORDS)


@pytest.mark.parametrize("running", [False, True])
@pytest.mark.parametrize("share", [0, 0.01, 0.6])
def test_a_file_that_is_cut_short_kills_no_process(tmp_path, share, running):
    path = fill(tmp_path)
    store = Store(tmp_path) if running else None
    with path.open("r+b") as file:
        file.truncate(int(path.stat().st_size * share))
    with closing(store or Store(tmp_path)) as store:
        assert holds(store, RECORDS[0]) == (share > 0.5)
        store.commit(RECORDS[-1])
        assert holds(store, RECORDS[-1])


@pytest.mark.parametrize("pattern", ["store", "store/*.mdb", "store/*-lock"])
def test_a_store_that_is_deleted_in_use_is_made_again(store, tmp_path, pattern):
    store.commit(RECORDS[0])
    [path] = tmp_path.glob(pattern)
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    store.commit(RECORDS[1])
    assert holds(store, RECORDS[1])
    assert holds(store, RECORDS[0]) == pattern.endswith("lock") == (not store.failures())


def test_check_changes_nothing_in_a_sound_store(tmp_path):
    before = fill(tmp_path).read_bytes()
    result = execute(*CTXPAGER, "check", "--home", tmp_path, folder=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert "is sound (conversations: 12, messages: 84," in result.stdout
    assert data_file(tmp_path).read_bytes() == before


def test_check_salvages_under_a_running_store_and_keeps_the_damaged_file(tmp_path):
    path = fill(tmp_path)
    with closing(Store(tmp_path)) as store:
        spoil_a_page_of(path, 3)
        damaged = path.read_bytes()
        first, second = (execute(*CTXPAGER, "check", "--json", "--home", tmp_path, folder=tmp_path) for _ in "12")
        assert holds(store, RECORDS[4])
    report = json.loads(first.stdout)
    assert (first.returncode, report["ok"], report["messages"], report["incomplete"]) == (1, False, 83, [name(3)])
    assert (second.returncode, json.loads(second.stdout)["ok"]) == (0, True)
    assert (tmp_path / "store" / "damaged").read_bytes() == damaged


def test_check_makes_no_home(tmp_path):
    result = execute(*CTXPAGER, "check", "--home", tmp_path / "none", folder=tmp_path)
    assert result.returncode == 0 and "no store" in result.stdout
    assert not (tmp_path / "none").exists()


def test_check_names_a_home_that_is_a_file(tmp_path):
    (tmp_path / "file").touch()
    result = execute(*CTXPAGER, "check", "--home", tmp_path / "file", folder=tmp_path)
    assert result.returncode == 1 and result.stderr.count("\n") == 1 and "Not a directory" in result.stderr
