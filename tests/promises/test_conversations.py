from functools import partial

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from pager.home.config import Config
from tests.promises.deferring import DeferringConversations
from tests.promises.machine import Conversations
from tests.promises.odd import OddConversations
from tests.support.messages import Messages
from tests.support.openai import Chat, Responses
from tests.support.replicas import Replicas

WIRES = [Messages, Responses, Chat]
QUICK = settings(
    max_examples=12,
    stateful_step_count=20,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],  # shrinking takes minutes
    suppress_health_check=list(HealthCheck),
)


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize("fold", ["large", "all"])
def test_the_promises_hold_whatever_a_conversation_does(wire, fold):
    config = Config.of({"paging": {"fold": fold}})
    run_state_machine_as_test(lambda: Conversations(wire(), config), settings=QUICK)


@pytest.mark.parametrize("wire", WIRES)
def test_the_promises_hold_on_postgresql_with_each_request_at_any_replica(postgres, wire):
    config, replicas = Config.of({"paging": {"fold": "all"}}), partial(Replicas, postgres)
    run_state_machine_as_test(lambda: Conversations(wire(), config, replicas), settings=settings(QUICK, max_examples=4))


@pytest.mark.parametrize("stubs", [False, True])
def test_the_promises_hold_with_deferred_tools(stubs):
    run_state_machine_as_test(
        lambda: DeferringConversations(Messages(), stubs), settings=settings(QUICK, max_examples=6)
    )


@pytest.mark.parametrize("wire", WIRES)
def test_conversations_survive_odd_upstreams_and_odd_histories(wire):
    run_state_machine_as_test(lambda: OddConversations(wire()), settings=settings(QUICK, stateful_step_count=12))
