"""Stand-ins for the providers. Each checks its envelope and its login, and leaves the rest to the Messages stand-in.

They share no code with the proxy or with botocore: signatures are worked out here, from AWS's description.
"""

import hashlib
import hmac
import json
import re
from dataclasses import replace
from urllib.parse import parse_qsl, quote, unquote

from pager.doctor.standin import Rejected, Scripted, StandIn
from pager.doctor.standin.frames import FRAMES, framed

KEY_ID, SECRET, SESSION = "ASIASECRETSECRETKEY1", "aws/SECRET+secret/0123456789", "aws/SECRET+session/0123456789=="
BEARER = "bearer-SECRET-0123456789"
REGION, GOOGLE_REGION = "eu-west-1", "europe-west1"
OFFLINE = {"AWS_EC2_METADATA_DISABLED": "true", "METADATA_SERVER_DETECTION": "none", "HF_HUB_OFFLINE": "1"}
AWS_LOGIN = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_SESSION_TOKEN": SESSION}
SERVICES = {"bedrock": "bedrock", "mantle": "bedrock-mantle", "aws": "aws-external-anthropic"}
HOSTS = {
    "bedrock": f"bedrock-runtime.{REGION}.amazonaws.com",
    "mantle": f"bedrock-mantle.{REGION}.api.aws",
    "aws": f"aws-external-anthropic.{REGION}.api.aws",
    "vertex": f"{GOOGLE_REGION}-aiplatform.googleapis.com",
    "foundry": "ours.services.ai.azure.com",
}
PROFILES_HOST = f"bedrock.{REGION}.amazonaws.com"
PREFIXES = {"bedrock": "", "mantle": "/anthropic", "aws": "", "vertex": "/v1", "foundry": "/anthropic"}
MODELS = dict.fromkeys(HOSTS, "claude-opus-5-5") | {
    "bedrock": "eu.anthropic.claude-opus-5-5",
    "mantle": "anthropic.claude-opus-5-5",
}
PROFILE = f"arn:aws:bedrock:{REGION}:123456789012:application-inference-profile/a1b2c3"
_AUTHORIZATION = re.compile(r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)")


def sdk_client(name, base_url, **options):
    """The anthropic SDK's own client for a provider, with a login that the stand-in takes."""
    import anthropic

    aws = {"aws_access_key": KEY_ID, "aws_secret_key": SECRET, "aws_session_token": SESSION, "aws_region": REGION}
    kind, login = {
        "bedrock": (anthropic.AnthropicBedrock, aws),
        "mantle": (anthropic.AnthropicBedrockMantle, aws),
        "aws": (anthropic.AnthropicAWS, aws | {"workspace_id": "ours"}),
        "vertex": (anthropic.AnthropicVertex, {"region": GOOGLE_REGION, "project_id": "ours", "access_token": BEARER}),
        "foundry": (anthropic.AnthropicFoundry, {"api_key": BEARER}),
    }[name]
    return kind(base_url=base_url, http_client=anthropic.DefaultHttpxClient(trust_env=False), **login | options)


def canonical_request(method, target, headers, names, body):
    path, _, query = target.partition("?")
    pairs = sorted((quote(name, safe=""), quote(value, safe="")) for name, value in parse_qsl(query, True))
    lines = [f"{name}:{' '.join(headers[name].split())}" for name in names]
    query = "&".join(map("=".join, pairs))
    return "\n".join([method, quote(path), query, *lines, "", ";".join(names), hashlib.sha256(body).hexdigest()])


def sigv4(secret, time, scope, canonical):
    key = f"AWS4{secret}".encode()
    text = "\n".join(["AWS4-HMAC-SHA256", time, scope, hashlib.sha256(canonical.encode()).hexdigest()])
    for part in (*scope.split("/"), text):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


def signed(method, path, headers, body, service="bedrock", key=(KEY_ID, SECRET, SESSION), region=REGION):
    """The headers, which must have the host, as a client would sign them."""
    time, scope = "20261225T120000Z", f"20261225/{region}/{service}/aws4_request"
    headers = headers | {"x-amz-date": time} | ({"x-amz-security-token": key[2]} if key[2] else {})
    digest = sigv4(key[1], time, scope, canonical_request(method, path, headers, sorted(headers), body))
    fields = f"Credential={key[0]}/{scope}, SignedHeaders={';'.join(sorted(headers))}, Signature={digest}"
    return headers | {"authorization": f"AWS4-HMAC-SHA256 {fields}"}


class Cloud(StandIn):
    """`calls` has the requests without their envelopes, and `wire` has them as they came."""

    def __init__(self, name, *, prefix=None, **options):
        super().__init__(**options)
        self.become(name, prefix)

    def become(self, name, prefix=None):
        """Start afresh as this provider, on the same port."""
        self.name, self.prefix = name, PREFIXES[name] if prefix is None else prefix
        self.keys = {KEY_ID: (SECRET, SESSION)}
        self.received, self.wire, self.refusals, self.signers = [], [], [], []

    def _handle(self, received):
        self.wire.append(received)
        try:
            self._check_login(received)
            if not received.path.startswith(f"{self.prefix}/"):
                raise Rejected(f"No such path: {received.path}", 404)
            route = received.path.removeprefix(self.prefix).partition("?")[0]
            if self.name == "bedrock" and route.startswith("/inference-profiles"):
                return _json(200, {"inferenceProfileSummaries": []})
            body = self._unwrapped(route, received)
        except Rejected as error:
            self.refusals.append(str(error))
            return self.error(error.status, str(error))
        if body.get("max_tokens") == 1:  # the agent tries which models there are
            return _json(200, {"type": "message", "role": "assistant", "content": [], "usage": {"input_tokens": 1}})
        inner = replace(received, path="/v1/messages", raw=json.dumps(body).encode())
        answer = super()._handle(inner)
        if inner.rejection:
            return self.error(answer.status, inner.rejection)
        if self.name == "bedrock" and answer.headers.get("content-type", "").startswith("text/event-stream"):
            return Scripted(200, {"content-type": FRAMES}, map(framed, answer.chunks))
        return answer

    def error(self, status, message):
        if self.name == "bedrock":
            kind = {400: "Validation", 403: "AccessDenied", 429: "Throttling"}.get(status, "ResourceNotFound")
            return _json(status, {"message": message}, **{"x-amzn-errortype": f"{kind}Exception"})
        return _json(status, Rejected(message, status).body)

    def _unwrapped(self, route, received):
        body = received.json if received.raw else {}
        if self.name == "bedrock":
            found = re.fullmatch("/model/([^/]+)/invoke(-with-response-stream)?", route)
            is_sound = found and "stream" not in body and "anthropic_version" in body
        elif self.name == "vertex":
            place = f"/projects/ours/locations/{GOOGLE_REGION}/publishers/anthropic"
            found = re.fullmatch(f"{place}/models/([^/]+):(?:(streamRaw)|raw)Predict", route)
            is_sound = found and "anthropic_version" in body
        elif route == "/v1/messages" and (self.name != "aws" or "anthropic-workspace-id" in received.headers):
            return body
        else:
            is_sound = False
        if not is_sound or "model" in body:
            raise Rejected(f"Not a request for {self.name}: {route}, {list(body)}", 404)
        model = unquote(found[1]).replace(PROFILE, MODELS["aws"])
        rest = {key: value for key, value in body.items() if not key.startswith("anthropic_")}
        return rest | {"model": model, "stream": bool(found[2])}

    def _check_login(self, received):
        headers = received.headers
        if BEARER in (headers.get("authorization", "").removeprefix("Bearer "), headers.get("x-api-key")):
            return
        if self.name not in SERVICES or not (found := _AUTHORIZATION.fullmatch(headers.get("authorization", ""))):
            raise Rejected("No login.", 403)
        key, scope, names, digest = found.groups()
        secret, session = self.keys.get(key, ("", "expired"))
        if headers.get("x-amz-security-token") != session:
            raise Rejected("The security token included in the request is expired", 403)
        if scope != f"{headers['x-amz-date'][:8]}/{REGION}/{SERVICES[self.name]}/aws4_request":
            raise Rejected("Credential should be scoped to a valid region.", 403)
        needed = {"host", *[name for name in headers if name.startswith("x-amz-")]}
        canonical = canonical_request(received.method, received.path, headers, names.split(";"), received.raw)
        is_whole = needed <= set(names.split(";")) and canonical.endswith(headers.get("x-amz-content-sha256", ""))
        if not is_whole or digest != sigv4(secret, headers["x-amz-date"], scope, canonical):
            raise Rejected(f"The signature does not match. The canonical request was: {canonical}", 403)
        self.signers.append(key)


def _json(status, value, **headers):
    return Scripted(status, {"content-type": "application/json", **headers}, [json.dumps(value).encode()])
