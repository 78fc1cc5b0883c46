import pytest

from pager.core.cache import FIVE_MINUTES, ONE_HOUR, Usage
from pager.engine.plan.plan import NO_PLAN
from pager.engine.render.markers import client_markers
from pager.engine.render.view import View
from replay.simulation.bounds import unpaged_calls
from replay.simulation.stage import Stage
from tests.support.recordings import MODEL, PROSE, Recording, cached, cached_briefly, script_of
from traces.read import parse
from traces.write import transcript


def transcribed(recording, **setting):
    return script_of(parse("t", transcript(recording.trace))[0], **setting)


def reads(recording, **setting):
    """In thousands of tokens, without paging."""
    return [round(usage.read / 1000) for _, _, usage in unpaged_calls(transcribed(recording, **setting))]


def first_read(script, change=lambda request: None):
    stage, view, scene = Stage(script), View(script.dialect), script.scenes[0]
    stage.open(scene)
    request = stage.request(scene)
    change(request)
    view.render(request, NO_PLAN, script.models[MODEL])
    return stage.bill(scene, view, client_markers(view, request), 0).read


@pytest.mark.parametrize("recorded", [12_000, 30_000])
def test_only_the_clients_own_prefix_is_warm(recorded):
    script = transcribed(Recording().answer(usage=cached(recorded, 30_005 - recorded)))

    def add_a_tool(request):
        request.tools = (script.dialect.tool("mine", "A tool of the proxy's.", "{}"),)

    assert first_read(script) == pytest.approx(recorded, abs=10)
    assert first_read(script, add_a_tool) == 0


@pytest.mark.parametrize(
    ("first", "later", "size"),
    [
        pytest.param(cached(12_000, 18_000), cached(30_000, 10), 12_000, id="the first read"),
        pytest.param(cached(0, 30_000), cached(9000, 21_010), 9000, id="the read at a miss"),
        pytest.param(cached(0, 30_000), cached(30_000, 10), 15_000, id="half, with no sign"),
    ],
)
def test_the_engine_is_told_of_a_shared_prefix_of_the_recorded_size(first, later, size):
    script = transcribed(Recording().answer(usage=first).answer(usage=later))
    request = Stage(script).request(script.scenes[0])
    shared = [*request.tools, *request.system[: request.shared]]
    assert sum(block.tokens for block in shared) == pytest.approx(size, abs=10)


def test_the_shared_prefix_is_cold_where_a_call_read_nothing():
    recording = Recording().caching_for(FIVE_MINUTES).answer(usage=cached_briefly(12_000, 18_000))
    recording.wait(600).answer(usage=cached_briefly(0, 30_010)).wait(600).answer(usage=cached_briefly(12_000, 18_020))
    assert reads(recording) == [12, 0, 12]


def test_a_shorter_lifetime_loses_the_hits_that_only_the_hour_gave():
    recording = Recording().answer(usage=cached(12_000, 18_000)).wait(600).answer(usage=cached(30_000, 10))
    recording.wait(ONE_HOUR).answer(usage=cached(30_010, 10))
    assert reads(recording) == reads(recording, lifetime=ONE_HOUR) == [12, 30, 30]
    assert reads(recording, lifetime=FIVE_MINUTES) == [12, 12, 12]


def test_a_longer_lifetime_spares_the_expiries_and_no_other_miss():
    recording = Recording().caching_for(FIVE_MINUTES).answer(usage=cached_briefly(12_000, 18_000))
    recording.wait(600).answer(usage=cached_briefly(0, 30_010)).answer(usage=cached_briefly(12_000, 18_020))
    assert reads(recording, lifetime=ONE_HOUR) == [12, 30, 12]


def test_a_miss_from_a_change_of_lifetime_goes_with_that_change():
    recording = Recording().answer(usage=cached_briefly(12_000, 18_000)).answer(usage=cached(12_000, 18_010))
    assert reads(recording) == [12, 12]
    assert reads(recording, lifetime=FIVE_MINUTES) == reads(recording, lifetime=ONE_HOUR) == [12, 30]


def test_the_preambles_markers_follow_each_calls_lifetime_or_keep_the_hour_where_writes_are_mixed():
    def markers(*usages):
        recording = Recording()
        for usage in usages:
            recording.answer(PROSE, usage)
        return [scene.system[-1].markers[0] for scene in transcribed(recording).scenes]

    later = cached_briefly(30_000, 3000)
    assert markers(cached(0, 30_000), later) == [ONE_HOUR, FIVE_MINUTES]
    assert markers(Usage(write_5m=10, write_1h=29_990), later) == [ONE_HOUR, ONE_HOUR]


def test_each_call_is_played_in_its_own_mode_unless_one_is_supposed():
    recording = Recording().in_auto_mode(False).answer().in_auto_mode().answer().in_auto_mode(False).answer()
    for forced, expected in ((None, [False, True, False]), (True, [True] * 3), (False, [False] * 3)):
        script = transcribed(recording, auto_mode=forced)
        assert [Stage(script).request(scene).guarded for scene in script.scenes] == expected
