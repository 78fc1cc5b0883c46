"""Certificates, corporate proxies and credentials."""

import base64
import json
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path

import pytest
import trustme
from cryptography import x509

from pager.core.errors import UserError
from pager.doctor.standin import Scripted, StandIn
from pager.proxy.authority import KEY_FILE, ensure_authority
from pager.proxy.trust import trusting
from tests.support import clouds
from tests.support.network import BODY, REQUEST, CorporateProxy, PrivateCA, ask
from tests.support.programs import Serving, log_of


@pytest.fixture
def ca(tmp_path):
    return PrivateCA(tmp_path)


def basic(login):
    return "Basic " + base64.b64encode(login.encode()).decode()


def handshake(server_context, client_context, name):
    near, far = socket.socketpair()
    with near, far, ThreadPoolExecutor(1) as pool:
        pool.submit(server_context.wrap_socket, far, server_side=True)
        client_context.wrap_socket(near, server_hostname=name).close()


def test_the_ca_can_vouch_for_the_apis_host_only(tmp_path):
    certificate = ensure_authority(tmp_path)
    signer = trustme.CA.from_pem(certificate.read_bytes(), certificate.with_name(KEY_FILE).read_bytes())

    def visit(name):
        server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        signer.issue_cert(name).configure_cert(server)
        handshake(server, ssl.create_default_context(cafile=certificate), name)

    visit("api.anthropic.com")
    for name in ("bank.test", "anthropic.com", "127.0.0.1"):
        with pytest.raises(ssl.SSLCertVerificationError, match="subtree"):
            visit(name)


def test_proxies_that_start_at_once_share_one_ca(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: ensure_authority(tmp_path).read_bytes(), range(8)))) == 1


def test_a_damaged_ca_is_named_with_the_remedy(tmp_path):
    ensure_authority(tmp_path).with_name(KEY_FILE).write_text("")
    with pytest.raises(UserError, match=r"Delete .*ca to get a new one"):
        ensure_authority(tmp_path)


@pytest.mark.parametrize("name", ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_the_agents_tools_trust_our_ca_and_still_the_users(tmp_path, ca, name):
    ours = ensure_authority(tmp_path)
    bundle = Path(trusting(ours, tmp_path, {name: str(ca.path)})[name])
    trusted = x509.load_pem_x509_certificates(bundle.read_bytes())
    assert trusted == [x509.load_pem_x509_certificate(path.read_bytes()) for path in (ca.path, ours)]


@pytest.mark.parametrize("flaw", ["an unknown issuer", "another name"])
def test_an_upstream_with_a_bad_certificate_is_sent_nothing(tmp_path, ca, flaw):
    name, trusted = ("127.0.0.1", "") if flaw == "an unknown issuer" else ("other.test", ca.path)
    with StandIn(tls=ca.server(name)) as upstream, Serving(tmp_path, upstream.url, SSL_CERT_FILE=trusted) as proxy:
        for mode in ("base-url", "https"):
            status, body = ask(proxy.connect(mode))
            assert status == 502
            assert "Certificate verify failed" in json.loads(body)["error"]["message"]
    assert upstream.received == []


def test_other_hosts_are_tunnelled_untouched(tmp_path, ca, standin):
    with StandIn(tls=ca.server("127.0.0.1")) as other, Serving(tmp_path, standin.url) as proxy:
        assert ask(proxy.tunnel("127.0.0.1", other.port, ca.client()))[0] == 200
    assert ([call.raw for call in other.calls], standin.received, log_of(proxy.home)) == ([BODY], [], [])


def test_a_corporate_proxy_and_its_ca_are_honoured(tmp_path, ca):
    with (
        StandIn(tls=ca.server("gateway.test", "tool.test", "127.0.0.1")) as server,
        CorporateProxy({"gateway.test": server.port, "tool.test": server.port}) as corporate,
        Serving(
            tmp_path,
            "https://gateway.test",
            HTTPS_PROXY=f"http://me:p%40ss@{corporate.address}",
            NO_PROXY="other.test, 127.0.0.0/8",
            NODE_EXTRA_CA_CERTS=ca.path,
        ) as proxy,
    ):
        assert ask(proxy.connect("base-url"))[0] == 200
        assert ask(proxy.connect("https"))[0] == 200
        assert ask(proxy.tunnel("tool.test", 443, ca.client()))[0] == 200
        assert ask(proxy.tunnel("127.0.0.1", server.port, ca.client()))[0] == 200
        with pytest.raises(OSError):
            ask(proxy.tunnel("blocked.test", 443, ca.client()))
    hosts = ("gateway", "gateway", "tool", "blocked")
    assert corporate.asked == [(f"{host}.test:443", basic("me:p@ss")) for host in hosts]
    assert not any("proxy-authorization" in call.headers for call in server.calls)


def test_no_credential_reaches_a_file_a_log_or_an_error(tmp_path):
    names = ("x-api-key", "api-key", "authorization", "x-amz-security-token", "cookie", "proxy-authorization")
    headers = {name: f"sk-SECRET-{name}" for name in names}
    echo = json.dumps({"type": "error", "error": {"type": "invalid_request_error", "message": "bad key sk-SECRET"}})
    said = b""

    def hang_up(_):
        raise ConnectionResetError

    def provoke(body=BODY, path="/v1/messages?key=sk-SECRET", **more):
        nonlocal said
        for mode in ("base-url", "https"):
            with suppress(OSError, HTTPException):
                status, answer = ask(proxy.connect(mode), body, path, headers | more)
                said += answer * (status >= 500)

    with StandIn() as upstream, CorporateProxy({"gateway.test": upstream.port}) as corporate:
        url = "http://me:sk-SECRET@gateway.test/sk-SECRET?key=sk-SECRET"
        variables = clouds.OFFLINE | clouds.AWS_LOGIN | {"HTTP_PROXY": f"http://me:sk-SECRET@{corporate.address}"}
        with Serving(tmp_path, url, **variables) as proxy:
            provoke(json.dumps(REQUEST | {"messages": [{"role": "user", "content": "Private words."}]}))
            assert upstream.calls[0].headers["x-api-key"] == "sk-SECRET-x-api-key"
            provoke(b"not JSON")
            provoke(path="/sk-SECRET/v1/messages")
            provoke(path="/v1/files/sk-SECRET")
            provoke(path="/v1/projects/sk-SECRET/locations/eu/publishers/anthropic/models/m:rawPredict?key=sk-SECRET")
            for key in (clouds.KEY_ID, "AKIASECRETOFANOTHER1"):
                signed = clouds.signed("POST", "/model/m/invoke", {}, BODY, key=(key, clouds.SECRET, clouds.SESSION))
                provoke(path="/model/m/invoke", **signed)
            assert clouds.SESSION in [each.headers.get("x-amz-security-token") for each in upstream.received]
            provoke(**{"content-length": "sk-SECRET"})
            for model in (lambda _: Scripted(400, {}, [echo.encode()]), lambda _: Scripted(401), hang_up):
                upstream.model = model
                provoke()
            corporate.hosts.clear()
            provoke()

    written = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for place, content in (written | {"output": proxy.output.encode(), "errors": said}).items():
        assert b"SECRET" not in content, place
        assert basic("me:sk-SECRET").encode() not in content, place
    assert b"can't reach" in said
    assert {entry["status"] for entry in log_of(proxy.home)} >= {0, 200, 400, 401, 403, 404}
    assert "Private words" not in str(log_of(proxy.home))
    assert [path for path in (proxy.home, *proxy.home.rglob("*")) if path.stat().st_mode & 0o077] == []
