"""Promise 8: what we tell the user, against the same work done directly."""

from contextlib import closing
from functools import partial

import pytest

from pager.core.models import bundled_models
from pager.core.totals import Totals
from pager.doctor.standin import Rejected
from pager.engine.render.baseline import SUMMARY_TOKENS
from tests.support.commands import ctxpager, reported
from tests.support.openai import Chat
from tests.support.paging import Agent, Proxy, Told, listing
from tests.support.twins import claude_code, reading, twins, with_servers


def near(bill, by=0.02):
    return pytest.approx(bill, abs=by)


@pytest.mark.parametrize("pause", [0, 600, 4000])
@pytest.mark.parametrize("lifetime", ["5m", "1h"])
@pytest.mark.parametrize("retime", ["none", "last", "all"])
def test_collections_and_lifetimes_are_counted(tmp_path, retime, lifetime, pause):
    wire = partial(claude_code, lifetime)
    both = twins(tmp_path, partial(reading, turns=8, pause=pause), wire, paging={"retime": retime})
    assert both.told == near(both.bill) and both.bill < 1
    assert not both.warnings


def test_a_loss_from_retiming_is_ours(tmp_path):
    def work(agent):
        reading(agent, turns=2)
        agent.proxy.policy.share = 1
        agent.turn()
        agent.proxy.policy.share = 0
        reading(agent, turns=8)
        agent.proxy.now += 600  # the end of the view had five minutes, and no collection follows
        agent.turn()

    kept, retimed = (twins(tmp_path / each, work, policy=Told(), paging={"retime": each}) for each in ("none", "last"))
    assert retimed.bill > kept.bill + 0.03
    assert retimed.told == near(retimed.bill)


def test_a_cut_is_counted(tmp_path):
    def work(agent):
        agent.turn(*[agent.wire.run(f"make {number}", listing(number, 400)) for number in range(6)])

    both = twins(tmp_path, work, policy=Told(), paging={"log_tokens": 300})
    assert both.told == near(both.bill) and both.bill < 0.6


def test_deferred_tools_are_counted(tmp_path):
    both = twins(tmp_path, partial(reading, turns=1), with_servers, policy=Told())
    assert both.told == near(both.bill) and both.bill < 0.7


def test_giving_up_the_shared_prefix_is_counted(tmp_path):
    def wire():
        made = with_servers()
        made.shares = True
        made.api.share(made.request(made.models[0], made.prompt("Hello.")))
        return made

    both = twins(tmp_path, lambda agent: agent.turn(), wire, paging={"defer": "mcp"})
    assert both.told == pytest.approx(both.bill, rel=0.05) and both.bill > 2


@pytest.mark.parametrize("beside", [False, True])
def test_a_run_of_recalls_is_a_cost_and_no_saving(tmp_path, beside):
    def work(agent):
        reading(agent, turns=3, pause=4000)
        agent.say("Look it up.")
        for number in range(14):
            recalls = [agent.wire.recall(query=f"línea/{100 + number}")] if agent.is_paged else []
            others = [agent.wire.run(f"echo {number}", "ok")] if beside else []
            if recalls or others:
                agent.use(*recalls, *others)
        agent.use()

    both = twins(tmp_path, work)
    assert both.told == near(both.bill, 0.03)


@pytest.mark.parametrize("again", [listing("a", 300), "File unchanged since last read."], ids=["whole", "unchanged"])
def test_so_is_reading_a_file_again_because_it_is_out(tmp_path, again):
    def work(agent):
        agent.turn(agent.wire.read("/a", listing("a", 300)))
        for _ in range(5):
            reading(agent, turns=1, files=1)
            agent.proxy.policy.share = 1
            agent.say("Use that file.")
            agent.use(agent.wire.run("true", str(next(agent.proxy.numbers))))
            agent.proxy.policy.share = 0
            if not any("OUTPUT a línea/200" in part.text for part in agent.last.view.parts):
                agent.use(agent.wire.read("/a", again))
            agent.use()

    both = twins(tmp_path, work, policy=Told())
    assert len(both.paged) >= len(both.direct) + 2
    assert both.told == near(both.bill, 0.03)


def test_writes_whose_lifetime_is_not_reported_are_priced_as_they_were_asked(tmp_path):
    def wire():
        made = claude_code()
        made.report = lambda message: message | {"usage": message["usage"] | {"cache_creation": None}}
        return made

    both = twins(tmp_path, reading, wire)
    assert both.told == near(both.bill) and not both.warnings


def test_a_history_past_the_window_is_priced_as_the_client_would_have_compacted_it(tmp_path):
    def work(agent):
        agent.model = "claude-opus-4-5"
        for _ in range(14):
            reading(agent, turns=1, files=4, lines=900)
            if agent.last.response.context > 200_000 - 33_000 - 10_000:
                summary = "word" * SUMMARY_TOKENS
                agent.send(agent.wire.reply("", summary, {}), agent.wire.asking_for_summary(agent.history), side=True)
                agent.history = []
                agent.turn(prompt=summary)

    both = twins(tmp_path, work, partial(claude_code, "5m"))
    assert len(both.direct) >= len(both.paged) + 4  # it was compacted twice
    assert both.told == near(both.bill, 0.06)
    assert max(trip.event.context_without for trip in both.paged) < 200_000
    assert "past the model's window" in both.warnings


def test_a_hit_that_we_did_not_foresee_is_the_baselines_once(tmp_path):
    """The cache outlives our guess, so each collection after a pause is dearer than it looked."""
    both = twins(tmp_path, partial(reading, pause=4000), partial(claude_code, "1h", hour=10**6))
    assert both.told == near(both.bill)


def test_a_preamble_that_another_conversation_keeps_warm_is_no_sign_of_a_longer_life(tmp_path):
    def work(agent):
        for _ in range(5):
            reading(agent, turns=1, pause=600)
            Agent(agent.proxy, f"other {next(agent.proxy.numbers)}").turn(prompt="Something else.")

    both = twins(tmp_path, work, partial(claude_code, "5m"))
    assert both.told == near(both.bill) and not any(trip.event.warnings for trip in both.paged)


def lose_cache(agent, reason=None):
    diagnostics = {"cache_miss_reason": reason and {"type": reason, "cache_missed_input_tokens": 999_999}}
    agent.wire.report = lambda message: message | {"diagnostics": diagnostics}
    agent.wire.lose_cache()
    agent.turn()
    return agent.last.event


@pytest.fixture
def paged(agent):
    reading(agent, turns=2)
    agent.collect()
    agent.turn()
    return agent


@pytest.mark.parametrize("reason", [None, "messages_changed", "unavailable", "previous_message_not_found"])
def test_a_miss_without_an_explanation_is_ours(paged, reason):
    held = paged.last.response.context
    event = lose_cache(paged, reason)
    assert event.missed == held and event.cost > event.cost_without


@pytest.mark.parametrize("reason", ["system_changed", "model_changed", "tools_changed"])
def test_a_miss_that_the_api_lays_to_the_client_would_have_happened_anyway(paged, reason):
    events = [lose_cache(paged, reason) for _ in range(4)]
    assert all(not event.missed and event.cost < event.cost_without / 2 and not event.warnings for event in events)


def test_so_would_one_after_the_client_changed_its_effort(paged):
    paged.settings = {"output_config": {"effort": "low"}}
    paged.turn()
    assert paged.last.response.cached < paged.last.response.context * 0.8
    assert not paged.last.event.missed and paged.last.event.cost < paged.last.event.cost_without


def test_a_miss_before_any_edit_is_neither_saving_nor_loss(agent):
    reading(agent, turns=1)
    event = lose_cache(agent)
    assert (event.missed, event.cost_without) == (0, event.cost)


def test_a_failed_request_is_neither(paged):
    paged.say("Go on.")
    assert Totals.of(paged.send(Rejected("Busy.", 529)).event).figures().saved is None


@pytest.mark.parametrize("first", ["message", "compaction"])
def test_every_iteration_of_a_response_is_paid_for_and_only_the_prompt_is_compared(paged, first):
    def with_advice(message):
        own = message["usage"] | {"type": "message", "output_tokens": 7}
        other = {"type": "advisor_message", "model": "claude-fable-5", "input_tokens": 50_000, "output_tokens": 1000}
        iterations = [own, other, own] if first == "message" else [other | {"type": "compaction"}, own, own]
        summed = {key: 2 * count for key, count in own.items() if key.endswith("input_tokens")}
        return message | {"usage": own | summed | {"iterations": iterations}}

    plain = paged.last.event
    paged.wire.report = with_advice
    paged.turn()
    event, advice = paged.last.event, 50_000 * 10e-6 + 1000 * 50e-6
    assert event.usage.context == paged.last.response.context and not event.missed
    assert event.cost == pytest.approx(2 * bundled_models()[paged.model].cost(event.usage) + advice)
    saved = plain.cost_without - plain.cost if first == "message" else 0
    assert event.cost_without - event.cost == pytest.approx(saved, rel=0.05)


def test_passes_that_leave_out_the_models_own_are_billed_besides_the_top_level(paged):
    advice = {"type": "advisor_message", "model": "claude-fable-5", "input_tokens": 50_000}
    paged.wire.report = lambda message: message | {"usage": message["usage"] | {"iterations": [advice]}}
    paged.turn()
    event = paged.last.event
    assert event.usage.context == paged.last.response.context
    assert event.cost == pytest.approx(bundled_models()[paged.model].cost(event.usage) + 0.5)


def test_input_that_includes_the_cached_tokens_is_counted_once(paged):
    def with_all_input(message):
        whole = sum([count for key, count in message["usage"].items() if key.endswith("input_tokens")])
        return message | {"usage": message["usage"] | {"input_tokens": whole}}

    paged.wire.report = with_all_input
    paged.turn()
    assert paged.last.event.usage.context == paged.last.response.context and not paged.last.event.missed


@pytest.mark.parametrize(("model", "factor"), [("claude-opus-5", 2), ("claude-sonnet-5", 1)])
def test_fast_mode_is_billed_at_its_prices_or_else_warned_of(agent, model, factor):
    agent.model = model
    agent.wire.report = lambda message: message | {"usage": message["usage"] | {"speed": "fast"}}
    agent.turn()
    event = agent.last.event
    assert event.cost == event.cost_without == pytest.approx(factor * bundled_models()[model].cost(event.usage))
    assert any("fast_factor" in warning for warning in event.warnings) == (factor == 1)


def test_usage_that_is_not_the_prompts_shows_no_saving(paged):
    paged.wire.report = lambda message: message | {"usage": {"input_tokens": 3, "output_tokens": 1}}
    paged.turn()
    assert paged.last.event.cost_without == paged.last.event.cost


@pytest.mark.parametrize("name", ["cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens"])
def test_cache_hits_count_wherever_they_are_reported(tmp_path, name):
    def at_the_top(*arguments):
        response = answer(*arguments)
        nested = b'"prompt_tokens_details":{"cached_tokens":%d,' % response.cached
        assert nested in response.body
        top = b'"%b":%d,"prompt_tokens_details":{' % (name.encode(), response.cached)
        return response._replace(body=response.body.replace(nested, top))

    sums = []
    for is_odd in (False, True):
        with closing(Proxy(tmp_path / str(is_odd), Chat(), None)) as proxy:
            agent, answer = Agent(proxy), proxy.wire.answer
            agent.settings = {"stream_options": {"include_usage": True}}
            if is_odd:
                proxy.wire.answer = at_the_top
            reading(agent, turns=5)
        sums.append(Totals.sum([Totals.of(trip.event) for trip in proxy.trips]))
    assert sums[0] == sums[1] and sums[0].cache_reads and sums[0].pages_out


def test_status_counts_the_edited_requests_and_gives_their_sum(paged):
    total = reported(paged, "status")["total"]
    assert total["edited"] == 2
    assert total["saved"] == Totals.sum([Totals.of(trip.event) for trip in paged.proxy.trips]).figures().saved
    assert "0.1.0" not in ctxpager(paged, "status").output
