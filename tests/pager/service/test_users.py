"""The walls between a gateway's users, and the one door in them."""

import json
import re

import pytest

from pager.dialects.providers.table import PROVIDERS
from pager.service.branches import FOR_A_TEAM, Branches, Key
from pager.service.service import Service
from tests.support.commands import ctxpager, reported
from tests.support.paging import Agent, listing
from tests.support.stores import DIALECT, on_both_stores, on_disk

ODD = "o'brien\"; DROP TABLE ctxpager_rows; -- %s é"


class Member(Agent):
    """All members name the same session, and say the same words."""

    def __init__(self, agent, user, folder="/work/shop", group=""):
        assert ctxpager(agent, "users", "add", user, "--group", group).exit_code == 0
        super().__init__(agent.proxy)
        self.user, self.settings = user, {"system": f"Primary working directory: {folder}\n" + "Write code. " * 400}

    def send(self, *arguments, **options):
        self.proxy.user = self.user
        self.proxy.service.team.refresh()
        return super().send(*arguments, **options)


@on_both_stores
def test_a_user_who_names_anothers_session_and_folder_gets_nothing_of_theirs(agent, configure):
    configure(memory={"project_recall": True})
    ann, other = Member(agent, "ann"), Member(agent, ODD)
    [page] = ann.turn(ann.wire.read("/a.py", listing("secret")))
    assert ann.collect().out == {page}
    handle = ann.handle("a.py")
    for arguments in ({"page": page}, {"page": handle}, {"query": "secret"}, {"query": "secret", "scope": "project"}):
        assert "OUTPUT" not in other.recall(**arguments)
    other.history = ann.wire.without_thinking(ann.history)
    other.turn()
    assert not other.last.out  # not even the plan, to one who has the whole history
    requests = {each["user"]: each["total"]["requests"] for each in reported(agent, "status")["users"]}
    assert requests == {"ann": 5, ODD: 9}
    assert reported(agent, "status", "--user", "ann")["total"]["requests"] == 5
    assert reported(agent, "pages", "list") == [] and reported(agent, "history", "--all")["turns"] == []
    assert reported(agent, "history", "--all", "--user", "ann")["turns"]
    assert ctxpager(agent, "forget", "session", "--user", ODD, "--yes").exit_code == 0
    assert reported(agent, "pages", "show", handle, "--user", "ann")["result"] == listing("secret")


@on_both_stores
def test_a_group_shares_what_was_read_in_a_project_of_the_same_name(agent):
    ann, bob = Member(agent, "ann", "/home/ann/shop", "web"), Member(agent, "bob", "C:/ci/shop", "web")
    strangers = [Member(agent, "cat", group="data"), Member(agent, "dan", "/work/other", "web")]
    ann.turn(ann.wire.read("/home/ann/shop/tax.py", listing("round_vat")))
    agent.proxy.restart()
    answer = bob.recall(query="round_vat", scope="project")
    [page] = re.findall(r"(?m)^\w{7}@\w{8}", answer)
    assert "It was ann's" in answer and bob.recall(page=page).endswith(listing("round_vat"))
    for stranger in strangers:
        assert "OUTPUT" not in stranger.recall(query="round_vat", scope="project") + stranger.recall(page=page)
    ctxpager(agent, "users", "remove", "ann")
    assert "OUTPUT" not in bob.recall(page=page)


@on_both_stores
def test_off_holds_for_one_user_or_for_all(agent):
    ann, bob = Member(agent, "ann"), Member(agent, "bob")

    def is_paged(member):
        [page] = member.turn(member.wire.read("/a.py", listing("a")))
        return page in member.collect().out

    ctxpager(agent, "off", "--user", "ann")
    assert not is_paged(ann) and is_paged(bob) and reported(agent, "status", "--user", "ann")["off"] == ["all"]
    ctxpager(agent, "off")
    assert "off for all users" in ctxpager(agent, "on", "--user", "ann").output and not is_paged(bob)
    ctxpager(agent, "on")
    assert is_paged(ann)


@on_both_stores
def test_users_are_listed_and_only_the_hash_of_a_token_is_kept(agent):
    token = reported(agent, "users", "add", "ann", "--group", "web")["token"]
    assert [(user["name"], user["group"]) for user in reported(agent, "users", "list")] == [("ann", "web")]
    assert token[5:].encode() not in on_disk(agent.proxy.home) and token not in ctxpager(agent, "users", "list").output
    assert "already" in ctxpager(agent, "users", "add", "ann").output
    assert "only in case" in ctxpager(agent, "users", "add", "Ann").output
    unknown = ctxpager(agent, "status", "--user", "anne").output
    assert "Nearest: ann" in unknown and agent.proxy.service.store.storage.location in unknown
    assert ctxpager(agent, "users", "remove", "ann").exit_code == 0 and reported(agent, "users", "list") == []
    assert ctxpager(agent, "users", "remove", "ann").exit_code == 1
    assert reported(agent, "users", "add", "ann")["token"] != token


def test_what_one_users_deployment_stands_for_says_nothing_of_anothers(agent):
    def model_for(user):
        body = agent.wire.body("our-deployment", agent.wire.prompt("Hello."))
        headers, provider = agent.wire.headers("session"), PROVIDERS["foundry"]
        transit = agent.proxy.service.begin("/v1/messages", headers, body, provider=provider, user=user)
        transit.respond(200, {})
        transit.feed(json.dumps({"model": behind[user], "usage": {"input_tokens": 900}}).encode())
        transit.finish()
        return transit.step.model

    behind = {"ann": "claude-opus-4-8", "bob": "claude-sonnet-4-5", "": "claude-opus-5-6"}
    assert all(model_for(user).assumed for user in behind)
    agent.proxy.restart()
    assert all(name in model_for(user).names for user, name in behind.items())


def test_a_users_captures_that_cannot_be_written_do_not_keep_them_from_being_paged(agent, tmp_path):
    (tmp_path / "user-ann").write_text("in the way")
    agent.proxy.close()
    agent.proxy.user = "ann"
    options = {"replay_clock": True, "policy": agent.proxy.policy, "capture": tmp_path}
    agent.proxy.service = Service(agent.proxy.home, lambda event: None, agent.proxy.config, **options)
    [page] = agent.turn(agent.wire.read("/a.py", listing("a")))
    assert agent.collect().out == {page}


def test_forget_says_that_it_has_not_searched_the_other_users(agent):
    agent.turn()
    assert "--user" not in ctxpager(agent, "forget", "--text", "hunter2").output
    Member(agent, "ann").turn(agent.wire.run("cat .env", "hunter2"))
    assert "Repeat this with --user" in ctxpager(agent, "forget", "--text", "hunter2").output


@pytest.mark.parametrize("name", ["", " ann", "a\nb", "a" * 65, "李" * 30, "\udcff"])
def test_a_name_that_could_not_be_shown_is_refused(agent, name):
    assert "printable characters" in ctxpager(agent, "users", "add", name).output


def test_one_users_many_conversations_do_not_push_anothers_out_of_memory():
    def is_kept(user, session):
        with branches.using(Key(user, str(session), "", ""), DIALECT) as cached:
            was_kept, cached.request, cached.size = bool(cached.request), object(), FOR_A_TEAM.bytes // 20
        return was_kept

    branches = Branches()
    assert not any(is_kept(user, session) for user, session in [("ann", 0), *[("bob", n) for n in range(100)]])
    assert is_kept("ann", 0) and is_kept("bob", 99) and not is_kept("bob", 0)
