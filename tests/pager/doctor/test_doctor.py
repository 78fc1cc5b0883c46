"""`ctxpager doctor`, with the stand-in as the API."""

import json
import os
import socket

import pytest

from pager.doctor import canary, live
from pager.doctor.standin.api import Api
from pager.doctor.standin.shape import Rejected
from tests.support.claude_code import CLAUDE, call
from tests.support.programs import CTXPAGER, execute


def doctor(folder, upstream, *options, **variables):
    done = execute(*CTXPAGER, "doctor", "--json", "--upstream", upstream, *options, folder=folder, **variables)
    report = json.loads(done.stdout)
    assert done.returncode == (not report["ok"])
    return {each["check"]: (each["status"], each["detail"]) for each in report["findings"]}


def test_a_subscriber_is_checked_through_their_own_claude(user):
    def model(request):
        if "What is the canary word" in json.dumps(request["messages"]):
            return canary.scripted_model(request)
        number = len(user.standin.calls)
        read = call("Read", f"toolu_note{number}", file_path=f"note{number}.txt")
        return [read if number <= 5 else {"type": "text", "text": "done"}]

    user.standin.model = model
    variables = user.variables | {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "fake"}
    found = doctor(user.folder, user.standin.url, "--live", "--yes", PATH=f"{CLAUDE.parent}:{os.defpath}", **variables)
    assert {name: each for name, each in found.items() if each[0] != "ok"} == {}
    assert {"agent", "settings", "CA", "store", "upstream", "canary", "fold", "recall", "cache", "thinking"} <= set(
        found
    )
    assert all(each.headers["user-agent"].startswith("claude-cli") for each in user.standin.calls)


def test_each_failure_comes_with_its_remedy(tmp_path):
    home = tmp_path / "pager"
    files = {".claude/settings.json": '{"env": {"ANTHROPIC_UNIX_SOCKET": "1"}}', "pager/config.toml": "presett = 1"}
    for name, text in (files | {"pager/ca/mitmproxy-ca.pem": "", "pager/store": ""}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        found = doctor(tmp_path, f"http://127.0.0.1:{closed.getsockname()[1]}", "--home", home)
    remedies = {
        "settings": "Remove",
        "config": "'preset'?",
        "CA": "Delete",
        "store": "--home",
        "upstream": "HTTPS_PROXY",
    }
    assert {name for name, (status, _) in found.items() if status == "failure"} == set(remedies)
    assert all(remedy in found[name][1] for name, remedy in remedies.items())


def test_nothing_is_spent_without_a_yes(tmp_path, standin):
    done = execute(*CTXPAGER, "doctor", "--live", "--upstream", standin.url, folder=tmp_path, ANTHROPIC_API_KEY="fake")
    assert done.returncode == 1 and "cents" in done.stderr and standin.received == []


@pytest.mark.parametrize("wrong", [None, "fold", "cache", "thinking"])
def test_the_live_check_tells_what_an_api_gets_wrong(standin, monkeypatch, wrong):
    def model(request):
        if wrong == "fold":
            raise Rejected("No.")
        if wrong == "thinking" and len(standin.calls) > 1:
            raise Rejected("The block is bound to a different conversation.")
        if wrong == "cache":
            standin.api = Api()
        return canary.scripted_model(request)

    standin.model = model
    monkeypatch.setenv("ANTHROPIC_API_KEY", "fake")
    found = list(live.through_sdk(standin.url, canary.MODEL))
    assert [each.check for each in found if each.status != "ok"] == [wrong] * bool(wrong)
    assert len(found) == 4 or wrong
