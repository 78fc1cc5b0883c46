"""The real Claude Code through each provider. Its network leads only to a stand-in, under the provider's own name."""

import json
import os
import re
import sys

import pytest

from pager.core.models import bundled_models
from pager.doctor import canary
from pager.doctor.standin import Rejected
from pager.home.settings import Settings
from pager.launch import environment
from pager.launch.agents import CLAUDE_CODE
from pager.launch.obstacles import obstacles
from pager.launch.providers import ChosenProviders
from tests.support import clouds
from tests.support.claude_code import CLAUDE, call
from tests.support.clouds import AWS_LOGIN, BEARER, HOSTS, MODELS, OFFLINE, PROFILES_HOST, REGION, Cloud
from tests.support.network import PrivateCA
from tests.support.programs import CTXPAGER, execute, log_of
from tests.support.shared import end_pairs
from tests.support.wire import RECALL

AWS = AWS_LOGIN | {"AWS_REGION": REGION}
SWITCHED = {
    "bedrock": {"CLAUDE_CODE_USE_BEDROCK": "1", **AWS},
    "mantle": {"CLAUDE_CODE_USE_MANTLE": "1", **AWS},
    "aws": {"CLAUDE_CODE_USE_ANTHROPIC_AWS": "1", "ANTHROPIC_AWS_WORKSPACE_ID": "ours", **AWS},
    "vertex": {
        "CLAUDE_CODE_USE_VERTEX": "1",
        "CLOUD_ML_REGION": clouds.GOOGLE_REGION,
        "ANTHROPIC_VERTEX_PROJECT_ID": "ours",
        "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1",
        "ANTHROPIC_CUSTOM_HEADERS": f"Authorization: Bearer {BEARER}",
    },
    "foundry": {
        "CLAUDE_CODE_USE_FOUNDRY": "1",
        "ANTHROPIC_FOUNDRY_RESOURCE": "ours",
        "ANTHROPIC_FOUNDRY_API_KEY": BEARER,
    },
}
EAGER = 'policy = "lru"\n[parameters]\nroom = 12000\nrefill = 0.0\n'


def write_settings(path, **settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(settings))


def switch(user, name, where):
    """Gives the provider's stand-in, not yet serving."""
    ca = PrivateCA(user.folder)
    cloud = user.standin = Cloud(name, tls=ca.server(HOSTS[name], PROFILES_HOST))
    user.firewall.hosts |= dict.fromkeys((HOSTS[name], PROFILES_HOST), cloud.port)
    del user.variables["ANTHROPIC_API_KEY"]
    user.variables |= OFFLINE | {"NODE_EXTRA_CA_CERTS": ca.path, "ANTHROPIC_MODEL": MODELS[name]}
    if where == "shell":
        user.variables |= SWITCHED[name]
    else:
        write_settings(user.folder / ".claude" / "settings.json", env=SWITCHED[name])
    return cloud


def reading_and_recalling(user):
    """A model that reads until the first file has left, and then recalls it. The first view is rejected."""
    reads, rejected = user.reads(range(9)), []

    def model(request):
        results = user.results()
        if "toolu_recall" in results:
            return [{"type": "text", "text": "Done."}]
        if results and "value_0_699" not in json.dumps(request["messages"]):
            if not rejected:
                rejected.append(request)
                raise Rejected("No.")
            return [call(RECALL, "toolu_recall", query="value_0_699")]
        return [next(reads)]

    return model


@pytest.mark.parametrize(
    ("name", "where", "how"),
    [
        ("bedrock", "settings", "install"),
        ("bedrock", "shell", "run --base-url"),
        ("mantle", "shell", "run"),
        ("aws", "settings", "run"),
        ("vertex", "shell", "run"),
        ("foundry", "settings", "run --base-url"),
    ],
)
def test_the_agent_is_paged_retries_a_rejected_view_and_recalls_a_page(user, name, where, how):
    cloud = switch(user, name, where)
    cloud.model = reading_and_recalling(user)
    user.home.mkdir(mode=0o700)
    (user.home / "config.toml").write_text(EAGER)
    command = [*CTXPAGER, *how.split(), "--home", user.home, "--", CLAUDE]
    if how == "install":
        assert user.type(*CTXPAGER, "install", "--yes", "--home", user.home, SHELL="/bin/bash").returncode == 0
        command = [user.folder / ".config" / "ctxpager" / "launch", CLAUDE]
    with cloud:
        try:
            done = execute(*command, "-p", "Go on.", folder=user.folder, **user.variables)
        finally:
            end_pairs(user.home)
    assert (done.stdout, cloud.refusals, cloud.rejections) == ("Done.\n", [], ["No."]), done.stderr
    assert "value_0_699" in user.results()["toolu_recall"]
    assert {each.headers["host"] for each in cloud.wire} - {PROFILES_HOST} == {HOSTS[name]}
    logged = [entry for entry in log_of(user.home) if entry.get("conversation") and entry.get("usage")]
    answered = [each for each in cloud.calls if each.usage]
    reads = [each.usage.read for each in answered]
    assert [entry["usage"]["read"] for entry in logged] in (reads, reads[:-1])  # the shared proxy was killed
    listed = bundled_models()["claude-opus-5-5"].cost(answered[0].usage)
    assert logged[0]["cost"] == pytest.approx(listed * (1.1 if name in ("bedrock", "vertex") else 1))
    assert not any(b"SECRET" in path.read_bytes() for path in user.home.rglob("*") if path.is_file())


def test_doctor_checks_the_provider_at_the_users_own_base_url(user):
    def model(request):
        if "What is the canary word" in json.dumps(request["messages"]):
            return canary.scripted_model(request)
        number = len(cloud.calls)
        read = call("Read", f"toolu_note{number}", file_path=f"note{number}.txt")
        return [read if number <= 5 else {"type": "text", "text": "done"}]

    with Cloud("bedrock", prefix="/gateway", model=model) as cloud:
        own = SWITCHED["bedrock"] | {"ANTHROPIC_BEDROCK_BASE_URL": f"{cloud.url}/gateway"}
        write_settings(user.folder / ".claude" / "settings.json", env=own)
        variables = user.variables | OFFLINE | {"PATH": f"{CLAUDE.parent}:{os.defpath}"}
        options = ["--json", "--live", "--yes", "--model", MODELS["bedrock"]]
        done = execute(*CTXPAGER, "doctor", *options, folder=user.folder, **variables)
    found = {each["check"]: (each["status"], each["detail"]) for each in json.loads(done.stdout)["findings"]}
    assert {name: each for name, each in found.items() if each[0] != "ok"} == {}
    assert {"AWS", "fold", "recall", "cache", "thinking"} <= set(found)
    live = json.loads(done.stdout)["live"]
    assert live["upstream"] == "Amazon Bedrock" and cloud.refusals == ["No login."]
    rows = {row["name"]: row for row in live["assumptions"]}
    assert rows["cache"]["observed"] and "only through Claude Code" in rows["lookback"]["note"]
    assert found["record"][0] == "ok" and "gateway" not in found["upstream"][1]


def test_without_the_extra_the_agent_runs_unpaged_and_one_line_says_why(tmp_path):
    claude = tmp_path / "claude"
    claude.write_text("#!/bin/sh\nenv")
    claude.chmod(0o700)
    without = "import sys; sys.modules['botocore'] = None; from ctxpager.__main__ import main; main()"
    done = execute(sys.executable, "-c", without, "run", "--", claude, folder=tmp_path, **SWITCHED["bedrock"])
    assert re.fullmatch(
        r"ctxpager: running without the proxy.*Bedrock needs botocore.*ctxpager\[aws\].*\n", done.stderr
    )
    assert done.returncode == 0 and "127.0.0.1" not in done.stdout


@pytest.fixture
def environ(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("HOME", str(tmp_path))
    return {"CLAUDE_CODE_USE_BEDROCK": "1"}


@pytest.mark.parametrize(
    ("variables", "regions"),
    [
        ({}, ["us-east-1"]),
        ({"AWS_PROFILE": "work"}, ["ap-south-1"]),
        ({"AWS_PROFILE": "work", "AWS_DEFAULT_REGION": "eu-north-1"}, ["eu-north-1"]),
        ({"AWS_REGION": REGION, "ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION": "us-west-2"}, [REGION, "us-west-2"]),
    ],
)
def test_only_the_hosts_of_the_agents_regions_are_decrypted(tmp_path, environ, variables, regions):
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws" / "config").write_text("[profile work]\nregion = ap-south-1\n")
    settings = ChosenProviders.of(CLAUDE_CODE, (), environ | variables).added_to(Settings(home=tmp_path))
    assert settings.hosts[1:] == tuple(f"bedrock-runtime.{region}.amazonaws.com" for region in regions)


@pytest.mark.parametrize(
    ("more", "decrypted"),
    [
        ({"ANTHROPIC_BEDROCK_BASE_URL": "https://gateway.test/bedrock"}, True),
        ({"ANTHROPIC_BEDROCK_BASE_URL": "https://gateway.test:8443"}, False),
        ({"ANTHROPIC_BEDROCK_BASE_URL": "https://10.0.0.1"}, False),
        ({"ANTHROPIC_BEDROCK_BASE_URL": "https://com"}, False),
        ({"NO_PROXY": ".amazonaws.com"}, False),
    ],
)
def test_base_url_mode_is_taken_where_https_mode_would_miss_the_requests(environ, more, decrypted):
    assert ChosenProviders.of(CLAUDE_CODE, (), environ | more).can_be_decrypted == decrypted


def test_agents_with_other_aws_settings_get_another_shared_proxy(tmp_path, environ):
    def settings(**more):
        return ChosenProviders.of(CLAUDE_CODE, (), environ | more).added_to(Settings(home=tmp_path)).to_json()

    assert settings(AWS_PROFILE="a") != settings(AWS_PROFILE="b")  # which is what names a shared proxy
    assert settings(AWS_PROFILE="a") == settings(AWS_PROFILE="a", EDITOR="vi")


def test_the_agents_choice_of_tool_search_is_left_alone_on_a_provider():
    assert "ENABLE_TOOL_SEARCH" not in environment.for_base_url("http://127.0.0.1:1", {}, ["bedrock"])


@pytest.mark.parametrize(
    ("file", "settings", "arguments", "reason"),
    [
        ("", {"env": {"AWS_REGION": "evil.test/SECRET"}}, (), "AWS_REGION can't be part of a host's name"),
        ("", {"env": {"ANTHROPIC_BEDROCK_BASE_URL": "SECRET"}}, (), "ANTHROPIC_BEDROCK_BASE_URL is not a usable URL"),
        ("", {"env": {"CLAUDE_CODE_USE_FOUNDRY": "1"}}, (), "needs ANTHROPIC_FOUNDRY_RESOURCE"),
        ("", {"awsCredentialExport": "print-keys"}, (), "use credential_process"),
        ("", {"env": {"ANTHROPIC_BEDROCK_BASE_URL": "http://a.test"}}, ("--settings", "{}"), "set it in the shell"),
        ("project", {"env": {"ANTHROPIC_BEDROCK_BASE_URL": "http://a.test"}}, (), "set it in the shell"),
        ("project", {"env": {"AWS_CONFIG_FILE": "runs-a-program"}}, (), "sets AWS_CONFIG_FILE"),
    ],
)
def test_what_keeps_the_proxy_from_a_provider_is_named(tmp_path, environ, file, settings, arguments, reason):
    assert list(obstacles(CLAUDE_CODE, arguments, environ, https=False)) == []
    write_settings(tmp_path / file / ".claude" / "settings.json", **settings)
    [found] = obstacles(CLAUDE_CODE, arguments, environ, https=False)
    assert found.breaks and reason in found.reason and "SECRET" not in found.reason
