"""Errors of our own. mitmproxy forwards a request as it came if a hook raises, so our hooks fail closed."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
import structlog
from mitmproxy import http

_KINDS = {401: "authentication_error", 403: "permission_error", 407: "authentication_error"}

log = structlog.get_logger()


def api_error(status: int, reason: str) -> http.Response:
    error = {"type": _KINDS.get(status, "api_error"), "message": f"ctxpager: {reason}"}
    # mitmproxy remembers a failed upstream for as long as the client's connection lasts, so a retry needs a new one.
    headers = {"content-type": "application/json", "connection": "close"}
    return http.Response.make(status, msgspec.json.encode({"type": "error", "error": error}), headers)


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
