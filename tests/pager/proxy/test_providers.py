"""`serve` in front of the providers' stand-ins: the SDK's own clients, who is signed for, and what goes wrong."""

import json
import os
import uuid
from datetime import UTC, datetime, timedelta
from http.client import IncompleteRead
from pathlib import Path

import anthropic
import pytest
from click.testing import CliRunner

from pager.cli.main import main
from pager.core.traits import OPT_IN_HEADER
from pager.dialects.providers.signatures import Signature
from pager.doctor import canary
from pager.doctor.standin import Rejected, Scripted, events
from pager.doctor.standin.frames import FRAMES, framed
from pager.home.settings import ProviderAddress, Settings
from pager.proxy import peers, signer
from pager.proxy.keyring import CannotSign, Keyring
from pager.proxy.provider_routes import NoRegion, ProviderRoutes
from tests.support import clouds
from tests.support.clouds import AWS_LOGIN, BEARER, HOSTS, KEY_ID, MODELS, OFFLINE, PREFIXES, SECRET, SESSION, Cloud
from tests.support.network import EDITED, HEADERS, CorporateProxy, PrivateCA, send
from tests.support.programs import Serving, log_of
from tests.support.stores import eventually

INVOKE = f"/model/{MODELS['bedrock']}/invoke"
BODY = json.dumps(
    {key: value for key, value in json.loads(EDITED).items() if key != "model"} | {"anthropic_version": "bedrock-1"}
).encode()
EAGER = ("--policy", "lru", "--set", "room=1500", "--set", "refill=0.0")


@pytest.fixture(scope="module")
def serving(tmp_path_factory):
    folder = tmp_path_factory.mktemp("providers")
    options = (*EAGER, "--capture", folder / "captures")
    with Cloud("bedrock") as cloud, Serving(folder, cloud.url, *options, **OFFLINE | AWS_LOGIN) as proxy:
        yield proxy, cloud


@pytest.fixture
def proxy(serving):
    return serving[0]


@pytest.fixture
def cloud(serving):
    serving[1].become("bedrock")
    serving[1].model = canary.scripted_model
    return serving[1]


def call_signed(connection, host, path=INVOKE, body=BODY, session=None, **signing):
    headers = HEADERS | {"host": host, "x-claude-code-session-id": session or str(uuid.uuid4())}
    return send(connection, body, path, clouds.signed("POST", path, headers, body, **signing)).getresponse()


def call(proxy, *arguments, **options):
    return call_signed(proxy.connect(), f"127.0.0.1:{proxy.port}", *arguments, **options)


def capture_of(proxy, session, lines=1):
    path = proxy.home.parent / "captures" / f"{session}.capture.jsonl"
    eventually(lambda: path.exists() and path.read_text().count("\n") >= lines)
    return path


def converse(client, model, *, stream):
    """The canary's conversation. Gives its session, once the model has recalled the word."""
    asking, session = canary.Canary(), str(uuid.uuid4())

    def ask(request):
        fields = {key: value for key, value in request.items() if key != "stream"}
        fields |= {"max_tokens": 2000, "extra_headers": {OPT_IN_HEADER: session}}
        if not stream:
            return [block.to_dict() for block in client.messages.create(**fields).content]
        with client.messages.stream(**fields) as events:
            return [block.to_dict(exclude_none=True) for block in events.get_final_message().content]

    *recalls, [answer] = asking.ask(model, ask)
    assert recalls and answer["text"] == asking.word
    return session


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("name", HOSTS)
def test_the_sdks_client_is_paged_and_recalls(proxy, cloud, name, stream):
    cloud.become(name)
    base_url = proxy.url + (PREFIXES[name] if stream else f"/provider/{name}")  # either leads there
    session = converse(clouds.sdk_client(name, base_url), MODELS[name], stream=stream)
    assert cloud.refusals == cloud.rejections == []
    assert cloud.signers == ([KEY_ID, KEY_ID] if name in clouds.SERVICES else [])
    lines = [json.loads(line) for line in capture_of(proxy, session, 2).read_text().splitlines()]
    assert [line["event"]["usage"][-1] for line in lines] == [each.usage.output for each in cloud.calls]
    assert all(json.loads(line["response"])["content"] for line in lines)


@pytest.mark.parametrize("name", ["bedrock", "vertex", "mantle"])
def test_a_capture_is_replayed_and_probed_through_its_provider(proxy, cloud, name, monkeypatch, tmp_path):
    cloud.become(name)
    session = converse(clouds.sdk_client(name, f"{proxy.url}/provider/{name}"), MODELS[name], stream=True)
    path = capture_of(proxy, session, 2)

    def figures(*command):
        done = CliRunner().invoke(main, [*command, str(path), "--json", "--home", str(tmp_path)])
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout)

    [replayed] = figures("replay")["conversations"]
    assert MODELS[name] in replayed["model"] and replayed["dollars_recorded"] > 0

    cloud.become(name)
    variable = {"bedrock": "BEDROCK", "mantle": "BEDROCK_MANTLE", "vertex": "VERTEX"}[name]
    login = AWS_LOGIN | {"AWS_REGION": clouds.REGION, "ANTHROPIC_VERTEX_PROJECT_ID": "ours"}
    login |= {"CLOUDSDK_AUTH_ACCESS_TOKEN": BEARER, f"ANTHROPIC_{variable}_BASE_URL": cloud.url + PREFIXES[name]}
    for key in [key for key in os.environ if key.startswith(("AWS_", "ANTHROPIC_"))]:
        monkeypatch.delenv(key)
    for key, value in (OFFLINE | login | {"HOME": str(tmp_path), "NO_PROXY": "*", "no_proxy": "*"}).items():
        monkeypatch.setenv(key, value)
    probed = figures("probe", "--yes")
    assert (probed["compared"], probed["recalled"], cloud.refusals) == (1, 1, [])


def test_an_application_profile_gets_the_prices_of_the_model_that_answers(proxy, cloud):
    session = converse(clouds.sdk_client("bedrock", proxy.url), clouds.PROFILE, stream=True)
    first, second = [json.loads(line)["event"] for line in capture_of(proxy, session, 2).read_text().splitlines()]
    assert first["assumed_prices"] and "assumed_prices" not in second
    assert second["model"] == clouds.PROFILE and second["cost"] == pytest.approx(cloud.calls[1].cost)


@pytest.mark.parametrize("name", ["bedrock", "vertex"])
def test_the_sdk_retries_a_rejected_view(proxy, cloud, name):
    def model(request):
        if len(cloud.calls) == 2:
            raise Rejected("No.")
        return canary.scripted_model(request)

    cloud.become(name)
    cloud.model = model
    converse(clouds.sdk_client(name, f"{proxy.url}/provider/{name}"), MODELS[name], stream=True)
    assert cloud.rejections == ["No."]


def test_a_bearer_token_is_relayed_and_a_request_with_no_login_gets_none(proxy, cloud):
    assert send(proxy.connect(), BODY, INVOKE, {"authorization": f"Bearer {BEARER}"}).getresponse().status == 200
    assert send(proxy.connect(), BODY, INVOKE).getresponse().status == 403
    assert [each.headers.get("authorization") for each in cloud.wire] == [f"Bearer {BEARER}", None]
    assert BODY not in [each.raw for each in cloud.wire]


@pytest.mark.parametrize(
    ("path", "service"),
    [
        ("/provider/bedrock/guardrail/a/version/1/apply", "bedrock"),
        ("/provider/bedrock/model/../invoke", "bedrock"),
        ("/provider/bedrock/model/a/invoke/../../../async-invoke", "bedrock"),
        ("/provider/bedrock/inference-profiles", "bedrock"),  # which a POST would create
        ("/provider/aws/v1/files", "aws-external-anthropic"),
        (INVOKE, "s3"),
    ],
)
def test_only_a_models_routes_are_signed(proxy, cloud, path, service):
    assert call(proxy, path, service=service).status == 403
    [received] = cloud.wire
    assert received.headers["x-amz-date"] == "20261225T120000Z" and cloud.signers == []


def test_a_client_with_other_credentials_is_not_given_the_users(proxy, cloud):
    response = call(proxy, key=("AKIAANOTHER", "other", None))
    assert (response.status, response.getheader("x-amzn-errortype")) == (403, "AccessDeniedException")
    assert "other AWS credentials" in json.loads(response.read())["message"] and cloud.wire == []


@pytest.mark.parametrize("trouble", ["expired", "valid region", "Too many"])
def test_the_providers_errors_reach_the_sdk_as_they_are(proxy, cloud, trouble):
    cloud.keys = {} if trouble == "expired" else cloud.keys
    cloud.model = lambda _: cloud.error(429, "Too many requests")
    region = "us-west-2" if trouble == "valid region" else clouds.REGION
    client = clouds.sdk_client("bedrock", proxy.url, max_retries=0, aws_region=region)
    with pytest.raises(anthropic.RateLimitError if trouble == "Too many" else anthropic.PermissionDeniedError) as error:
        converse(client, MODELS["bedrock"], stream=True)
    assert trouble in error.value.body["message"] and "x-amzn-errortype" in error.value.response.headers


def test_a_stream_that_is_cut_inside_a_frame_is_relayed_as_it_came(proxy, cloud):
    message = {"content": [{"type": "text", "text": "Hi."}], "usage": {"input_tokens": 77, "output_tokens": 1}}
    sent = b"".join(map(framed, events(message | {"stop_reason": "end_turn"})))[:-150]

    def chunks():
        yield from (sent[:9], sent[9:])
        raise ConnectionResetError

    cloud.model = lambda _: Scripted(200, {"content-type": FRAMES}, chunks())
    with pytest.raises(IncompleteRead) as cut:
        call(proxy, f"{INVOKE}-with-response-stream", session="cut").read()
    assert cut.value.partial == sent
    eventually(lambda: log_of(proxy.home)[-1].get("session") == "cut")
    assert log_of(proxy.home)[-1]["usage"]["uncached"] == 77


def test_a_capture_has_no_aws_credential_that_a_tool_printed_or_an_error_quoted(proxy, cloud):
    cloud.keys, session = {KEY_ID: ("another secret", SESSION)}, str(uuid.uuid4())
    body = BODY.replace(b"Hello.", f"{KEY_ID} {SECRET} x-claude-code-session-id".encode())
    assert SESSION.encode() in call(proxy, body=body, session=session).read()
    text = capture_of(proxy, session).read_text()
    assert "SECRET" not in text and "[credential] [credential] x-claude-code-session-id" in text


def test_a_proxy_with_a_token_signs_for_nobody(tmp_path, cloud):
    token = "0123456789abcdef"
    with Serving(tmp_path, cloud.url, CTXPAGER_TOKEN=token, **OFFLINE | AWS_LOGIN) as shared:
        response = call(shared, f"/{token}{INVOKE}")
        assert response.status == 403 and b"signs for nobody" in response.read()
    assert cloud.wire == []


def test_in_https_mode_a_request_that_the_proxy_cannot_sign_goes_as_it_came(tmp_path):
    ca, host = PrivateCA(tmp_path), HOSTS["bedrock"]
    with Cloud("bedrock", tls=ca.server(host)) as cloud, CorporateProxy({host: cloud.port}) as network:
        variables = OFFLINE | {"HTTPS_PROXY": network.address, "SSL_CERT_FILE": ca.path, "AWS_REGION": clouds.REGION}
        with Serving(tmp_path, None, CLAUDE_CODE_USE_BEDROCK=1, **variables) as proxy:
            assert proxy.exports["ANTHROPIC_BEDROCK_BASE_URL"] == f"{proxy.url}/provider/bedrock"
            assert call_signed(proxy.tunnel(host, 443, proxy.trust()), host).status == 200
            refused = call(proxy)  # here its signature is for our own address
            assert refused.status == 403 and "finds no AWS credentials" in json.loads(refused.read())["message"]

            vertex = "/v1/projects/ours/locations/nowhere/publishers/anthropic/models/m:rawPredict"
            error = json.loads(send(proxy.connect(), BODY, vertex).getresponse().read())["error"]
            assert error["code"] == 502 and "nowhere-aiplatform.googleapis.com" in error["message"]
    assert [each.raw for each in cloud.wire] == [BODY]
    assert "aws sso login" in log_of(proxy.home)[0]["failures"][0]


@pytest.mark.parametrize("kernel_tells", [True, False])
def test_only_the_users_own_connection_is_signed_for(proxy, monkeypatch, kernel_tells):
    class Client:
        pass

    connection, client = proxy.connect(), Client()
    connection.connect()
    client.peername, client.sockname = connection.sock.getsockname(), connection.sock.getpeername()
    if not kernel_tells:
        monkeypatch.setattr(peers, "_owner", lambda *_: None)
    assert peers.is_own_user(client.peername, client.sockname)
    if kernel_tells:
        monkeypatch.setattr(peers, "_our_user", lambda: 54321)
    else:
        connection.close()  # so that none of the user's processes has it
    with pytest.raises(CannotSign, match="only for the user who started it"):
        signer.Signer(is_shared=lambda: False).key_for(client, session_key(KEY_ID))


def session_key(key):
    return Signature(key, clouds.REGION, "bedrock", "", is_temporary=True)


@pytest.fixture
def aws(tmp_path, monkeypatch):
    """The folder of a user's AWS files, with no AWS variable set."""
    monkeypatch.setattr("os.environ", OFFLINE | {"HOME": str(tmp_path)})
    (tmp_path / ".aws").mkdir()
    return tmp_path / ".aws"


def test_the_keyring_follows_a_new_login_and_the_profile_that_the_client_took(aws):
    def log_in(key):
        (aws / "credentials").write_text(f"[work]\naws_access_key_id={key}\naws_secret_access_key=s\n")

    keyring = Keyring()
    os.environ.update(AWS_LOGIN, AWS_PROFILE="work")
    for key in ("FIRST", "SECOND"):
        log_in(key)
        assert keyring.key_for(session_key(key)).access_key == key
    assert keyring.key_for(session_key(KEY_ID)).token == SESSION
    with pytest.raises(CannotSign, match="other AWS credentials"):
        keyring.key_for(session_key("THIRD"))


def test_a_session_of_the_proxys_own_is_renewed_and_its_failure_quotes_nothing(aws):
    def expiring(key):
        fields = {"Version": 1, "AccessKeyId": key, "SecretAccessKey": "s", "SessionToken": "t"}
        soon = datetime.now(UTC) + timedelta(minutes=1)
        (aws / "session").write_text(json.dumps(fields | {"Expiration": soon.isoformat()}))

    (aws / "config").write_text(f"[default]\ncredential_process = /bin/cat {aws / 'session'}\n")
    keyring = Keyring()
    for key in ("FIRST", "SECOND"):
        expiring(key)
        assert keyring.key_for(session_key("THE CLIENT'S")).access_key == key
    (aws / "session").write_text("SECRET")
    with pytest.raises(CannotSign, match="aws sso login") as error:
        keyring.key_for(session_key("THE CLIENT'S"))
    assert "SECRET" not in str(error.value) and keyring.has_served(session_key("THE CLIENT'S"))


def signed_for(service):
    return clouds.signed("POST", "/", {}, b"", service, region="ap-south-1")


@pytest.mark.parametrize(
    ("path", "headers", "url"),
    [
        ("/model/m/invoke", {}, "https://bedrock-runtime.us-west-2.amazonaws.com/model/m/invoke"),
        ("/model/m/invoke", signed_for("bedrock"), "https://bedrock-runtime.ap-south-1.amazonaws.com/model/m/invoke"),
        ("/provider/bedrock/inference-profiles", {}, "https://bedrock.us-west-2.amazonaws.com/inference-profiles"),
        ("/v1/messages", signed_for("bedrock-mantle"), "http://own.test/mantle/v1/messages"),
        (
            "/v1/messages",
            signed_for("aws-external-anthropic"),
            "https://aws-external-anthropic.ap-south-1.api.aws/v1/messages",
        ),
        ("/v1/messages", {"api-key": "k"}, "https://ours.services.ai.azure.com/anthropic/v1/messages"),
        ("/anthropic/v1/messages", {}, "https://ours.services.ai.azure.com/anthropic/v1/messages"),
        (
            "/projects/p/locations/global/publishers/anthropic/models/m:rawPredict",
            {},
            "https://aiplatform.googleapis.com/v1/projects/p/",
        ),
        (
            "/v1/projects/p/locations/eu/publishers/anthropic/models/m:rawPredict",
            {},
            "https://aiplatform.eu.rep.googleapis.com/v1/projects/p/",
        ),
        ("/v1/messages", {"x-api-key": "k"}, None),
        ("/v1/projects/p/locations/evil.test%2F/publishers/anthropic/models/m:rawPredict", {}, NoRegion),
        ("/provider/aws/v1/messages", {"x-api-key": "k"}, NoRegion),
    ],
)
def test_a_login_goes_only_to_its_provider_in_its_region(path, headers, url):
    addresses = dict.fromkeys(HOSTS, ProviderAddress()) | {
        "bedrock": ProviderAddress(regions=("us-west-2",)),
        "mantle": ProviderAddress("http://own.test/mantle"),
        "foundry": ProviderAddress(regions=("ours",)),
    }
    routes = ProviderRoutes(Settings(home=Path(), providers=addresses))
    if url is NoRegion:
        with pytest.raises(NoRegion, match="Start the proxy with"):
            routes.by_base_url(path, headers)
    elif url is None:
        assert routes.by_base_url(path, headers) is None
    else:
        found = routes.by_base_url(path, headers)
        assert f"{found.upstream}{found.upstream.target(found.path)}".startswith(url)
