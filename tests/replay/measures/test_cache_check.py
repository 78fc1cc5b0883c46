from msgspec.structs import astuple

from pager.core import cache
from pager.core.cache import FIVE_MINUTES, ONE_HOUR, Usage
from replay.measures.cache_check import check_cache
from tests.support.recordings import Recording, cached, cached_briefly, script_of


def checked(recording, repeated=()):
    """Each kind, with its pairs, predicted hits, recorded hits and agreements."""
    return [astuple(kind) for kind in check_cache(recording.trace, script_of(recording.trace, repeated))]


def begun():
    return Recording().answer(usage=cached(12_000, 18_000))


def changing_lifetime():
    recording = begun().caching_for(FIVE_MINUTES).answer(usage=cached_briefly(30_000, 10))
    return recording.caching_for(ONE_HOUR).answer(usage=cached(30_000, 20))


def test_the_model_is_told_of_no_recorded_miss_or_late_hit():
    recording = begun().answer(usage=cached(30_000, 10)).answer(usage=cached(0, 30_020))
    recording.wait(ONE_HOUR).answer(usage=cached(30_020, 10))
    assert checked(recording) == [("1h", "1h", "under 1h", 2, 2, 1, 1), ("1h", "1h", "over 1h", 1, 0, 1, 0)]


def test_going_down_to_five_minutes_hits_and_going_back_misses():
    assert checked(changing_lifetime()) == [("1h", "5m", "under 1h", 1, 1, 1, 1), ("5m", "1h", "under 5m", 1, 0, 0, 1)]


def test_a_wrong_cache_model_is_contradicted(monkeypatch):
    monkeypatch.setattr(cache, "ONE_HOUR", 2 * ONE_HOUR)  # so that a marker for an hour finds any entry
    assert checked(changing_lifetime())[-1] == ("5m", "1h", "under 5m", 1, 1, 0, 0)


def test_a_pause_of_about_five_minutes_is_a_kind_of_its_own():
    recording = Recording().caching_for(FIVE_MINUTES).answer(usage=cached_briefly(0, 30_000))
    recording.wait(310).answer(usage=cached_briefly(30_000, 10)).wait(400).answer(usage=cached_briefly(0, 30_020))
    assert checked(recording) == [("5m", "5m", "5m to 6m", 1, 0, 1, 0), ("5m", "5m", "over 6m", 1, 0, 0, 1)]


def test_the_model_foresees_the_miss_after_a_compaction():
    recording = begun().answer(usage=cached(30_000, 10)).compact().answer(usage=cached(12_000, 18_000))
    assert checked(recording) == [("1h", "1h", "under 1h", 2, 1, 1, 2)]


def test_pairs_without_usage_or_anything_cached_or_of_an_earlier_file_are_left_out():
    assert checked(begun().answer().answer(usage=Usage(30_020)).answer(usage=cached(0, 30_030))) == []
    assert checked(begun().answer(usage=cached(30_000, 10)), {"msg_0", "msg_1"}) == []
