"""The status line and the run's report, through real proxies."""

import json
import sys

from tests.support.messages import Messages
from tests.support.programs import CTXPAGER, Serving, execute
from tests.support.stores import eventually
from tests.support.twins import with_servers

WIRE = Messages()
BODY = WIRE.body(WIRE.models[0], WIRE.prompt("Hello."))
HEAVY = {"click", "msgspec", "lmdb", "structlog", "importlib.metadata", "subprocess", "pager.store"}


def test_the_line_follows_its_own_session_and_keeps_the_users_beside_it(tmp_path, standin):
    def line(session, *options):
        told = json.dumps({"session_id": session})
        return execute(
            *CTXPAGER, "statusline", "--home", tmp_path / "home", *options, folder=tmp_path, stdin=told
        ).stdout

    with Serving(tmp_path, standin.url) as proxy:
        for session, body in (("sound", BODY), ("broken", b"{")):
            connection = proxy.connect()
            connection.request("POST", WIRE.path, body, WIRE.headers(session) | {"anthropic-version": "2023-06-01"})
            connection.getresponse().read()
        eventually(lambda: "! a request went on as it came" in line("broken"))
        assert line("sound").startswith("ctxpager: 1k of 1k | nothing paged yet | cache warm until ")
        assert line("other", "--with", "cut -c3-12").startswith("session_id | ctxpager: not paged")
        assert json.loads(line("sound", "--json"))["session"]["requests"] == 1
        status = execute(*CTXPAGER, "status", "--home", proxy.home, folder=tmp_path).stdout
        assert f"Running: `serve` on {proxy.url}" in status and "Failure: a request went on as it came" in status
    assert line("sound") == "ctxpager: not running\n"


def test_the_line_and_the_metrics_tell_of_deferred_tools_though_no_page_is_out(tmp_path, standin):
    wire = with_servers()
    with Serving(tmp_path, standin.url, HF_HUB_OFFLINE=1) as proxy:
        connection = proxy.connect()
        connection.request("POST", wire.path, wire.body(wire.models[0], wire.prompt("Hello.")), wire.headers("one"))
        connection.getresponse().read()
        eventually(
            lambda: "| saved 8" in execute(*CTXPAGER, "statusline", "--home", proxy.home, folder=tmp_path).stdout
        )
        connection.request("GET", "/metrics")
        assert b'ctxpager_edited_requests_total{edit="tools"} 1.0' in connection.getresponse().read()


def test_the_line_imports_nothing_heavy_and_takes_any_input(tmp_path):
    done = execute(sys.executable, "-X", "importtime", *CTXPAGER[1:], "statusline", folder=tmp_path, stdin="[not JSON")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout == "ctxpager: not running\n" and "pager.home.running" in imported and not imported & HEAVY


def test_a_runs_report_has_its_figures_and_the_agents_status(tmp_path, standin):
    script = (
        "import os, sys, urllib.request as r; "
        "url = os.environ['ANTHROPIC_BASE_URL'] + '/v1/messages'; "
        f"r.urlopen(r.Request(url, {BODY!r}, {WIRE.headers('s')!r})).read(); "
        "sys.exit(3)"
    )
    run = (*CTXPAGER, "run", "--base-url", "--home", "home", "--upstream", standin.url, "--report")
    assert execute(*run, "run.json", "--", sys.executable, "-c", script, folder=tmp_path).returncode == 3
    report = json.loads((tmp_path / "run.json").read_text())
    status = json.loads(execute(*CTXPAGER, "status", "--home", "home", "--json", folder=tmp_path).stdout)
    assert (report["exit_status"], report["requests"], report["failures"]) == (3, 1, {})
    assert report["dollars"]["cost"] > 0 and status["total"].items() <= report.items()
    assert status["projects"][0]["project"] == str(tmp_path)

    (tmp_path / "notes.md").write_text("mine")
    for target in ("nowhere/run.json", "notes.md", "."):
        refused = execute(*run, target, "--", "touch", "started", folder=tmp_path)
        assert refused.returncode == 1 and "--report" in refused.stderr and not (tmp_path / "started").exists()
    assert (tmp_path / "notes.md").read_text() == "mine"
