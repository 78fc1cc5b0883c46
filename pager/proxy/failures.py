"""Errors of our own. mitmproxy forwards a request as it came if a hook raises, so our hooks fail closed."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
import structlog
from mitmproxy import http

from pager.dialects.providers.table import Provider

_AWS_KINDS = {400: "ValidationException", 403: "AccessDeniedException", 429: "ThrottlingException"}
_GOOGLE_KINDS = {400: "INVALID_ARGUMENT", 403: "PERMISSION_DENIED", 429: "RESOURCE_EXHAUSTED"}
_KINDS = {401: "authentication_error", 403: "permission_error", 407: "authentication_error", 429: "rate_limit_error"}

log = structlog.get_logger()


def api_error(status: int, reason: str, provider: Provider | None = None) -> http.Response:
    """In the shape that the client expects of the API, or of this provider."""
    message = f"ctxpager: {reason}"
    # mitmproxy remembers a failed upstream for as long as the client's connection lasts, so a retry needs a new one.
    headers = {"content-type": "application/json", "connection": "close"}
    body: dict[str, object]
    match provider.errors if provider else "anthropic":
        case "aws":
            body = {"message": message}
            headers["x-amzn-errortype"] = _AWS_KINDS.get(status, "ServiceUnavailableException")
        case "google":
            body = {"error": {"code": status, "message": message, "status": _GOOGLE_KINDS.get(status, "UNAVAILABLE")}}
        case _:
            body = {"type": "error", "error": {"type": _KINDS.get(status, "api_error"), "message": message}}
    return http.Response.make(status, msgspec.json.encode(body), headers)


def try_again(status: int, reason: str, provider: Provider | None = None) -> http.Response:
    """An error after which every client sends its request again, perhaps to another replica."""
    response = api_error(status, f"{reason}. Try again.", provider)
    response.headers["x-should-retry"] = "true"  # and no `retry-after`, so that the client backs off as it would
    return response


@contextmanager
def failing_closed(flow: http.HTTPFlow) -> Iterator[None]:
    try:
        yield
    except Exception:
        flow.response = api_error(500, "an internal error kept this request from being sent. See its log.")
        log.exception("internal error")


@contextmanager
def logging_errors() -> Iterator[None]:
    try:
        yield
    except Exception:
        log.exception("internal error")
