"""`--shadow`, through the real proxy, beside a run that really pages."""

import json
import re

import pytest
from prometheus_client.parser import text_string_to_metric_families

from pager.doctor.standin import StandIn
from pager.doctor.standin.shape import Rejected
from pager.engine.state.records import Conversation
from pager.service.shadow import KEPT, ShadowRecords
from replay.demo.play import play
from tests.support.network import BODY, ask
from tests.support.programs import Serving, log_of
from traces.generate import generate


def metrics_of(proxy):
    connection = proxy.connect()
    connection.request("GET", "/metrics")
    families = text_string_to_metric_families(connection.getresponse().read().decode())
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def test_the_shadow_changes_no_byte_stores_no_plan_and_foretells_the_bill(tmp_path, standin):
    trace, bodies = generate(120), {}

    class Recording(list):
        def clear(self):
            bodies.setdefault(id(self), []).extend(hash(request.raw) for request in self)
            super().clear()

    with StandIn() as direct, StandIn() as shadowed:
        direct.received, shadowed.received = Recording(), Recording()
        with Serving(tmp_path, shadowed.url, "--shadow", "--replay-clock") as shadow:
            without = play(trace, direct, direct.url)
            play(trace, shadowed, shadow.url)
            foretold = metrics_of(shadow)["ctxpager_estimated_shadow_cost_dollars_total",]
    assert bodies[id(shadowed.received)] == bodies[id(direct.received)]
    assert re.search(r"shadow: no byte was changed.* by estimate: context down \d+%, would have saved", shadow.output)

    with Serving(tmp_path, standin.url, "--replay-clock") as real:  # on the same home
        paged = play(trace, standin, real.url)
        metrics = metrics_of(real)
    assert paged.cost < 0.95 * without.cost
    assert foretold / without.cost == pytest.approx(paged.cost / without.cost, abs=0.05)

    logged = [entry for entry in log_of(real.home) if entry.get("usage") and "shadow" not in entry]
    assert metrics["ctxpager_requests_total", "200"] == len(paged.usages)
    assert metrics["ctxpager_cost_dollars_total",] == pytest.approx(paged.cost)
    assert metrics["ctxpager_tokens_total", "read"] == sum(usage.read for usage in paged.usages)
    assert metrics["ctxpager_collections_total",] == sum("collection" in entry for entry in logged) > 0
    assert metrics["ctxpager_breaker_trips_total",] == 0


def test_a_rejection_in_the_shadow_is_not_retried_and_json_logs_reach_stderr(tmp_path, standin):
    def refuse(_):
        raise Rejected("No.")

    standin.model = refuse
    with Serving(tmp_path, standin.url, "--shadow", "--json-logs") as shadow:
        connection = shadow.connect()
        assert ask(connection)[0] == 400
    assert standin.calls[0].raw == BODY
    [entry] = [json.loads(line) for line in shadow.output.splitlines() if line.startswith("{")]
    assert entry["status"] == 400 and "failures" not in entry


def test_a_shadow_that_runs_for_days_forgets_the_idle_conversations():
    records = ShadowRecords()
    for number in range(10 * KEPT):
        records.note(Conversation(str(number), number, number))
        records.note(Conversation("busy", 0, number))
    assert len(records.conversations) <= 2 * KEPT
    assert ("busy" in records.conversations, "0" in records.conversations) == (True, False)
