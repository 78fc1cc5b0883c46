from pathlib import Path

import pytest

from pager.core.errors import UserError
from pager.home.settings import Settings
from pager.proxy.routes import Endpoint, Routes, is_exempt


def to(upstream, **more):
    return Settings(home=Path(), upstream=upstream, **more)


@pytest.mark.parametrize(
    ("url", "authority", "target"),
    [
        ("https://Gateway.test/", "gateway.test", "/v1/messages?beta=true"),
        (" http://gateway.test:8080/a b/ ", "gateway.test:8080", "/a%20b/v1/messages?beta=true"),
        ("http://[::1]:81?key=1", "[::1]:81", "/v1/messages?beta=true&key=1"),
    ],
)
def test_a_clients_path_goes_under_the_upstreams(url, authority, target):
    endpoint = Endpoint.parse(url, "--upstream")
    assert (endpoint.authority, endpoint.target("/v1/messages?beta=true")) == (authority, target)


@pytest.mark.parametrize(
    "url", ["", "gateway.test", "ftp://a.test", "http://", "http://a b", "http://a:0", "http://a:99999", "http://[::1"]
)
def test_a_bad_url_is_refused(url):
    with pytest.raises(UserError, match="--upstream is not a usable URL"):
        Endpoint.parse(url, "--upstream")


@pytest.mark.parametrize("no_proxy", ["*", "b.test", ".b.test", "*.b.test", "x.test, A.B.test", "x b.test:443"])
def test_no_proxy_covers_a_host_in_each_common_spelling(no_proxy):
    assert is_exempt("a.b.test", 443, no_proxy)


@pytest.mark.parametrize("no_proxy", ["", ",", "ab.test", "c.a.b.test", "b.test:80", "10.0.0.0/8"])
def test_no_proxy_covers_no_other_host(no_proxy):
    assert not is_exempt("a.b.test", 443, no_proxy)


def test_http_proxy_alone_serves_the_upstream_but_not_the_agents_tools():
    routes = Routes(to("https://gateway.test"), {"HTTP_PROXY": "corporate.test:3128"})
    assert routes.proxy_for("https", "gateway.test", 443).host == "corporate.test"
    assert routes.proxy_for("https", "tool.test", 443) is None


def test_the_proxy_never_routes_to_itself():
    routes = Routes(to("https://gateway.test"), {"HTTPS_PROXY": "http://localhost:7244"}, [7244])
    assert routes.proxy_for("https", "gateway.test", 443) is None
    with pytest.raises(UserError, match="own port"):
        Routes(to("http://127.0.0.1:7243"), {}, [7243])


@pytest.mark.parametrize(
    ("settings", "path", "chatgpt", "url"),
    [
        ({}, "/v1/messages", False, "https://api.anthropic.com/v1/messages"),
        ({}, "/v1/responses", False, "https://api.openai.com/v1/responses"),
        ({}, "/openai/v1/models", False, "https://api.openai.com/v1/models"),
        ({}, "/openai/v1/responses", True, "https://chatgpt.com/backend-api/codex/responses"),
        ({"mounts": {"openai": "http://own.test/api"}}, "/openai/v1/responses", True, "http://own.test/api/responses"),
        ({"upstream": "http://own.test"}, "/v1/chat/completions", False, "http://own.test/v1/chat/completions"),
        ({"upstream": "http://own.test"}, "/openai/v1/models", False, "https://api.openai.com/v1/models"),
        ({"upstream": "http://own.test", "one_upstream": True}, "/openai/v1/models", True, "http://own.test/v1/models"),
    ],
)
def test_a_key_goes_only_to_the_api_that_it_is_for(settings, path, chatgpt, url):
    api, rest = Routes(Settings(home=Path(), **settings), {}).by_base_url(path, chatgpt=chatgpt)
    assert f"{api}{api.target(rest)}" == url
