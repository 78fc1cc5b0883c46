"""Promises 7 and 8, on random work that is done both through the service and directly."""

from functools import partial
from random import Random

import pytest

from tests.support.paging import Agent, listing
from tests.support.twins import claude_code, twins, with_servers

PAUSES = (0, 0, 0, 400, 4000)
LINES = (5, 5, 60, 400)


def work(seed, agent):
    dice, wire = Random(seed), agent.wire
    agent.model, agent.guarded = dice.choice(wire.models), dice.random() < 0.5
    calls = []
    for turn in range(dice.choice((2, 9, 9))):
        names = [f"n{turn}x{number}" for number in range(dice.randrange(1, 6))]
        calls += agent.turn(*[dice.choice((wire.read, wire.run))(n, listing(n, dice.choice(LINES))) for n in names])
        match dice.choice(("recall", "side", "subagent", "retry", "", "")):
            case "recall":
                page = dice.choice(calls)
                agent.say("Look it up.")
                if agent.is_paged and page in agent.last.out:
                    agent.use(wire.recall(page=page))
                agent.use()
            case "side":
                agent.send(wire.reply("", "A title.", {}), agent.history + wire.prompt("Name it."), side=True)
            case "subagent":
                Agent(agent.proxy, agent.session, f"agent {turn}").turn(prompt=f"Task {turn}.")
            case "retry":
                agent.send(wire.reply("", "Lost.", {}), agent.history + wire.prompt("Go on."))
        agent.proxy.now += dice.choice(PAUSES)


@pytest.mark.parametrize("seed", range(24))
def test_what_we_tell_is_true_and_until_the_first_edit_the_bill_is_the_direct_one(tmp_path, seed):
    dice = Random(f"setting {seed}")
    wire = partial(dice.choice((claude_code, claude_code, with_servers)), dice.choice(("5m", "1h")))
    config = {"preset": dice.choice(("exact", "cautious", "balanced", "balanced", "frugal"))}
    config["paging"] = dice.choice(({}, {"retime": "last"}, {"retime": "all"}))
    both = twins(tmp_path, partial(work, seed), wire, **config)
    assert both.told == pytest.approx(both.bill, abs=0.03)
    assert not any(trip.event.missed or trip.event.failures for trip in both.paged)
    assert not any("the upstream" in warning for trip in both.paged for warning in trip.event.warnings)
    for paged, direct in zip(both.paged, both.direct, strict=False):
        if paged.event.edits:
            break
        assert (paged.forwarded, paged.response.cost) == (direct.forwarded, direct.response.cost)
