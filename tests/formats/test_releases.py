"""What each release wrote must go on working. A numbered folder is one format: add others, and never change one."""

import hashlib
import json
import shutil
import time
import tomllib
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from pager.cli.main import main
from pager.home.config import read_config
from pager.home.prices import users_models
from pager.service.capture.format import Unpacker
from pager.service.service import Service
from tests.support.messages import Messages
from tests.support.openai import Chat, Responses
from tests.support.paging import Agent, Proxy, Told, listing
from tests.support.postgres import query
from traces.formats.capture import lines

THEN = 1.8e9 + 3600  # an hour after the recorded conversations began
WIRES = {Messages.path: Messages, Responses.path: Responses, Chat.path: Chat}
RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))
of_teams = pytest.mark.parametrize("release", RELEASES[1:], indirect=True, ids=lambda folder: folder.name)


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path, monkeypatch):
    """A copy, with the clock set back to its time."""
    clock, start = time.time, time.time()
    monkeypatch.setattr(time, "time", lambda: clock() - start + THEN)
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(request.param, tmp_path / "release")


def serving(release):
    """Its policy changes nothing, so each view is the stored plan's."""
    config = read_config(release / "home" / "config.toml")
    return closing(Service(release / "home", lambda event: None, config, replay_clock=True, policy=Told()))


def printed(release, *words):
    done = CliRunner().invoke(main, [*map(str, words), "--json", "--home", str(release / "home")])
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def kept(release, name):
    return json.loads((release / f"{name}.json").read_bytes())


def only(keys, records):
    return [{key: record[key] for key in keys.split()} for record in records]


def test_each_conversation_resumes_with_the_same_view_byte_for_byte(release):
    with serving(release) as service:
        for request in kept(release, "resumed").values():
            transit = service.begin(request["path"], request["headers"], request["body"].encode())
            assert transit.body == request["view"].encode() and not transit.event.failures
            assert "12\\tOUTPUT till" in request["body"] and "12\\tOUTPUT till" not in request["view"]


def test_each_captured_request_gets_the_view_that_was_sent(release):
    collections = 0
    with serving(release) as service:
        for path in sorted((release / "capture").iterdir()):
            unpacker = Unpacker()
            for line in lines(path.name, path.read_bytes().splitlines(), unpacker, Counter()):
                headers = line.headers | {"x-replay-time": str(line.event.time)}
                view = service.begin(line.event.path, headers, unpacker.body(line)).body
                assert hashlib.sha256(view).hexdigest() == line.view, (path.name, line.event.call)
                collections += bool(line.event.collection)
    assert collections


def test_a_folded_page_is_recalled_whole(release):
    with serving(release) as service:
        for request in kept(release, "resumed").values():
            wire, body = WIRES[request["path"]](), json.loads(request["body"])
            uses = {"call_new": wire.recall(page=request["folded"])}
            history = body["input" if "input" in body else "messages"]
            reply = wire.reply("", "", uses)
            history += [*wire.answer(wire.body(wire.models[0], wire.prompt("Hi.")), THEN, reply).added]
            history += wire.results(uses)
            view = service.begin(request["path"], request["headers"], json.dumps(body).encode()).body
            assert wire.see(view).results["call_new"].text.endswith(listing("till", 12))


def test_the_store_is_sound_and_gives_the_same_pages(release):
    assert printed(release, "check")["ok"]
    keys = "handle conversation call tool state id arguments error result"
    assert only(keys, printed(release, "pages", "export")) == only(keys, kept(release, "reports")["pages export"])
    assert printed(release, "status")["conversations"] == len(kept(release, "resumed"))


@pytest.mark.parametrize("release", RELEASES[:1], indirect=True)
def test_status_tells_that_the_first_release_overstated_its_savings(release):
    status = printed(release, "status")
    assert status["overstated"] == status["total"]["requests"] > 0
    assert (
        "which overstated its savings" in CliRunner().invoke(main, ["status", "--home", str(release / "home")]).output
    )


def test_the_memory_gives_the_same_turns_and_lessons(release):
    then, turns = kept(release, "reports"), printed(release, "history")["turns"]
    keys = "id project conversation session request answer"
    assert only(keys, turns) == only(keys, then["history"]["turns"])
    for turn, earlier in zip(turns, then["history"]["turns"], strict=True):
        assert only("handle tool arguments", turn["calls"]) == only("handle tool arguments", earlier["calls"])
    lessons = only("project path conversations", printed(release, "memory", "suggest")["suggestions"])
    assert lessons and lessons == only("project path conversations", then["memory suggest"]["suggestions"])


def test_a_new_conversation_finds_the_projects_pages_in_its_index(release):
    with closing(Proxy(release / "home", Messages(), Told(), read_config(release / "home" / "config.toml"))) as proxy:
        proxy.now, agent = THEN, Agent(proxy, "new")
        agent.settings = {"system": "Primary working directory: /shop\n"}
        assert "OUTPUT till línea/7" in agent.recall(query="OUTPUT till línea/7", scope="project")


def test_the_captures_replay(release):
    report = printed(release, "replay", release / "capture", "--policy", "none", "--set", "defer=none")
    assert (len(report["conversations"]), report["skipped"], report["warnings"]) == (
        len(kept(release, "resumed")),
        [],
        {},
    )
    assert report["bill"] == pytest.approx(1, abs=0.02)


def test_each_key_of_the_config_and_the_prices_still_counts(release):
    shown = printed(release, "config")
    for name, value in tomllib.loads((release / "home" / "config.toml").read_text("utf-8")).items():
        given = {f"{name}.{key}": each for key, each in value.items()} if isinstance(value, dict) else {name: value}
        assert all(shown[key] == {"value": each, "from": "file"} for key, each in given.items() if key != "format")
    assert users_models(release / "home")["gateway-opus"].prices.read == 0.2


@of_teams
@pytest.mark.parametrize("back_end", ["lmdb", "postgres"])
def test_a_users_token_still_works_and_their_conversation_resumes_with_the_same_view(release, store_url):
    team, request = release / "team", kept(release / "team", "resumed")
    if store_url:
        query(store_url, (team / "postgres.sql").read_text("utf-8"))
    with closing(Service(team / "home", print, replay_clock=True, policy=Told(), store_url=store_url)) as service:
        service.team.refresh()
        user = service.team.holder_of(request["token"].encode())
        assert (user, service.team.peers_of(user)) == ("ann", [])
        view = service.begin(request["path"], request["headers"], request["body"].encode(), user=user).body
        assert view == request["view"].encode() != request["body"].encode()


@of_teams
def test_an_archive_can_be_imported(release):
    assert CliRunner().invoke(main, ["import", str(release / "team" / "archive"), "--home", "new/home"]).exit_code == 0
    assert listing("till", 12) in [page["result"] for page in printed(Path("new"), "pages", "export")]
