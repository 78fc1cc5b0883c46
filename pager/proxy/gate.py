"""The addon that decides who may use the proxy, and as which user.

With a token or with users, whoever has a token may. Otherwise we are on loopback, and serve the user's own programs:
not web pages, and not other users, who could otherwise name a session and have the model read its pages to them.
"""

import asyncio
import base64
import binascii
import hmac
import time
from collections.abc import Collection
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary, WeakSet

from mitmproxy import connection, http

from pager.core.quotas import is_subscription
from pager.home.settings import TOKEN_HEADER, TOKEN_USER, TOKEN_VARIABLE, Settings
from pager.proxy.failures import api_error, failing_closed
from pager.proxy.layers import STRANGER, TOKEN, USER, is_api, is_by_base_url, lowered
from pager.proxy.own_routes import HEALTH, READINESS
from pager.proxy.peers import is_another_user
from pager.proxy.routes import is_loopback
from pager.service.team import Team
from pager.store.users import TOKEN_PREFIX

_NOT_YOURS = f"this proxy is another user's. Start your own, or share this one by setting {TOKEN_VARIABLE}."
_NO_SUBSCRIPTIONS = "a gateway with users takes no subscription login, as the vendor's terms demand. Use an API key."
_PREFIX = TOKEN_PREFIX.encode()


class Gate:
    def __init__(self, settings: Settings, team: Team) -> None:
        self._hosts: Collection[str] = settings.hosts
        self._token = settings.token.encode()
        self._is_public = not is_loopback(settings.host)
        self._team = team
        self._asking = asyncio.Lock()
        self._own: WeakSet[connection.Client] = WeakSet()  # connections that were found to be the user's
        self._logins: WeakKeyDictionary[connection.Client, bytes] = WeakKeyDictionary()  # the token of each tunnel

    @property
    def needs_token(self) -> bool:
        return bool(self._token) or self._team.has_users or self._is_public

    async def http_connect(self, flow: http.HTTPFlow) -> None:
        with failing_closed(flow):
            token = self._logins[flow.client_conn] = _password(flow.request)
            await self._learn_of(token)
            if self.needs_token:
                flow.response = None if self._holder_of(token) is not None else self._ask_to_log_in()
            elif self._is_stranger(flow.client_conn):
                # The agent's tools may change user, as apt does. They keep their tunnels to other machines.
                flow.metadata[STRANGER] = True
                flow.response = api_error(403, _NOT_YOURS) if is_api(flow.request, self._hosts) else None

    async def requestheaders(self, flow: http.HTTPFlow) -> None:
        with failing_closed(flow):
            request, client = flow.request, flow.client_conn
            if is_by_base_url(flow):
                token = request.headers.get(TOKEN_HEADER, "").encode(errors="surrogateescape") or _prefix(request)
            else:
                token = self._logins.get(client, b"") if client.tls else _password(request)
            await self._learn_of(token)
            if self.needs_token:
                flow.response = self._admit(flow, token)
            elif client.tls:
                return  # its CONNECT was let in
            elif is_by_base_url(flow) and _is_from_a_page(request):
                flow.response = api_error(403, "only programs on this machine may use this port.")
            elif self._is_stranger(client):
                flow.response = api_error(403, _NOT_YOURS)

    async def _learn_of(self, token: bytes) -> None:
        """A user's first request may come before the list is next read."""
        if token.startswith(_PREFIX) and self._team.holder_of(token) is None:
            asked = time.monotonic()
            # One at a time, or a flood of wrong tokens would take the threads that look up the upstream's address.
            async with self._asking:
                await asyncio.to_thread(self._team.refresh, asked)

    def _admit(self, flow: http.HTTPFlow, token: bytes) -> http.Response | None:
        """Note whose request it is, and take the token out of it. Returns the refusal, if there is one."""
        request = flow.request
        if is_by_base_url(flow) and request.method in ("GET", "HEAD") and request.path in self._probes():
            return None
        if (user := self._holder_of(token)) is None:
            return self._refusal(flow)
        flow.metadata[USER], flow.metadata[TOKEN] = user, token.decode()
        request.headers.pop(TOKEN_HEADER, None)
        # The token may be in the path because a base URL is the one setting that every client has.
        if is_by_base_url(flow) and ((prefix := _prefix(request)).startswith(_PREFIX) or self._is_shared_token(prefix)):
            request.data.path = b"/" + request.data.path[1 + len(prefix) :].removeprefix(b"/")
        if self._team.has_users and is_subscription(lowered(request.headers)):
            return api_error(403, _NO_SUBSCRIPTIONS)
        return None

    def _probes(self) -> tuple[str, ...]:
        """The paths that need no token, which a load balancer has none of."""
        return (READINESS,) if self._token and not self._team.has_users else (READINESS, HEALTH)

    def _holder_of(self, token: bytes) -> str | None:
        """The user with this token. The shared token's has no name."""
        return "" if self._is_shared_token(token) else self._team.holder_of(token)

    def _is_shared_token(self, token: bytes) -> bool:
        return bool(self._token) and hmac.compare_digest(token, self._token)

    def _refusal(self, flow: http.HTTPFlow) -> http.Response:
        if not is_by_base_url(flow) and not flow.client_conn.tls:
            return self._ask_to_log_in()
        if self._token and not self._team.has_users:
            return api_error(401, f"the base URL must end in this proxy's {TOKEN_VARIABLE}.")
        where = f"End the base URL in yours, or send it in the header {TOKEN_HEADER}"
        return api_error(401, f"the token is missing, wrong or removed. {where}. `ctxpager users add` makes one.")

    def _ask_to_log_in(self) -> http.Response:
        token = "your token" if self._team.has_users or not self._token else f"this proxy's {TOKEN_VARIABLE}"
        refusal = api_error(407, f"log in as {TOKEN_USER}, with {token} as the password.")
        refusal.headers["proxy-authenticate"] = 'Basic realm="ctxpager"'
        return refusal

    def _is_stranger(self, client: connection.Client) -> bool:
        if client not in self._own and not is_another_user(client.peername, client.sockname):
            self._own.add(client)
        return client not in self._own


def _prefix(request: http.Request) -> bytes:
    return request.data.path.removeprefix(b"/").partition(b"/")[0]


def _password(request: http.Request) -> bytes:
    """Of a login to the proxy under our name for it."""
    try:
        login = base64.b64decode(request.headers.get("proxy-authorization", "").removeprefix("Basic "), validate=True)
    except (binascii.Error, ValueError):
        return b""
    name, _, password = login.partition(b":")
    return password if name == TOKEN_USER.encode() else b""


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
