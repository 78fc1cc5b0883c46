import pytest

from pager.core.cache import Usage
from pager.core.events import Event
from pager.launch.tally import Tally


def event(**fields):
    fields.setdefault("edits", ["pages"] if fields.get("pages_out") else [])
    return Event(0, "/v1/messages", **{"status": 200, "usage": Usage(read=600), "context_without": 1000} | fields)


def line(*events, bypass=""):
    tally = Tally()
    for each in events:
        tally.add(each)
    return tally.closing_line(bypass)


def test_savings_are_net_of_rewrites_and_recalls():
    assert line(
        event(pages_out=3, cost=2, cost_without=1),
        event(pages_out=3, cost=0.5, cost_without=0, faults={"recall": 2}),
        event(pages_out=3, cost=1, cost_without=4),
    ) == (
        "context down 40%, saved $1.50 net ($3.50 at list prices, against $5.00), 2 faults in 3 requests. "
        "Figures without paging are estimates."
    )


def test_a_loss_is_shown_as_a_loss():
    assert "lost $0.25 net" in line(event(pages_out=1, cost=1.25, cost_without=1))


@pytest.mark.parametrize("edit", ["pages", "tools", "cuts", "lifetime"])
def test_any_edit_in_force_is_told_of_though_no_page_left_in_this_run(edit):
    assert "saved $8.00 net" in line(event(edits=[edit], cost=1, cost_without=9))
    assert line(event(edits=[edit], usage=None)).startswith("edits were in force in 1 request. The upstream reported")


def test_a_request_that_was_not_billed_or_not_rendered_saves_nothing():
    even = event(pages_out=1, cost=1, cost_without=1)
    refused = event(status=529, usage=None, pages_out=1, cost_without=9)
    assert "saved $0.00 net" in line(even, refused, event(untouched="no tools", cost=1, cost_without=9))


def test_an_unknown_model_gets_a_ratio_and_no_dollars():
    said = line(event(pages_out=1, cost=3, cost_without=4, assumed_prices=True))
    assert "bill down 25%" in said
    assert "$" not in said


@pytest.mark.parametrize(
    ("events", "why"),
    [
        ([], "no request for the model reached the proxy"),
        ([event(cost=1, cost_without=2)], "no collection was worth its price in 1 request"),
        ([event(untouched="no tools")] * 2, "every request went on as it came (no tools)"),
        ([event(status=401, usage=None)], "the upstream gave no answer that could be read"),
    ],
)
def test_with_nothing_paged_it_says_why_and_claims_no_saving(events, why):
    assert line(*events) == f"nothing was paged: {why}."


def test_every_failure_is_listed():
    said = line(event(failures=["the disk is full", "the policy raised"]), event(failures=["the disk is full"]))
    assert said.endswith(" Failures: the disk is full (2 times); the policy raised.")


def test_a_warning_is_given_once_and_only_if_it_still_holds():
    warned, compacted = event(conversation="a", warnings=["it is long"]), event(conversation="a")
    assert line(warned, warned, event(conversation="b")).endswith(". Warning: it is long.")
    assert "Warning" not in line(warned, compacted)


def test_a_count_of_tokens_is_no_request_for_the_model(agent):
    agent.turn()
    tally = Tally()
    tally.add(agent.last.event)
    agent.say("More.")
    tally.add(agent.send().event)
    assert "in 1 request" in tally.closing_line()
