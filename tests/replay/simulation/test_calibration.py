from dataclasses import replace

import pytest

from pager.core.cache import ONE_HOUR
from pager.core.models import bundled_models
from replay.simulation.bounds import bounds
from tests.support.recordings import MODEL, PROSE, Recording, billed, cached, script_of
from traces.read import parse
from traces.write import transcript


def recorded(trace):
    return sum(bundled_models()[call.model].cost(call.usage) for call in trace.calls)


def simulated(trace, **setting):
    return bounds(script_of(trace, **setting))[0]


@pytest.mark.parametrize("traits", [{}, {"compact_every": 25}, {"model": "claude-sonnet-4-5"}])
def test_a_transcript_without_paging_costs_what_the_api_billed(traits):
    [trace] = parse("t", transcript(billed(70, **traits)))
    run = simulated(trace)
    assert run.bill.total == pytest.approx(recorded(trace), rel=0.02)
    assert run.contexts == pytest.approx([call.usage.context for call in trace.calls], rel=0.07)


@pytest.mark.parametrize(
    ("pause", "last"),
    [
        pytest.param(0, cached(0, 36_100), id="a miss in time"),
        pytest.param(0, cached(12_000, 24_100), id="a miss of all but the shared start"),
        pytest.param(ONE_HOUR + 20, cached(36_000, 100), id="a hit after the time to live"),
        pytest.param(ONE_HOUR + 20, cached(0, 36_100), id="an expiry"),
    ],
)
def test_the_recorded_cache_overrules_the_cache_model(pause, last):
    recording = (
        Recording().use("Read", PROSE * 2, cached(12_000, 18_000), file_path="a").answer(usage=cached(30_000, 6000))
    )
    trace = recording.wait(pause).answer(usage=last).trace
    assert simulated(trace).bill.total == pytest.approx(recorded(trace), rel=0.01)


@pytest.mark.parametrize("calls", [3, 70])
def test_a_recorded_system_prompt_and_tools_are_sized_by_the_usage_too(calls):
    trace = replace(billed(70), calls=billed(70).calls[:calls])
    assert simulated(trace).bill.total == pytest.approx(recorded(trace), rel=0.02)


def test_history_before_the_start_of_a_trace_is_not_taken_for_the_system_prompt():
    trace = Recording().answer(usage=cached(0, 150_000)).compact().answer(usage=cached(20_000, 5000)).trace
    assert simulated(trace).contexts == pytest.approx([150_000, 25_000], rel=0.01)


def test_output_is_billed_as_recorded_and_what_the_client_failed_to_count_is_kept_apart():
    script = script_of(Recording().answer(PROSE, cached(0, 20_000, output=1)).trace)
    assert bounds(script)[0].bill.output == pytest.approx(20 / 1e6)
    assert script.scenes[0].uncounted == pytest.approx(len(PROSE) / 3, rel=0.01)


def test_another_model_has_its_own_prices():
    trace = Recording("claude-opus-4-6").answer(usage=cached(0, 100_000, output=1000)).trace
    assert simulated(trace).bill.total == pytest.approx(1.0 + 0.025)
    assert simulated(trace, model=MODEL).bill.total == pytest.approx(0.8 + 0.02)


def test_the_floor_writes_each_token_once_and_reads_only_the_preamble_again():
    recording = Recording().use("Read", PROSE, cached(0, 20_000), file_path="a")
    _, floor = bounds(script_of(recording.answer(usage=cached(20_000, 3000)).answer(usage=cached(23_000, 10)).trace))
    assert floor.bill.write_1h == pytest.approx(23_010 * 8 / 1e6, rel=0.01)
    assert floor.bill.read == pytest.approx(2 * 20_000 * 0.2 / 1e6, rel=0.01)
