"""The HTTP exchanges in mitmproxy's flow files and in HAR files, by mitmproxy's own readers.

Headers and queries, where credentials travel, never leave this module. Nor do errors, which may quote them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

from mitmproxy import http
from mitmproxy.flow import Flow
from mitmproxy.io import FlowReader
from mitmproxy.io.har import request_to_flow

from pager.dialects.providers import frames


class UnreadableFlow(Exception):
    """A flow is damaged, or is from a newer mitmproxy."""


@dataclass(frozen=True, slots=True)
class HttpExchange:
    time: float  # at which the request began
    path: str
    request: str
    status: int  # 0 if no response came
    response: str


def in_flow_file(file: BinaryIO, is_wanted: Callable[[str], bool]) -> Iterator[HttpExchange]:
    """Each POST to a wanted path. Raises `UnreadableFlow` where the file can't be read any further."""
    try:
        for flow in FlowReader(file).stream():
            if exchange := _exchange(flow, is_wanted):
                yield exchange
    except Exception:  # mitmproxy checks no types, so a damaged flow can raise anything
        raise UnreadableFlow from None


def in_har_entry(entry: dict[str, Any], is_wanted: Callable[[str], bool]) -> HttpExchange | None:
    """None unless it is a POST to a wanted path. Raises `UnreadableFlow`."""
    try:
        return _exchange(request_to_flow(entry), is_wanted)
    except Exception:
        raise UnreadableFlow from None


def _exchange(flow: Flow, is_wanted: Callable[[str], bool]) -> HttpExchange | None:
    if not isinstance(flow, http.HTTPFlow):
        return None
    request, response, path = flow.request, flow.response, flow.request.path.partition("?")[0]
    if request.method != "POST" or not is_wanted(path):
        return None
    status, answer = (response.status_code, _text(response)) if response else (0, "")
    return HttpExchange(request.timestamp_start, path, _text(request), status, answer)


def _text(message: http.Message) -> str:
    content = message.get_content(strict=False) or b""
    if message.headers.get("content-type", "").startswith(frames.CONTENT_TYPE):
        content = frames.Frames().events(content) if frames.has_botocore() else b""
    try:
        return content.decode()
    except UnicodeDecodeError:  # mitmproxy takes a HAR's event stream for Latin-1 unless it names its charset
        return content.decode("latin-1")
