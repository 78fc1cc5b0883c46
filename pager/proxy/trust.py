"""Bundles of trusted certificates: one for the upstream, and those that add our CA to what the agent's tools trust.

Most of the variables that name a bundle replace a program's roots rather than add to them, so each of our bundles
holds all that its variable stood for before. A bundle is named by its content: runs with different environments can
share a home.
"""

import hashlib
import os
import re
import ssl
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

import certifi

from pager.home.folder import write_private, writing_to

BUNDLE_VARIABLES = ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
CODEX_BUNDLE = "CODEX_CA_CERTIFICATE"
SYSTEM_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem")
CERTIFICATE = re.compile(rb"-----BEGIN (?:TRUSTED )?CERTIFICATE-----[\w+/=\s]+-----END (?:TRUSTED )?CERTIFICATE-----")


def upstream_bundle(home: Path, environ: Mapping[str, str]) -> Path:
    """The public roots, the system's, and every CA that the user has named."""
    named = [certificate for name in (*BUNDLE_VARIABLES, CODEX_BUNDLE) for certificate in _read(environ.get(name))]
    return _bundle(home, _read(certifi.where()) + _system_roots() + _folder_roots(environ) + named)


def trusting(authority: Path, home: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """The variables that make Node, OpenSSL, httpx, requests and curl trust our CA as well."""
    node, openssl, requests, curl = (_read(environ.get(name)) for name in BUNDLE_VARIABLES)
    system, public = _system_roots(), _read(certifi.where())
    before = {
        "NODE_EXTRA_CA_CERTS": node,
        "SSL_CERT_FILE": (openssl or system or public) + _folder_roots(environ),
        "REQUESTS_CA_BUNDLE": requests or curl or public + system,
    }
    if curl:  # without it, curl reads SSL_CERT_FILE
        before["CURL_CA_BUNDLE"] = curl
    if codex := _read(environ.get(CODEX_BUNDLE)):  # likewise
        before[CODEX_BUNDLE] = codex
    return {name: str(_bundle(home, roots + _read(authority))) for name, roots in before.items()}


def _system_roots() -> list[bytes]:
    if sys.platform == "win32":
        roots = ssl.create_default_context().get_ca_certs(binary_form=True)
        return [ssl.DER_cert_to_PEM_cert(root).strip().encode() for root in roots]
    return next(filter(None, map(_read, (*SYSTEM_BUNDLES, ssl.get_default_verify_paths().openssl_cafile))), [])


def _folder_roots(environ: Mapping[str, str]) -> list[bytes]:
    return [root for folder in environ.get("SSL_CERT_DIR", "").split(os.pathsep) for root in _read(folder)]


def _read(source: str | Path | None) -> list[bytes]:
    """The certificates in a file or an OpenSSL folder, without any key that is kept beside them."""
    if not source:
        return []
    path = Path(source)
    try:
        if path.is_dir():
            return [certificate for file in sorted(path.glob("????????.[0-9]")) for certificate in _read(file)]
        return CERTIFICATE.findall(path.read_bytes())
    except OSError:
        return []


def _bundle(home: Path, certificates: Iterable[bytes]) -> Path:
    content = b"\n".join(dict.fromkeys(certificates)) + b"\n"
    path = home / "trust" / f"{hashlib.sha256(content).hexdigest()[:16]}.pem"
    with writing_to(home):
        if not path.exists() or path.read_bytes() != content:
            write_private(path, content)
    return path
