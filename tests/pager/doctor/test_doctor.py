"""`ctxpager doctor`, with the stand-in as the API."""

import json
import os
import re
import socket
import time
from unittest.mock import patch

import pytest

from pager.core.errors import UserError
from pager.core.plain import Preamble
from pager.doctor import canary, records, report
from pager.doctor.live import LiveCheck
from pager.doctor.standin import CacheRules, Rejected
from pager.doctor.standin.api import say_ok
from pager.doctor.standin.client import Client
from pager.engine.state.upstreams import Quirk, Upstream
from tests.support.claude_code import CLAUDE, call
from tests.support.messages import text
from tests.support.programs import CTXPAGER, Serving, environment, execute
from tests.support.stores import eventually
from tests.support.tools import servers, tool

COST = re.compile(r"(\d+) cents|\$([\d.]+)")


def doctor(folder, upstream, *options, **variables):
    done = execute(*CTXPAGER, "doctor", "--json", "--upstream", upstream, *options, folder=folder, **variables)
    shown = json.loads(done.stdout)
    assert done.returncode == (not shown["ok"])
    return {each["check"]: (each["status"], each["detail"]) for each in shown["findings"]}, shown["live"]


def test_a_subscriber_is_checked_through_their_own_claude(user):
    def model(request):
        if "What is the canary word" in json.dumps(request["messages"]):
            return canary.scripted_model(request)
        user.standin.api.share(request)
        number = len(user.standin.calls)
        read = call("Read", f"toolu_note{number}", file_path=f"note{number}.txt")
        return [read if number <= 5 else {"type": "text", "text": "done"}]

    user.standin.model, user.standin.api.rules = model, CacheRules(reports_hour=False)
    variables = user.variables | {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "fake"}
    options = ["--live", "--yes", "--home", user.home]
    found, live = doctor(user.folder, user.standin.url, *options, PATH=f"{CLAUDE.parent}:{os.defpath}", **variables)
    assert {name: each for name, each in found.items() if each[0] != "ok"} == {}
    assert {"agent", "settings", "CA", "store", "upstream", "canary", "fold", "recall", "cache", "thinking"} <= set(
        found
    )
    assert all(each.headers["user-agent"].startswith("claude-cli") for each in user.standin.calls)
    rows = {row["name"]: row for row in live["assumptions"]}
    assert (rows["shared-prefix"]["observed"], rows["billed-lifetime"]["observed"]) == (True, False)
    assert rows["cache"]["result"] == "holds" and "need a key" in rows["lookback"]["note"]
    kept = records.first_known(user.home, [Upstream(user.standin.url, canary.MODEL)])
    assert kept.quirks(time.time()) == {Quirk.BILLS_OTHER_LIFETIME}


def test_each_failure_comes_with_its_remedy(tmp_path):
    home = tmp_path / "pager"
    files = {".claude/settings.json": '{"env": {"ANTHROPIC_UNIX_SOCKET": "1"}}', "pager/config.toml": "presett = 1"}
    for name, content in (files | {"pager/ca/mitmproxy-ca.pem": "", "pager/store": ""}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        found, _ = doctor(tmp_path, f"http://127.0.0.1:{closed.getsockname()[1]}", "--home", home)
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
    assert done.returncode == 1 and re.search(r"costs about \d+ cents", done.stderr) and standin.received == []


@pytest.fixture
def live(tmp_path, standin):
    """Makes a live check with a key, and without Claude Code."""
    with patch.dict(os.environ, environment(tmp_path, ANTHROPIC_API_KEY="fake"), clear=True):
        yield lambda model=None: LiveCheck(tmp_path / "home", standin.url, None, model, may_wait=False)


@pytest.mark.parametrize("wrong", ["fold", "cache", "thinking"])
def test_the_canary_tells_what_an_api_gets_wrong(standin, live, wrong):
    def model(request):
        if "canary" in json.dumps(request["messages"]):
            if wrong == "fold":
                raise Rejected("No.")
            if wrong == "thinking" and "paged out." in json.dumps(request["messages"][-2]):
                raise Rejected("The block is bound to a different conversation.")
            standin.api.lose_cache()
        return canary.scripted_model(request)

    standin.model = model
    findings, _ = live().run()
    assert [each.check for each in findings if each.status != "ok"] == [wrong]


def test_the_cost_that_is_stated_is_about_what_is_billed_with_a_cold_start_of_claude(user, standin, live):
    os.environ |= environment(user.folder, PATH=f"{CLAUDE.parent}:{os.defpath}", **user.variables)
    standin.model = lambda request: say_ok(request) if request.get("stream") else canary.scripted_model(request)
    check = live("claude-opus-4-6")  # it caches nothing short
    about, most = [int(cents or dollars.replace(".", "")) / 100 for cents, dollars in COST.findall(check.question)]
    findings, found = check.run()
    billed = sum(call.cost for call in standin.calls)
    assert about / 2 < billed < about < most and found.cost == pytest.approx(billed, abs=1e-4)
    assert {each.status for each in findings} == {"ok"}
    assert [row.name for row in found.assumptions if row.result == "differs"] == ["shared-prefix"]


def test_a_subscriptions_token_is_never_used_for_requests_of_ours(live):
    os.environ |= {"ANTHROPIC_API_KEY": "", "ANTHROPIC_AUTH_TOKEN": "sk-ant-oat01-fake"}
    with pytest.raises(UserError, match="needs Claude Code"):
        live()


def test_a_running_proxy_acts_on_what_was_seen_of_the_model_last_used(tmp_path, standin, live):
    def first_request(proxy):
        with Client(
            proxy.url,
            "claude-opus-5-5",
            Preamble([text("Be brief.")], [tool("Read"), *servers("tracker", "billing", "garden", "library")]),
        ) as client:
            client.say([{"role": "user", "content": [text("Hello.")]}], time.time())
        return standin.calls[-1].raw

    standin.api.rules = CacheRules(defers_tools=False, lookback=8)
    with Serving(tmp_path, standin.url) as proxy:
        assert b"defer_loading" in first_request(proxy)
        standin.model = canary.scripted_model
        eventually(lambda: records.last_model(proxy.home, standin.url, ""))
        shown = "\n".join(report.lines(live().run()[1]))
        standin.model = say_ok
        assert b"defer_loading" not in first_request(proxy)
    assert "tested claude-opus-5-5 at a gateway, with a key" in shown
    assert re.search(r"Blocks that a marker looks back +20 +8 +differs", shown)
    assert "Differs (deferred-free): the upstream bills deferred tools" in shown
    assert "Not tested (shared-prefix): only Claude Code" in shown


def test_the_output_of_a_live_check_holds_nothing_private(tmp_path, standin):
    def model(request):
        if "tools" in request:
            raise Rejected("Account SECRET may not, at SECRET.test.", 403, "SECRET_error")
        return canary.scripted_model(request)

    standin.model, folder = model, tmp_path / "SECRET"
    (folder / ".claude").mkdir(parents=True)
    (folder / ".claude" / "settings.json").write_text('{"env": {"ANTHROPIC_UNIX_SOCKET": "1"}}')
    options = ["--live", "--upstream", f"{standin.url}/SECRET", "--model", "arn:aws:SECRET:123456789012"]
    done = execute(*CTXPAGER, "doctor", *options, folder=folder, stdin="y", ANTHROPIC_API_KEY="SECRET")
    assert done.returncode == 1 and "the upstream answered 403" in done.stdout and "without --live" in done.stdout
    assert not re.search(
        f"SECRET|123456789012|127.0.0.1|{standin.port}|/", (done.stdout + done.stderr).replace("y/N", "")
    )
