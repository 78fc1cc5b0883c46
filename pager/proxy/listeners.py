"""The listening sockets. They are opened apart from the server, so that they can outlive its process."""

import errno
import os
import re
import socket
import ssl
from typing import NamedTuple, Self

from pager.core.errors import UserError
from pager.home.settings import TOKEN_VARIABLE, Settings
from pager.proxy.routes import is_loopback

_TOKEN = re.compile(r"[\w-]{16,}", re.ASCII)  # hard to guess, and needs no escaping in a URL


class Listeners(NamedTuple):
    base_url: socket.socket | None
    https: socket.socket | None

    @classmethod
    def open(cls, settings: Settings, *, is_gateway: bool = False) -> Self:
        """A gateway has users, or may get them, so it needs no shared token."""
        host, token = settings.host, settings.token
        remedy = f"Set {TOKEN_VARIABLE} to 16 or more letters and digits, such as `openssl rand -hex 16` prints."
        if not token and not is_gateway and not is_loopback(host):
            raise UserError(
                f"Other machines could reach {host or 'that address'}, so it needs a token. {remedy} Or add users."
            )
        if token and not _TOKEN.fullmatch(token):
            raise UserError(f"The token is too short or has odd characters. {remedy}")
        return cls(_listen(host, settings.port, "--port"), _listen(host, settings.https_port, "--https-port"))

    @property
    def sockets(self) -> list[socket.socket]:
        return [listener for listener in self if listener]

    @property
    def ports(self) -> list[int]:
        return [listener.getsockname()[1] for listener in self.sockets]


def tls_of(settings: Settings) -> ssl.SSLContext | None:
    """What the listeners prove themselves with, if they speak TLS."""
    certificate, key = settings.tls_certificate, settings.tls_key
    if not certificate:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")  # or OpenSSL would ask for one
    except OSError as error:
        cause = "they are not a certificate and its key" if isinstance(error, ssl.SSLError) else error.strerror
        remedy = "Give --tls-cert the chain and --tls-key the key, both in PEM and without a passphrase"
        raise UserError(f"Can't use {certificate} and {key or 'the key in it'} for TLS: {cause}. {remedy}.") from error
    return context


def url_of(listener: socket.socket, settings: Settings, login: str = "") -> str:
    return f"{'https' if settings.tls_certificate else 'http'}://{login}{authority_of(listener)}"


def authority_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _listen(host: str, port: int | None, flag: str) -> socket.socket | None:
    if port is None:
        return None
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=socket.SOMAXCONN)
    except (OSError, TypeError) as error:  # TypeError: a name that can't be encoded
        code = getattr(error, "errno", -1)
        if code < 0 or code in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
            raise UserError(f"{host} is not an address of this machine. Choose another with --host.") from error
        reason = "it is already in use" if code == errno.EADDRINUSE else os.strerror(code)
        raise UserError(f"Can't listen on port {port}: {reason}. Choose another with {flag}.") from error
