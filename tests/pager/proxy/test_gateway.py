"""A gateway with users, through real sockets: tokens, TLS, readiness, floods and draining."""

import asyncio
import base64
import json
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection, HTTPSConnection
from types import SimpleNamespace

import anthropic
import pytest
import trustme
from mitmproxy.test.tflow import tflow

from pager.doctor.standin import StandIn
from pager.home.settings import Settings
from pager.proxy.gate import Gate
from pager.proxy.shares import WAITING
from pager.service.team import Team
from pager.store.opening import open_storage
from pager.store.users import add_user, remove_user
from tests.support.network import BODY, HEADERS, REQUEST, ManualUpstream, PrivateCA, ask, send
from tests.support.postgres import PASSWORD, query
from tests.support.programs import CTXPAGER, PATIENCE, Serving, execute, log_of
from tests.support.stores import eventually

SHARED = "shared-0123456789abcdef"


@pytest.fixture(scope="module")
def api():
    with StandIn() as standin:
        yield standin


@pytest.fixture(scope="module")
def gateway(api, postgres, tmp_path_factory):
    """It starts with no user. `add` makes one and returns the token."""
    folder = tmp_path_factory.mktemp("gateway")
    url = postgres.store_for(folder)
    options = ["--json-logs", "--capture", folder / "captures"]
    with (
        Serving(folder, api.url, *options, CTXPAGER_STORE=url) as gateway,
        closing(open_storage(folder, url)) as storage,
    ):
        gateway.storage, gateway.store_url, gateway.tokens = storage, url, []
        gateway.add = lambda name: gateway.tokens.append(add_user(storage, name)) or gateway.tokens[-1]
        yield gateway
    written = gateway.output + "".join(path.read_text("latin-1") for path in folder.rglob("*") if path.is_file())
    assert not any(secret in written for secret in (PASSWORD, *gateway.tokens))
    assert [entry for entry in log_of(gateway.home) if entry["level"] == "error"] == []


def status_of(connection, path):
    connection.request("GET", path)
    return connection.getresponse().status


def test_a_token_works_at_once_in_the_path_a_header_or_a_login_and_goes_no_further(gateway, api):
    token = gateway.add("ann")
    tunnel = gateway.connect("https")
    tunnel.set_tunnel(
        "api.anthropic.com",
        443,
        {"proxy-authorization": f"Basic {base64.b64encode(f'ctxpager:{token}'.encode()).decode()}"},
    )
    assert ask(gateway.connect(), path=f"/{token}/v1/messages")[0] == 200
    assert ask(gateway.connect(), headers={"x-ctxpager-token": token})[0] == 200
    assert ask(tunnel)[0] == 200
    assert [each.path for each in api.received[-3:]] == ["/v1/messages"] * 3
    assert token not in repr(api.received)
    # The response has ended, so any replica could read what it taught.
    assert query(
        gateway.store_url, "SELECT count(*) FROM ctxpager_rows WHERE (user_name, table_name) = ('ann', 'events')"
    ) == [(3,)]
    remove_user(gateway.storage, "ann")
    eventually(lambda: ask(tunnel)[0] == 401)


def test_a_token_that_a_tool_has_printed_is_not_captured(gateway):
    token = gateway.add("eve")
    printed = [{"role": "user", "content": f"ANTHROPIC_BASE_URL=https://gateway/{token}"}]
    assert ask(gateway.connect(), json.dumps(REQUEST | {"messages": printed}), f"/{token}/v1/messages")[0] == 200
    folder = gateway.home.parent / "captures" / "user-eve"
    eventually(lambda: any("https://gateway" in path.read_text() for path in folder.glob("*")))
    assert not any(token in path.read_text() for path in folder.glob("*"))


def test_a_wrong_missing_or_removed_token_gets_a_401_and_nothing_is_relayed(gateway, api):
    token = gateway.add("bob")
    remove_user(gateway.storage, "bob")
    eventually(lambda: status_of(gateway.connect(), f"/{token}/metrics") == 401)
    before = len(api.received)
    for prefix in ("", f"/{token}", "/ctxp_wrong", f"/{SHARED}"):
        client = anthropic.Anthropic(base_url=f"http://127.0.0.1:{gateway.port}{prefix}", api_key="not-a-key")
        with pytest.raises(anthropic.AuthenticationError) as refusal:
            client.messages.create(**REQUEST)
        assert refusal.value.body["error"]["type"] == "authentication_error"
    with pytest.raises(OSError, match="407"):
        ask(gateway.connect("https"))
    assert len(api.received) == before


@pytest.mark.parametrize(
    "login",
    [
        {"anthropic-beta": "oauth-2025-04-20"},
        {"authorization": "Bearer sk-ant-oat01-fake"},
        {"chatgpt-account-id": "1"},
    ],
)
def test_a_subscription_login_is_refused(gateway, api, login):
    token, before = gateway.add(f"with {next(iter(login))}"), len(api.received)
    status, body = ask(gateway.connect(), path=f"/{token}/v1/messages", headers=login)
    assert status == 403 and b"subscription" in body and len(api.received) == before


def test_a_flood_is_turned_away_and_the_others_are_served(gateway):
    flooder, other = gateway.add("flooder"), gateway.add("other")
    head = f"POST /{flooder}/v1/messages HTTP/1.1\r\nhost: localhost\r\ncontent-length: 1000\r\n\r\n{{".encode()
    unfinished = [socket.create_connection(("127.0.0.1", gateway.port)) for _ in range(WAITING)]
    assert ask(gateway.connect(), path=f"/{flooder}/v1/messages")[0] == 200
    for connection in unfinished:
        connection.sendall(head)
    eventually(lambda: ask(gateway.connect(), path=f"/{flooder}/v1/messages")[0] == 429)
    assert ask(gateway.connect(), path=f"/{other}/v1/messages")[0] == 200
    for connection in unfinished:
        connection.close()
    eventually(lambda: ask(gateway.connect(), path=f"/{flooder}/v1/messages")[0] == 200)
    with ThreadPoolExecutor(WAITING) as threads:  # none of those places is still taken
        statuses = threads.map(lambda _: ask(gateway.connect(), path=f"/{flooder}/v1/messages")[0], range(WAITING))
    assert set(statuses) == {200}
    refusals = [entry for entry in log_of(gateway.home) if entry.get("status") == 429]
    assert {(entry["user"], entry["untouched"]) for entry in refusals} == {("flooder", "turned away")}


def test_a_flood_of_wrong_tokens_takes_one_thread_and_shares_its_readings(tmp_path):
    async def flood():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2))
        refused = asyncio.gather(*map(gate.http_connect, flows))
        await asyncio.sleep(0)
        await asyncio.wait_for(asyncio.to_thread(answering.set), PATIENCE)  # as the lookup of an address would
        await refused

    answering, readings = threading.Event(), []
    slow_store = SimpleNamespace(look_up=lambda _: readings.append(answering.wait(2 * PATIENCE)) or [])
    gate, flows = Gate(Settings(home=tmp_path, token=SHARED), Team(slow_store)), [tflow() for _ in range(20)]
    for flow in flows:
        flow.request.headers["proxy-authorization"] = f"Basic {base64.b64encode(b'ctxpager:ctxp_wrong').decode()}"
    asyncio.run(flood())
    assert {flow.response.status_code for flow in flows} == {407} and readings in ([True], [True, True])


def test_without_its_database_it_is_alive_but_not_ready_and_asks_for_a_retry(gateway, api, postgres):
    token = gateway.add("patient")
    later = [{"role": "assistant", "content": "Hello."}, {"role": "user", "content": "Go on."}]
    body = json.dumps(REQUEST | {"messages": REQUEST["messages"] + later})
    assert status_of(gateway.connect(), f"/{token}/metrics") == status_of(gateway.connect(), "/readyz") == 200
    before = len(api.received)
    with postgres.down():
        eventually(lambda: status_of(gateway.connect(), "/readyz") == 503)
        assert status_of(gateway.connect(), "/healthz") == 200
        response = send(gateway.connect(), body, f"/{token}/v1/messages").getresponse()
        assert (response.status, response.headers["x-should-retry"], len(api.received)) == (503, "true", before)
    eventually(lambda: status_of(gateway.connect(), "/readyz") == 200)
    assert ask(gateway.connect(), body, f"/{token}/v1/messages")[0] == 200


def test_under_tls_on_lmdb_a_stream_outlasts_a_sigterm_and_the_shared_token_works_beside_users(tmp_path):
    authority, upstream = PrivateCA(tmp_path), ManualUpstream()
    authority.issue("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "tls.pem")
    token = execute(*CTXPAGER, "users", "add", "ann", "--home", "home", folder=tmp_path).stdout.strip()
    with (
        upstream.listener,
        Serving(tmp_path, upstream.url, "--tls-cert", tmp_path / "tls.pem", CTXPAGER_TOKEN=SHARED) as proxy,
    ):

        def connect():
            return HTTPSConnection("127.0.0.1", proxy.port, timeout=PATIENCE, context=authority.client())

        assert proxy.url.startswith("https://") and status_of(connect(), f"/{SHARED}/metrics") == 200
        with pytest.raises(OSError):
            ask(HTTPConnection("127.0.0.1", proxy.port), path=f"/{token}/v1/messages")
        client = send(connect(), BODY, f"/{token}/v1/messages", HEADERS)
        with upstream.accept() as api:
            api.sendall(b"HTTP/1.1 200 OK\r\n\r\nbefore")  # it ends when the connection does
            response = client.getresponse()
            assert response.read(6) == b"before"
            proxy.process.send_signal(signal.SIGTERM)
            eventually(lambda: status_of(connect(), "/readyz") == 503)
            assert ask(connect(), path=f"/{token}/v1/messages")[0] == 503 and not upstream.is_called_again()
            api.sendall(b" and after")
        assert response.read() == b" and after" and proxy.process.wait(PATIENCE) == 0
    assert [entry for entry in log_of(proxy.home) if entry["level"] == "error"] == []


def test_a_certificate_that_cannot_be_used_is_explained(tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "no key.pem")
    result = execute(*CTXPAGER, "serve", "--port", 0, "--tls-cert", "no key.pem", folder=tmp_path)
    assert result.returncode == 1 and "not a certificate and its key" in result.stderr
