"""Who may use the proxy."""

import base64
import os
import sys
from contextlib import contextmanager
from http.client import HTTPConnection

import pytest

from pager.doctor.standin import StandIn
from tests.support.network import BODY, EDITED, REQUEST, CorporateProxy, PrivateCA, ask
from tests.support.programs import Serving, execute, log_of

TOKEN = "SECRET-0123456789"
NOBODY = 65534

as_root = pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="only root can be another user")


@pytest.fixture(scope="module")
def api():
    with StandIn() as api:
        yield api


@pytest.fixture
def upstream(api):
    api.received.clear()
    return api


@pytest.fixture(scope="module")
def proxy(api, tmp_path_factory):
    with Serving(tmp_path_factory.mktemp("gate"), api.url) as proxy:
        yield proxy
    assert [entry for entry in log_of(proxy.home) if entry["level"] == "error"] == []


@pytest.fixture(scope="module")
def shared(api, tmp_path_factory):
    with Serving(tmp_path_factory.mktemp("shared"), api.url, "--host", "localhost", CTXPAGER_TOKEN=TOKEN) as proxy:
        yield proxy
    written = [path.read_bytes() for path in proxy.home.rglob("*") if path.is_file()]
    assert not any(b"SECRET" in content for content in (*written, proxy.output.encode()))


@contextmanager
def another_user():
    os.seteuid(NOBODY)
    try:
        yield
    finally:
        os.seteuid(0)


def get(connection, path, method="GET", **headers):
    connection.request(method, path, headers=headers)
    response = connection.getresponse()
    return response.status, response.read()


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "rebound.test"},
        {"host": "127.0.0.1.rebound.test"},
        {"origin": "https://page.test"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
    ],
    ids=str,
)
def test_a_web_page_is_refused(upstream, proxy, headers):
    assert ask(proxy.connect(), BODY * 5000, headers=headers)[0] == 403
    assert get(proxy.connect(), "/healthz", **headers)[0] == 403
    assert upstream.received == []


def test_the_https_port_serves_only_requests_meant_for_a_proxy(upstream, proxy):
    connection = HTTPConnection("127.0.0.1", proxy.https_port)
    assert ask(connection, headers={"host": f"127.0.0.1:{upstream.port}"})[0] == 400
    assert upstream.received == []


def test_our_own_routes_are_on_the_base_url_port_only(upstream, proxy):
    connection = proxy.connect()
    assert get(connection, "/healthz", "HEAD") == (200, b"")
    assert get(connection, "/healthz?x") == (200, b'{"status":"ok"}')
    assert upstream.received == []
    assert get(proxy.connect("https"), "/healthz")[0] == 404


@as_root
def test_another_user_reaches_neither_the_engine_nor_this_machine(upstream, proxy):
    plain, through = proxy.connect(), HTTPConnection("127.0.0.1", proxy.https_port)
    tunnels = [proxy.connect("https")]
    for host in ("127.0.0.1", "localhost"):
        tunnels.append(HTTPConnection("127.0.0.1", proxy.https_port))
        tunnels[-1].set_tunnel(host, proxy.port)
    with another_user():
        status, body = ask(plain)
        assert (status, b"another user's" in body) == (403, True)
        assert ask(through, path=f"{proxy.url}/v1/messages")[0] == 403
        for tunnel in tunnels:
            with pytest.raises(OSError, match="403"):
                tunnel.connect()
    assert upstream.received == []


@as_root
def test_a_tool_that_changes_user_keeps_its_tunnel(upstream, tmp_path):
    ca = PrivateCA(tmp_path)
    with (
        StandIn(tls=ca.server("mirror.test")) as mirror,
        CorporateProxy({"mirror.test": mirror.port}) as corporate,
        Serving(tmp_path, upstream.url, HTTPS_PROXY=corporate.address) as proxy,
    ):
        tunnel = proxy.tunnel("mirror.test", 443, ca.client())
        with another_user():
            tunnel.connect()
        assert get(tunnel, "/api/hello")[0] == 200


@pytest.mark.parametrize("variable", ["ANTHROPIC_BASE_URL", "HTTPS_PROXY"])
def test_what_serve_prints_lets_in_a_shell_that_has_the_token(upstream, shared, tmp_path, variable):
    script = """import os, urllib.request
url = os.environ.get("ANTHROPIC_BASE_URL", "https://api.anthropic.com")
print(urllib.request.urlopen(url + "/api/hello").status)"""
    by_base_url, _, by_https = shared.output.partition("# Or instead")
    exports = by_base_url if variable in by_base_url else f"#{by_https}"
    shell = f'set -e\n{exports}\ntest "${variable}"; exec "$@"'
    done = execute("sh", "-c", shell, "sh", sys.executable, "-c", script, folder=tmp_path, CTXPAGER_TOKEN=TOKEN)
    assert done.stdout == "200\n", done.stderr
    [request] = upstream.received
    assert (request.path, "proxy-authorization" in request.headers) == ("/api/hello", False)


def test_with_the_token_a_request_is_paged_under_any_name(upstream, shared):
    assert ask(shared.connect(), EDITED, f"/{TOKEN}/v1/messages?beta=true", {"host": "machine.test"})[0] == 200
    [call] = upstream.calls
    assert (call.path, call.json) == ("/v1/messages?beta=true", REQUEST)


@pytest.mark.parametrize("token", ["", TOKEN[:-1], TOKEN + "0"])
def test_without_the_token_nothing_is_served(upstream, shared, token):
    prefix = f"/{token}".rstrip("/")
    assert ask(shared.connect(), path=f"{prefix}/v1/messages")[0] == 401
    assert get(shared.connect(), f"{prefix}/healthz")[0] == 401
    login = {"proxy-authorization": "Basic " + base64.b64encode(f"ctxpager:{token}".encode()).decode()} if token else {}
    assert ask(HTTPConnection("127.0.0.1", shared.https_port), path=upstream.url, headers=login)[0] == 407
    for address in (("api.anthropic.com", 443), ("127.0.0.1", upstream.port)):
        tunnel = HTTPConnection("127.0.0.1", shared.https_port)
        tunnel.set_tunnel(*address, login)
        with pytest.raises(OSError, match="407"):
            tunnel.connect()
    assert upstream.received == []
