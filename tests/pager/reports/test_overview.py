"""What the dashboard's first page is given, for homes and addresses that are out of the ordinary."""

import json
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from pager.core.cache import DAY
from pager.reports.dashboard import known_titles
from pager.reports.dashboard.known_titles import KnownTitles
from pager.reports.dashboard.listing import Wanted
from pager.reports.dashboard.overview import overview
from pager.reports.inventory import Inventory
from pager.service.service import Service
from tests.support.browser import served
from tests.support.commands import ctxpager
from tests.support.paging import Agent, listing
from tests.support.programs import PATIENCE
from tests.support.stores import on_both_stores

SAMPLE = Path(__file__).parents[2] / "traces/samples/claude-code.jsonl"


def overview_of(agent, **query):
    agent.proxy.close()
    with closing(Inventory(agent.proxy.home)) as inventory:
        found = overview(inventory, KnownTitles(inventory), Wanted(**query))
    agent.proxy.start()
    return found


def asked(url):
    """The JSON at an address, or else the reason why there is none."""
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE)) as connection:
        connection.request("GET", urlsplit(url)._replace(scheme="", netloc="").geturl())
        response = connection.getresponse()
        return json.load(response) if response.status == 200 else response.read().decode()


def test_only_an_empty_home_is_said_to_be_empty(agent):
    assert "Nothing is stored" in overview_of(agent)["remarks"][-1]
    ctxpager(agent, "import", SAMPLE)
    found = overview_of(agent)
    assert found["stored"] and not found["remarks"]


def test_a_home_with_only_shadow_runs_shows_their_sum(agent):
    agent.proxy.close()
    agent.proxy.service = Service(agent.proxy.home, lambda _: None, in_shadow=True)
    agent.turn()
    remarks = " ".join(overview_of(agent)["remarks"])
    assert "In shadow: paging would have" in remarks and "Nothing is stored" not in remarks


@pytest.mark.parametrize(
    ("query", "projects"),
    [
        ({}, "cab"),
        ({"sort": "project"}, "abc"),
        ({"sort": "-requests"}, "acb"),
        ({"sort": "nonsense", "part": "-1"}, "cab"),
        ({"part": "9" * 5000, "size": "2"}, "b"),
        ({"find": "SRC  /A"}, "a"),
        ({"find": "MEND twice"}, "c"),
        ({"sort": "-name"}, "acb"),
        ({"find": "no such thing"}, ""),
    ],
)
def test_any_query_gives_a_list(agent, query, projects):
    for project, turns in (("b", 1), ("a", 3), ("c", 2)):
        each = Agent(agent.proxy, project)
        for _ in range(turns):
            each.turn(prompt=f"Mend it {('once', 'twice', 'with care')[turns - 1]}. <cwd>/src/{project}</cwd>")
    assert "".join(row[5][-1] for row in overview_of(agent, **query)["conversations"][1:]) == projects


def test_titles_that_take_long_come_with_later_requests_and_go_with_a_forget(agent, monkeypatch):
    monkeypatch.setattr(known_titles, "_PATIENCE", 0)
    monkeypatch.setattr(known_titles, "_BATCH", 2)
    for number in range(3):
        Agent(agent.proxy, f"session {number}").turn(prompt=f"The password is hunter{number}.")
    agent.proxy.restart()
    with served(agent.proxy.home) as url:
        assert len(asked(f"{url}overview?find=hunter")["conversations"]) == 4
        assert ctxpager(agent, "forget", "--text", "hunter1", "--yes").exit_code == 0
        assert "hunter1" not in str(asked(f"{url}overview"))
    agent.proxy.close()
    with closing(Inventory(agent.proxy.home)) as inventory:
        titles = KnownTitles(inventory)
        assert [overview(inventory, titles, Wanted())["listing"]["untitled"] for _ in range(2)] == [1, 0]
    agent.proxy.start()


def test_idle_days_keep_their_room_and_old_ones_are_left_out(agent):
    for days in (200, 2, 0):
        agent.turn()
        agent.proxy.now += days * DAY
    assert [bar["text"].endswith(": -") for bar in overview_of(agent)["days"]["bars"]] == [False, True, False]


def test_the_control_group_is_shown_and_its_conversations_are_marked(agent, configure):
    configure(holdout=0.99)
    agent.turn()
    found = overview_of(agent)
    assert "too little data" in found["control"]["introduction"]
    assert "control group" in found["conversations"][1]


def test_the_routes_of_the_first_release_keep_their_keys_and_columns(agent, folded):
    name = agent.last.event.conversation
    agent.proxy.restart()
    with served(agent.proxy.home) as url:
        first, savings = asked(f"{url}overview?find="), asked(f"{url}savings")
        conversation, context = asked(f"{url}conversation?id={name}"), asked(f"{url}context?id={name}")
        call = asked(f"{url}call?id={name}&call=1")
    assert first.keys() >= {"proxies", "remarks", "periods", "projects", "conversations", "unlisted", "requests"}
    assert first["projects"][0] == ["Today", "30 days", "All time", "Faults", "Project"]
    assert first["conversations"][0][:6] == ["Conversation", "Last used", "Requests", "Bill", "Faults", "Project"]
    assert first["conversations"][1][0] == name and first["unlisted"] == 0
    saved = sum(trip.event.cost_without - trip.event.cost for trip in agent.proxy.trips)
    assert [size for trace in savings["data"] for size in trace["y"]] == [pytest.approx(saved, abs=1e-6)]
    assert conversation.keys() >= {"title", "about", "calls", "collections"}
    assert conversation["collections"][0] == ["Call", "Reason", "Pages", "Tokens freed", "Price"]
    assert context["data"][1]["y"] == [trip.response.context for trip in agent.proxy.trips]
    assert call["pages"] == [] and call["rows"][0]["sent"][0].keys() >= {"label", "tokens", "text"}


@on_both_stores
def test_a_users_dashboard_has_only_their_own_and_notices_a_forget(agent, store_url):
    names = {}
    for user in ("ann", "bob"):
        ctxpager(agent, "users", "add", user)
        own, agent.proxy.user = Agent(agent.proxy, user), user
        [call] = own.turn(own.wire.read("/a.py", listing(user)), prompt=f"I am {user}.")
        names[user] = own.last.event.conversation
    agent.proxy.restart()
    with served(agent.proxy.home, "--user", "bob", *(["--store", store_url] if store_url else [])) as url:
        first = asked(f"{url}overview")
        assert first["title"] == "Savings of bob" and [row[0] for row in first["conversations"][1:]] == [names["bob"]]
        assert "There is no conversation" in asked(f"{url}conversation?id={names['ann']}")
        conversation, page = f"{url}conversation?id={names['bob']}", f"{url}page?id={names['bob']}&page={call}"
        epoch = asked(conversation)["epoch"]
        assert asked(page)["result"] == listing("bob")
        assert ctxpager(agent, "forget", "--text", "OUTPUT bob", "--user", "bob", "--yes").exit_code == 0
        assert asked(conversation)["epoch"] != epoch and "OUTPUT" not in str(asked(page))
