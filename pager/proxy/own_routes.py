"""The paths that ctxpager answers itself, on the base-URL port and behind its gate."""

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from typing import NamedTuple

from mitmproxy import http

from pager.proxy.failures import failing_closed
from pager.proxy.layers import is_by_base_url

HEALTH, READINESS = "/healthz", "/readyz"


class Answer(NamedTuple):
    body: bytes
    content_type: str = "application/json"
    status: int = 200


type Route = Callable[[], Answer]
"""Answers a GET or a HEAD. It runs on a worker thread, so it may read the store."""


class OwnRoutes:
    def __init__(self, routes: Mapping[str, Route], workers: Executor) -> None:
        self._routes = routes
        self._workers = workers

    async def requestheaders(self, flow: http.HTTPFlow) -> None:
        request = flow.request
        route = self._routes.get(request.path.partition("?")[0])
        if not route or flow.response or request.method not in ("GET", "HEAD") or not is_by_base_url(flow):
            return
        with failing_closed(flow):
            answer = await asyncio.get_running_loop().run_in_executor(self._workers, route)
            headers = {"content-type": answer.content_type, "cache-control": "no-store"}
            flow.response = http.Response.make(answer.status, answer.body, headers)
            if request.method == "HEAD":
                flow.response.raw_content = b""
