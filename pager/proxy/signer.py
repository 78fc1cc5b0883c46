"""Signing a request for AWS anew, because its body or its host is no longer the one that the client signed.

A signature spends the user's money, so the proxy gives one only where all of this holds:

- The request came signed. One with a bearer token, or with no login for a gateway to add its own, is left as it is.
- It calls a provider's model, or looks one up.
- Its connection is shown to be of the user who started the proxy, and the proxy is not shared by a token.
"""

import hashlib
from collections.abc import Callable, Mapping
from http import HTTPStatus
from weakref import WeakSet

from mitmproxy import connection, http

from pager.dialects.providers.signatures import TOKEN_HEADER, Signature, signature_of
from pager.home.settings import TOKEN_VARIABLE
from pager.proxy.keyring import CannotSign, Key, Keyring
from pager.proxy.peers import is_own_user
from pager.proxy.provider_routes import Destination

_BODY_HASH = "x-amz-content-sha256"
_OF_A_SIGNATURE = ("authorization", "x-amz-date", _BODY_HASH, TOKEN_HEADER)
_MUST_BE_SIGNED = ("host", "content-type", "x-amz")  # by how their names begin
_REMEDY = "Start a proxy of your own, or log in with a bearer token"


def signature_to_renew(method: str, headers: Mapping[str, str], destination: Destination) -> Signature | None:
    """The client's signature, if this is a request that the proxy may sign."""
    provider, signature = destination.provider, signature_of(headers)
    if provider and signature and signature.service == provider.service:
        return signature if provider.is_model_route(method, destination.route) else None
    return None


class Signer:
    """Signs for the user who started the proxy. Threads may share it."""

    def __init__(self, *, is_shared: Callable[[], bool]) -> None:
        self._is_shared = is_shared
        self._keyring = Keyring()
        self._own: WeakSet[connection.Client] = WeakSet()  # connections that were shown to be the user's

    def key_for(self, client: connection.Client, signature: Signature) -> Key:
        """The key to sign with for this client. It may ask the network. Raises `CannotSign`."""
        if self._is_shared():
            raise CannotSign(f"a proxy that is shared, by {TOKEN_VARIABLE} or with users, signs for nobody. {_REMEDY}")
        if client not in self._own and not is_own_user(client.peername, client.sockname):
            raise CannotSign(f"the proxy signs only for the user who started it. {_REMEDY}")
        self._own.add(client)
        return self._keyring.key_for(signature)

    def has_served(self, signature: Signature) -> bool:
        """Whether it has been able to sign in place of this signature's key."""
        return self._keyring.has_served(signature)

    def note_status(self, signature: Signature, status: int) -> None:
        """After a refusal the user may well log in anew, so the credentials are looked up again."""
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            self._keyring.doubt(signature)

    def sign(self, request: http.Request, headers: Mapping[str, str], signature: Signature, key: Key) -> None:
        """Replace the client's signature, for the same region and service. `headers` are the request's, lowered."""
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        names = [name for name in headers if name.startswith(_MUST_BE_SIGNED) and name not in _OF_A_SIGNATURE]
        covered = {name: headers[name] for name in names}
        covered[_BODY_HASH] = hashlib.sha256(request.raw_content or b"").hexdigest()
        signed = AWSRequest(request.method, f"{request.scheme}://{headers['host']}{request.path}", covered)
        SigV4Auth(key, signature.service, signature.region).add_auth(signed)
        fresh = [(name.lower(), value) for name, value in signed.headers.items() if name.lower() in _OF_A_SIGNATURE]
        kept = [field for field in request.headers.fields if field[0].decode("latin-1").lower() not in _OF_A_SIGNATURE]
        request.headers.fields = (*kept, *[(name.encode(), value.encode()) for name, value in fresh])
