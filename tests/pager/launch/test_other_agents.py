"""The real Codex and opencode, and the examples, under `ctxpager run`. No upstream is named: each finds its own API."""

import base64
import json
import os
import re
import sys
import time
from pathlib import Path

import pytest

from pager.doctor.standin import StandIn
from pager.home.running import running
from tests.support.network import CorporateProxy, PrivateCA
from tests.support.programs import CTXPAGER, execute, log_of, missing
from tests.support.scripted import Reader
from tests.support.shared import end_pairs
from tests.support.stores import eventually

ROOT = Path(__file__).parents[3]
CLIENTS = ROOT / "tests" / "clients" / "node_modules" / ".bin"
HOSTS = ("api.openai.com", "chatgpt.com", "api.anthropic.com")
ACCOUNT = {"id": "acct", "workspace_backend_origin": "https://chatgpt.com", "account_routing_override": "NO_CONSTRAINT"}
OFFLINE = {f"OPENCODE_DISABLE_{what}": 1 for what in ("MODELS_FETCH", "AUTOUPDATE", "LSP_DOWNLOAD")}
CLOSING = r"ctxpager: context \w+ \d+%, .* 1 fault in \d+ requests\. Figures without paging are estimates\.\n"


class User:
    """On a network where the APIs' names lead to the stand-in, and no other name leads anywhere."""

    def __init__(self, folder, api, **variables):
        self.folder, self.api, self.variables = folder, api, variables

    def keep(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(content)

    def run(self, program, *arguments, options=(), **variables):
        if not program.exists():
            missing(f"{program.name}, which scripts/test installs where there is npm")
        # The policy would not find so short a conversation worth a collection.
        self.keep("pager/config.toml", "[parameters]\npatience = 0\nneed = 0\n")
        command = (*CTXPAGER, "run", "--home", self.folder / "pager", *options, "--", program, *arguments)
        done = execute(*command, folder=self.folder, PATH=os.environ["PATH"], **self.variables | variables)
        assert done.returncode == 0, done.stderr
        assert [call.rejection for call in self.api.calls if call.rejection] == []
        return done

    def went_to(self):
        return {call.headers["host"] + call.path.partition("?")[0] for call in self.api.calls}


@pytest.fixture
def user(tmp_path):
    authority = PrivateCA(tmp_path)
    with (
        StandIn(tls=authority.server(*HOSTS, "127.0.0.1")) as api,
        CorporateProxy(dict.fromkeys(HOSTS, api.port)) as way,
    ):
        api.pages["/accounts/check"] = {"accounts": [ACCOUNT]}
        yield User(tmp_path, api, HTTPS_PROXY=f"http://{way.address}", SSL_CERT_FILE=authority.path)


def login():
    claims = {
        "exp": 4_000_000_000,
        "https://api.openai.com/auth": {"chatgpt_plan_type": "plus", "chatgpt_account_id": "acct"},
    }
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.unsigned"


def codex_recalls(user, *flags, **more):
    reader = user.api.model = Reader(user.folder, lambda path: ("exec_command", {"cmd": f"cat {path.name}"}))
    flags = ("exec", "--skip-git-repo-check", *flags)
    first = user.run(CLIENTS / "codex", *flags, "Read.", **more)
    second = user.run(CLIENTS / "codex", *flags, "resume", "--last", "Recall.", **more)
    assert (first.stdout, second.stdout) == ("Read.\n", "Recalled.\n")
    reader.check()
    assert re.search(CLOSING, second.stderr)
    assert "Reconnecting" not in first.stderr + second.stderr  # its WebSocket was given up at once
    return reader.requests[-1]


def test_codex_is_paged_with_an_api_key_and_keeps_its_namespaced_tools(user):
    request = codex_recalls(user, CODEX_API_KEY="fake")
    assert user.went_to() == {"api.openai.com/v1/responses"}
    ours, *theirs = request["input"][0]["tools"]
    assert "tools" not in request and ours["name"] == "mcp__ctxpager__recall"
    assert {tool["type"] for tool in theirs} == {"namespace"}

    replayed = execute(*CTXPAGER, "replay", "--json", folder=user.folder)
    assert replayed.returncode == 0, replayed.stderr
    assert f'"calls": {len(user.api.calls)}' in json.dumps(json.loads(replayed.stdout))


def test_codex_is_paged_with_a_chatgpt_login(user, mode):
    tokens = {"id_token": login(), "access_token": login(), "refresh_token": "fake", "account_id": "acct"}
    refreshed = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    user.keep(".codex/auth.json", json.dumps({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": refreshed}))
    codex_recalls(user, "--model", "gpt-5.5", options=["--base-url"] * (mode == "base-url"))
    assert user.went_to() == {"chatgpt.com/backend-api/codex/responses"}
    assert {call.headers["authorization"] for call in user.api.calls} == {f"Bearer {login()}"}


@pytest.mark.parametrize("provider", ["openai", "own"])
def test_plain_codex_is_paged_after_install(user, provider):
    def in_terminal(*arguments):
        keys = {"CODEX_API_KEY": "fake", "OWN_KEY": "fake"}
        shell = ("bash", "-c", '. ~/.bashrc && "$@"', "bash")
        return execute(*shell, *arguments, folder=user.folder, PATH=path, SHELL="/bin/bash", **user.variables | keys)

    if not (CLIENTS / "codex").exists():
        missing("Codex, which scripts/test installs where there is npm")
    path, home = f"{CLIENTS}:{os.environ['PATH']}", user.folder / "pager"
    own = f'model_providers.own={{name="own",base_url="{user.api.url}/gateway",env_key="OWN_KEY"}}'
    user.keep(".codex/config.toml", f'model_provider = "{provider}"\n{own}\n')
    user.keep(".bashrc", "")
    assert "`codex` in a terminal" in in_terminal(*CTXPAGER, "install", "--yes", "--home", home).stdout
    try:
        assert "logged in" in in_terminal("codex", "login", "status").stderr.lower() and not running(home)
        done = in_terminal("codex", "exec", "--skip-git-repo-check", "--model", "gpt-5.5", "Mend the parser.")
        assert done.stdout == "OK.\n", done.stderr
        eventually(lambda: any(entry.get("conversation") for entry in log_of(home)))
    finally:
        end_pairs(home)
    assert user.went_to() == {
        f"127.0.0.1:{user.api.port}/gateway/responses" if provider == "own" else "api.openai.com/v1/responses"
    }
    in_terminal(*CTXPAGER, "uninstall", "--yes")
    assert in_terminal("sh", "-c", "command -v codex").stdout == f"{CLIENTS / 'codex'}\n"


def test_codex_is_paged_on_the_way_to_a_provider_of_its_own(user):
    provider = f'model_providers.own={{name="own",base_url="{user.api.url}/gateway",env_key="OWN_KEY"}}'
    user.keep(".codex/config.toml", 'model_provider = "own"\n')
    codex_recalls(user, "-c", provider, "--model", "gpt-5.5", OWN_KEY="fake")
    assert user.went_to() == {f"127.0.0.1:{user.api.port}/gateway/responses"}


@pytest.mark.parametrize("provider", ["openai", "chatgpt", "anthropic", "local"])
def test_opencode_is_paged_in_each_dialect(user, provider):
    model, endpoint, variables = {
        "openai": ("openai/gpt-5.5", "api.openai.com/v1/responses", {"OPENAI_API_KEY": "fake"}),
        "chatgpt": ("openai/gpt-5.5", "chatgpt.com/backend-api/codex/responses", {}),
        "anthropic": ("anthropic/claude-sonnet-4-5", "api.anthropic.com/v1/messages", {"ANTHROPIC_API_KEY": "fake"}),
        "local": ("local/qwen3", f"127.0.0.1:{user.api.port}/v1/chat/completions", {}),
    }[provider]
    if provider == "chatgpt":
        oauth = {"type": "oauth", "access": login(), "refresh": "fake", "expires": 4 * 10**12, "accountId": "acct"}
        user.keep(".local/share/opencode/auth.json", json.dumps({"openai": oauth}))
    local = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{user.api.url}/v1"}, "models": {"qwen3": {}}}
    user.keep("opencode.jsonc", f'// Mine\n{{"provider": {{"local": {json.dumps(local)},}}}}')
    reader = user.api.model = Reader(user.folder, lambda path: ("read", {"filePath": str(path)}))

    user.run(CLIENTS / "opencode", "run", "--model", model, "Read.", **OFFLINE | variables)
    done = user.run(CLIENTS / "opencode", "run", "--model", model, "--continue", "Recall.", **OFFLINE | variables)
    assert done.stdout == "Recalled.\n"
    reader.check()
    assert re.search(CLOSING, done.stderr)
    assert user.went_to() == {endpoint}


@pytest.mark.parametrize(("sdk", "endpoint"), [("anthropic", "/v1/messages"), ("openai", "/v1/responses")])
def test_the_example_for_each_sdk_is_paged(user, sdk, endpoint):
    reader = user.api.model = Reader(user.folder, lambda path: ("read_file", {"path": path.name}))
    example, key = ROOT / "examples" / f"{sdk}_agent.py", {f"{sdk.upper()}_API_KEY": "fake"}
    done = user.run(Path(sys.executable), example, "Read.", "Recall.", **key)
    assert done.stdout == "Read.\nRecalled.\n"
    reader.check()
    assert re.fullmatch(CLOSING, done.stderr)
    assert user.went_to() == {f"api.{sdk}.com{endpoint}"}
