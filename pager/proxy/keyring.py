"""The AWS credentials with which the proxy signs in a client's place.

They come from botocore's ordinary chain, and are only ever in memory. The proxy never knowingly signs as someone else
than the client did.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from pager.dialects.providers.frames import has_botocore
from pager.dialects.providers.signatures import Signature

_WRITTEN_DOWN = ("env", "shared-credentials-file", "config-file")  # a client that reads these finds the very same key
_CLIENTS_KEPT = 256
_LOG_IN = "Log in, as with `aws sso login`, or start the proxy with the agent's AWS_PROFILE"


class CannotSign(Exception):
    """Its message gives the cause and the remedy, and no credential."""


class Key(NamedTuple):
    """AWS credentials at one moment, under the names that botocore's signer reads."""

    access_key: str
    secret_key: str
    token: str | None

    def __repr__(self) -> str:
        return "Key(...)"


class Keyring:
    """The credentials of the user who started the proxy. Threads may share it. Its methods may ask the network.

    They are looked up once for each key that a client signs with. So when the agent has logged in anew, we follow.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_clients_key: dict[str, Any] = {}  # botocore's credentials; None where they must be looked up again

    def key_for(self, signature: Signature) -> Key:
        """The key that stands in for the one of this signature. Raises `CannotSign`."""
        with _asking_botocore():
            credentials = self._by_clients_key.get(signature.key) or self._look_up(signature)
            try:
                frozen = credentials.get_frozen_credentials()  # which renews those that are about to expire
            except Exception:
                self.doubt(signature)
                raise
        return Key(frozen.access_key, frozen.secret_key, frozen.token)

    def has_served(self, signature: Signature) -> bool:
        """Whether it has ever had a key for that one."""
        return signature.key in self._by_clients_key

    def doubt(self, signature: Signature) -> None:
        """Look the credentials up again next time: AWS has refused them, or they could not be renewed."""
        if self.has_served(signature):
            self._by_clients_key[signature.key] = None

    def _look_up(self, signature: Signature) -> Any:
        with self._lock:
            if known := self._by_clients_key.get(signature.key):  # another thread was first
                return known
            credentials = _find_credentials()
            if not _may_stand_in(credentials, signature) and (profile := os.environ.get("AWS_PROFILE")):
                credentials = _find_credentials(profile)  # botocore prefers keys in variables, and Node the profile
            if not _may_stand_in(credentials, signature):
                raise CannotSign(
                    "the client signs with other AWS credentials than the proxy finds. Give both the same ones"
                )
            if len(self._by_clients_key) >= _CLIENTS_KEPT:
                del self._by_clients_key[next(iter(self._by_clients_key))]
            self._by_clients_key[signature.key] = credentials
            return credentials


def check_credentials() -> str:
    """Where botocore finds credentials that it can use now, in its own word. Raises `CannotSign`."""
    with _asking_botocore():
        credentials = _find_credentials()
        credentials.get_frozen_credentials()
        return str(credentials.method)


@contextmanager
def _asking_botocore() -> Iterator[None]:
    if not has_botocore():
        raise CannotSign("signing for AWS needs botocore. Install the extra ctxpager[aws]")
    try:
        yield
    except CannotSign:
        raise
    except Exception as error:  # its text may quote what a credential process printed
        raise CannotSign(f"the proxy can't get AWS credentials ({type(error).__name__}). {_LOG_IN}") from None


def _find_credentials(profile: str | None = None) -> Any:
    """The first in botocore's chain. Raises `CannotSign` if it has none, and whatever a link of the chain raises."""
    from botocore.session import Session

    if credentials := Session(profile=profile).get_credentials():
        return credentials
    raise CannotSign(f"the proxy finds no AWS credentials. {_LOG_IN}")


def _may_stand_in(credentials: Any, signature: Signature) -> bool:
    """SSO and roles give each process a key of its own, so there it can only be seen that both are of a session."""
    ours = credentials.get_frozen_credentials()
    if ours.access_key == signature.key:
        return True
    return signature.is_temporary and bool(ours.token) and credentials.method not in _WRITTEN_DOWN
