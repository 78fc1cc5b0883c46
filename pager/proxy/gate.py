"""The addon that decides who may use the proxy.

With a token, whoever has it may. Without one we are on loopback, and serve the user's own programs: not web pages,
and not other users, who could otherwise name a session and have the model read its pages to them.
"""

import base64
import hmac
from collections.abc import Collection
from urllib.parse import urlsplit
from weakref import WeakSet

from mitmproxy import connection, http

from pager.home.settings import TOKEN_USER, TOKEN_VARIABLE
from pager.proxy.failures import api_error, failing_closed
from pager.proxy.layers import STRANGER, is_api, is_by_base_url
from pager.proxy.peers import is_another_user
from pager.proxy.routes import is_loopback

_NOT_YOURS = f"this proxy is another user's. Start your own, or share this one by setting {TOKEN_VARIABLE}."


class Gate:
    def __init__(self, token: str, hosts: Collection[str]) -> None:
        self._hosts = hosts
        self._token = token.encode()
        self._login = b"Basic " + base64.b64encode(f"{TOKEN_USER}:{token}".encode())
        self._own: WeakSet[connection.Client] = WeakSet()  # connections that were found to be the user's

    def http_connect(self, flow: http.HTTPFlow) -> None:
        with failing_closed(flow):
            if self._token:
                flow.response = self._check_login(flow.request)
            elif self._is_stranger(flow.client_conn):
                # The agent's tools may change user, as apt does. They keep their tunnels to other machines.
                flow.metadata[STRANGER] = True
                flow.response = api_error(403, _NOT_YOURS) if is_api(flow.request, self._hosts) else None

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if flow.client_conn.tls:
            return  # its CONNECT was let in
        with failing_closed(flow):
            if self._token:
                flow.response = (self._take_prefix if is_by_base_url(flow) else self._check_login)(flow.request)
            elif is_by_base_url(flow) and _is_from_a_page(flow.request):
                flow.response = api_error(403, "only programs on this machine may use this port.")
            elif self._is_stranger(flow.client_conn):
                flow.response = api_error(403, _NOT_YOURS)

    def _take_prefix(self, request: http.Request) -> http.Response | None:
        """The token is in the path because a base URL is the one setting that every client has."""
        given, _, rest = request.data.path.removeprefix(b"/").partition(b"/")
        if not hmac.compare_digest(given, self._token):
            return api_error(401, f"the base URL must end in this proxy's {TOKEN_VARIABLE}.")
        request.data.path = b"/" + rest
        return None

    def _check_login(self, request: http.Request) -> http.Response | None:
        given = request.headers.get("proxy-authorization", "").encode(errors="surrogateescape")
        if hmac.compare_digest(given, self._login):
            return None
        refusal = api_error(407, f"log in as {TOKEN_USER}, with this proxy's {TOKEN_VARIABLE} as the password.")
        refusal.headers["proxy-authenticate"] = 'Basic realm="ctxpager"'
        return refusal

    def _is_stranger(self, client: connection.Client) -> bool:
        if client not in self._own and not is_another_user(client.peername, client.sockname):
            self._own.add(client)
        return client not in self._own


def _is_from_a_page(request: http.Request) -> bool:
    """Whether a web page made the request, from another origin or under a name rebound to this machine."""
    host = request.headers.get("host", "localhost")
    try:
        local = is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        local = False
    return (
        not local
        or request.headers.get("origin", f"http://{host}") != f"http://{host}"
        or request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
    )
