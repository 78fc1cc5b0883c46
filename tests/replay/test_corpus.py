import os
from dataclasses import replace

import pytest

from pager.core.errors import UserError
from pager.core.models import bundled_models
from pager.home.config import Config
from replay.contenders import Contender
from replay.corpus import Corpus
from replay.executor import LocalPool, Source
from replay.measures.conversation import Job
from replay.measures.report import replay
from replay.simulation.script import Setting
from tests.support.recordings import Recording, billed, save
from traces.generate import generate

JOB = Job([Contender.of(Config())], bundled_models(), Setting())


def summary(*files, executor=None):
    return replay(Corpus(files, executor or LocalPool()), JOB).summary


@pytest.mark.parametrize("order", [1, -1])
def test_calls_that_a_resumed_file_repeats_are_billed_once(tmp_path, order):
    whole = billed(70)
    files = [save(replace(whole, calls=whole.calls[:40]), tmp_path / "first"), save(whole, tmp_path / "resumed")]
    both, alone = summary(*files[::order]), summary(files[1])
    assert (both.calls, both.warnings) == (70, {"calls that an earlier file also has, counted once": 40})
    assert both.bounds.unpaged.dollars.total == pytest.approx(alone.bounds.unpaged.dollars.total, rel=0.005)
    assert both.bill == pytest.approx(alone.bill, abs=0.01)


def test_different_calls_with_the_same_id_both_count(tmp_path):
    files = [save(Recording().answer(words).trace, tmp_path / words) for words in ("one", "other")]
    assert summary(*files).calls == 2


def test_workers_that_are_sent_the_bytes_need_no_files(tmp_path):
    class Elsewhere:
        def map(self, work, sources):
            return [work(replace(s, path=tmp_path / "gone" / s.path.name, data=s.path.read_bytes())) for s in sources]

    file = save(generate(20), tmp_path / "t.jsonl")
    assert summary(file, executor=Elsewhere()) == summary(file)


def test_a_pool_gives_the_same_figures_as_one_process(tmp_path):
    files = [save(generate(3 + seed % 2 * 9, seed), tmp_path / f"{seed}.jsonl") for seed in range(40)]
    with LocalPool(2) as pool:
        assert summary(*files, executor=pool) == summary(*files)


class Fatal:
    """Ends the process that unpickles it."""

    def __reduce__(self):
        return os._exit, (1,)


def test_a_worker_that_dies_is_an_error_and_no_hang(tmp_path):
    with LocalPool(2) as pool, pytest.raises(UserError, match="A worker was killed"):
        list(pool.map(Fatal(), [Source(tmp_path)] * 2))
