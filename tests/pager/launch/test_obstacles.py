import json

import pytest

from pager.launch.agents import CLAUDE_CODE
from pager.launch.obstacles import obstacles

ELSEWHERE = json.dumps({"env": {"ANTHROPIC_BASE_URL": "https://me:SECRET@gateway.test"}})


@pytest.fixture
def found(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("user", ".claude"):
        (tmp_path / folder).mkdir()
    return lambda *arguments, https=True, **variables: list(
        obstacles(CLAUDE_CODE, arguments, {"CLAUDE_CONFIG_DIR": "user"} | variables, https=https)
    )


def test_a_provider_that_we_cannot_follow_is_named(found):
    assert "Google Cloud" in found(CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD="1")[0].reason
    assert found(CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD="0") == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("file", ["user/settings.json", ".claude/settings.json", ".claude/settings.local.json"])
def test_a_base_url_in_settings_is_named_by_its_file(found, tmp_path, file, encoding):
    (tmp_path / file).write_text(ELSEWHERE, encoding)
    assert found() == [(f"{file} sets ANTHROPIC_BASE_URL (set it in the shell instead)", False)]


@pytest.mark.parametrize("arguments", [("--settings", ELSEWHERE), (f"--settings={ELSEWHERE}",), ("--settings", "a")])
def test_settings_on_the_command_line_count(found, tmp_path, arguments):
    (tmp_path / "a").write_text(ELSEWHERE)
    assert found("-p", *arguments)[0].reason.startswith("--settings sets ANTHROPIC_BASE_URL")


@pytest.mark.parametrize("text", ["", "{", "[]", '{"env": null}', '{"env": {"HTTPS_PROXY": null}}', "\0"])
def test_settings_that_set_nothing_are_no_obstacle(found, tmp_path, text):
    (tmp_path / "user/settings.json").write_text(text)
    assert found("--settings", text) == []


@pytest.mark.parametrize("no_proxy", ["*", "localhost,.anthropic.com"])
def test_no_proxy_matters_in_https_mode_only(found, no_proxy):
    assert "--base-url" in found(NO_PROXY=no_proxy)[0].reason
    assert found(NO_PROXY=no_proxy, https=False) == []


def test_what_would_fail_behind_the_proxy_is_told_apart(found):
    assert found("-p", "--bg")[0].breaks
    assert found("agents")[0].breaks
    assert found("-p", "agents") == []
    assert found(CLAUDE_CODE_CLIENT_CERT="me.pem")[0].breaks
    assert found("--settings", '{"env": {"NODE_EXTRA_CA_CERTS": "ca.pem"}}')[0].breaks
