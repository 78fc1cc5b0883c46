import pytest

from pager.core.cache import FIVE_MINUTES, ONE_HOUR, Iteration, Usage
from tests.traces.formats.test_claude_code import reply, text, user
from traces.usage import call_usage


def counts(uncached=0, read=0, short=0, long=0, output=0, **more):
    return {
        "input_tokens": uncached,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": short + long,
        "cache_creation": {"ephemeral_5m_input_tokens": short, "ephemeral_1h_input_tokens": long},
        "output_tokens": output,
        **more,
    }


ADVISED = counts(4, 20_300, 700, 300, 90) | {
    "iterations": [
        counts(2, 10_000, long=300, output=30, type="message"),
        counts(11_000, output=500, type="advisor_message", model="claude-fable-5"),
        counts(2, 10_300, short=700, output=60, type="message"),
    ]
}


def test_with_an_advisor_the_context_is_that_of_the_first_pass_and_the_others_are_billed_besides():
    assert call_usage(ADVISED) == (
        Usage(2, 10_000, 0, 300, 90),
        (Iteration("", Usage(2, 10_300, 700)), Iteration("claude-fable-5", Usage(11_000, output=500))),
    )


def test_a_compaction_is_billed_and_is_no_measure_of_the_context():
    passes = [counts(150_000, output=3000, type="compaction"), counts(4000, output=20, type="message")]
    assert call_usage(counts(4000, output=20, iterations=passes)) == (
        Usage(4000, output=20),
        (Iteration("", Usage(150_000, output=3000)),),
    )


def test_after_a_fallback_the_call_is_that_of_the_model_that_answered():
    passes = [counts(long=900, output=2, type="message", model="a"), counts(900, type="fallback_message", model="b")]
    assert call_usage(counts(900, iterations=passes)) == (Usage(900), (Iteration("a", Usage(write_1h=900, output=2)),))


@pytest.mark.parametrize("iterations", [None, [], "many", [3, None, {}], [counts(5, 70, output=9, type="message")]])
def test_one_pass_or_none_that_can_be_read_leaves_the_top_level(iterations):
    assert call_usage(counts(5, 70, output=9, iterations=iterations)) == (Usage(5, 70, output=9), ())


@pytest.mark.parametrize("key", ["cached_tokens", "prompt_cache_hit_tokens"])
def test_hits_under_other_names_are_read_once(key):
    assert call_usage({"input_tokens": 1000, key: 900})[0] == Usage(100, 900)
    assert call_usage({"input_tokens": 100, key: 900})[0] == Usage(100, 900)
    assert call_usage(counts(1000, 900) | {key: 900})[0] == Usage(1000, 900)


def calls_with(load, *usages):
    lines = [
        line for n, usage in enumerate(usages) for line in (user(text("go")), reply(f"m{n}", text("a"), usage=usage))
    ]
    return load(*lines)[0].calls


def lifetimes(load, *usages):
    return [call.ttl for call in calls_with(load, *usages)]


def test_input_that_includes_the_hits_is_counted_once(load):
    usages = [counts(5000), counts(6000, 4900), counts(7000, 5900), counts(8000, 6900)]
    assert [call.usage.context for call in calls_with(load, *usages)] == [5000, 6000, 7000, 8000]


def test_a_client_that_caches_only_its_system_prompt_is_not_taken_for_such_a_gateway(load):
    usages = [counts(uncached, 2000) for uncached in (5000, 6000, 7000, 8000)]
    assert [call.usage.context for call in calls_with(load, *usages)] == [7000, 8000, 9000, 10_000]


def test_passes_that_are_summed_and_not_listed_are_billed_and_are_no_context(load):
    usages = [counts(short=10_000), counts(0, 20_500, 500), counts(0, 10_500, 500)]
    summed = calls_with(load, *usages)[1]
    assert (summed.usage, summed.further) == (Usage(0, 10_500, 500), (Iteration("", Usage(read=10_000)),))


def test_passes_that_do_not_split_their_writes_have_the_lifetime_of_the_sum():
    passes = [{"type": "message", "cache_creation_input_tokens": 50}] * 2
    assert call_usage(counts(long=100, iterations=passes)) == (Usage(write_1h=50), (Iteration("", Usage(write_1h=50)),))


def test_a_call_that_wrote_nothing_has_its_neighbours_lifetime(load):
    nothing = counts(2, 5000)
    found = lifetimes(load, nothing, counts(long=9), nothing, counts(short=9), nothing)
    assert found == [ONE_HOUR, ONE_HOUR, ONE_HOUR, FIVE_MINUTES, FIVE_MINUTES]


def test_of_mixed_writes_the_short_one_is_the_clients_last_unless_the_server_made_it(load):
    assert lifetimes(load, counts(short=9, long=9000), ADVISED) == [FIVE_MINUTES, ONE_HOUR]
