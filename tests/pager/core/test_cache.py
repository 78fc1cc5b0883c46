import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pager.core.cache import FIVE_MINUTES, LOOKBACK, ONE_HOUR, Prompt, PromptCache, Rules, Usage


def prompt_of(fingerprints, scope=0, runs=None):
    """Each block has 100 tokens."""
    prompt = Prompt(scope)
    for fingerprint in fingerprints:
        prompt.append(fingerprint, 100, (runs or {}).get(fingerprint, 0))
    return prompt


def send(cache, fingerprints, now=0, markers=None, minimum=0, **options):
    prompt = prompt_of(fingerprints, **options)
    return cache.use(prompt, {prompt.end: FIVE_MINUTES} if markers is None else markers, now, minimum)


@pytest.fixture
def cache():
    """It holds the prompt 0, 1, 2, written at time 0 for five minutes."""
    cache = PromptCache()
    assert send(cache, range(3)) == Usage(write_5m=300)
    return cache


def test_a_grown_prompt_reads_the_old_part_and_writes_the_new(cache):
    assert send(cache, range(5)) == Usage(read=300, write_5m=200)


def test_an_edit_loses_everything_back_to_an_earlier_entry(cache):
    send(cache, range(6))
    assert send(cache, [0, 1, 2, 3, 99, 5]) == Usage(read=300, write_5m=300)
    assert send(cache, [0, 1, 99, 3, 4, 5]) == Usage(write_5m=600)


def test_without_a_marker_nothing_is_read_or_written(cache):
    assert send(cache, range(3), markers={}) == Usage(uncached=300)


def test_each_stretch_is_written_for_the_life_of_the_marker_that_ends_it():
    usage = send(PromptCache(), range(6), markers={5: FIVE_MINUTES, 2: ONE_HOUR})
    assert usage == Usage(uncached=100, write_1h=200, write_5m=300)


def test_an_entry_expires_unless_a_hit_renews_it(cache):
    assert send(cache, range(3), now=FIVE_MINUTES).read == 300
    assert send(cache, range(3), now=2 * FIVE_MINUTES).read == 300
    assert send(cache, range(3), now=3 * FIVE_MINUTES + 1).read == 0


def test_a_marker_for_an_hour_finds_only_the_last_entry_of_an_hour():
    cache = PromptCache()
    send(cache, range(3), markers={3: ONE_HOUR})
    assert send(cache, range(5)) == Usage(read=300, write_5m=200)
    assert send(cache, range(6), markers={6: ONE_HOUR}) == Usage(read=300, write_1h=300)


def test_a_hit_by_a_marker_for_five_minutes_renews_the_hour():
    cache = PromptCache()
    send(cache, range(3), markers={3: ONE_HOUR})
    send(cache, range(4), now=ONE_HOUR)
    assert send(cache, range(4), now=2 * ONE_HOUR).read == 300


@pytest.mark.parametrize("ttl", [FIVE_MINUTES, ONE_HOUR])
def test_the_shared_prefix_is_always_warm_but_only_as_it_is(ttl):
    cache = PromptCache(shared=prompt_of(range(2)).keys[-1])
    assert send(cache, range(30), markers={2: ttl, 30: ttl}).read == 200
    assert send(cache, [99, *range(30)], markers={3: ttl, 31: ttl}).read == 0


def test_an_upstream_may_keep_entries_for_less_than_was_asked():
    cache = PromptCache(rules=Rules(life=FIVE_MINUTES))
    reads = [send(cache, range(3), now, {3: ONE_HOUR}).read for now in (0, 300, 601)]
    assert reads == [0, 300, 0]


@pytest.mark.parametrize(("added", "read"), [(LOOKBACK - 1, 300), (LOOKBACK, 0)])
def test_a_marker_looks_back_twenty_steps_counting_its_own(cache, added, read):
    assert send(cache, range(3 + added)).read == read


def test_a_run_of_calls_or_of_results_is_one_step(cache):
    runs = dict.fromkeys(range(3, 33), 1) | dict.fromkeys(range(33, 63), 2)
    assert send(cache, range(63), runs=runs).read == 300


def test_a_prefix_below_the_minimum_is_not_cached():
    cache = PromptCache()
    assert send(cache, range(3), minimum=301) == Usage(uncached=300)
    assert send(cache, range(4), minimum=301) == Usage(write_5m=400)


def test_scopes_share_nothing(cache):
    assert send(cache, range(3), scope=1).read == 0


def test_a_truncated_prompt_grows_like_one_that_never_had_the_rest():
    prompt = prompt_of([1, 2, 3], runs={2: 1, 3: 2})
    prompt.truncate(2)
    prompt.append(4, 100, 1)
    fresh = prompt_of([1, 2, 4], runs={2: 1, 4: 1})
    assert (prompt.keys, prompt.tokens, prompt.steps) == (fresh.keys, fresh.tokens, fresh.steps)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.lists(st.integers(0, 1), min_size=1, max_size=8), st.sets(st.integers(1, 8), max_size=4))))
def test_every_token_is_billed_exactly_once(requests):
    cache = PromptCache()
    for n, (fingerprints, positions) in enumerate(requests):
        markers = {position: FIVE_MINUTES for position in positions if position <= len(fingerprints)}
        usage = send(cache, fingerprints, now=n * 100, markers=markers, minimum=200)
        assert usage.context == 100 * len(fingerprints)
        assert min(usage.uncached, usage.read, usage.write_5m) >= 0
