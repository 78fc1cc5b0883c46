"""The certificate authority of HTTPS mode. It can vouch for API hosts only, and enters no system's trust store."""

import ipaddress
import secrets
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from pager.core.errors import UserError
from pager.core.history import digest
from pager.home.folder import write_private, writing_to
from pager.home.settings import API_HOST

KEY_FILE = "mitmproxy-ca.pem"  # the key, then the certificate, under the name that mitmproxy looks for
CERTIFICATE_FILE = "ca.pem"
LIFETIME = timedelta(days=3650)
PEM = serialization.Encoding.PEM


def ensure_authority(home: Path, hosts: Sequence[str] = (API_HOST,)) -> Path:
    """The path of the CA's certificate, which is made on first use. Its key is beside it."""
    folder = home / ("ca" if tuple(hosts) == (API_HOST,) else f"ca-{digest(*hosts)[:4].hex()}")
    if not (folder / KEY_FILE).exists():
        with writing_to(home), tempfile.TemporaryDirectory(dir=home) as scratch:
            draft = Path(scratch, "ca")
            key, certificate = _generate(hosts)
            write_private(draft / KEY_FILE, key + certificate)
            write_private(draft / CERTIFICATE_FILE, certificate)
            try:
                draft.rename(folder)
            except OSError:  # of several processes that start at once, the first wins and all use its CA
                if not folder.exists():
                    raise
    if not _is_usable(folder):
        raise UserError(f"The certificate authority is damaged or has expired. Delete {folder} to get a new one.")
    return folder / CERTIFICATE_FILE


def _is_usable(folder: Path) -> bool:
    try:
        both = (folder / KEY_FILE).read_bytes()
        serialization.load_pem_private_key(both, None)
        certificate = x509.load_pem_x509_certificate(both)
        published = x509.load_pem_x509_certificate((folder / CERTIFICATE_FILE).read_bytes())
    except (OSError, ValueError, TypeError):
        return False
    return certificate == published and certificate.not_valid_after_utc > datetime.now(UTC)


def _generate(hosts: Sequence[str]) -> tuple[bytes, bytes]:
    key = ec.generate_private_key(ec.SECP256R1())
    # Verifiers look an issuer up by name, so the CAs of two homes must not share one.
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"ctxpager {secrets.token_hex(4)}")])
    start = datetime.now(UTC) - timedelta(days=2)
    only_the_api = x509.NameConstraints(
        permitted_subtrees=[x509.DNSName(host) for host in hosts],
        excluded_subtrees=[x509.IPAddress(ipaddress.ip_network(everything)) for everything in ("0.0.0.0/0", "::/0")],
    )
    only_signing = x509.KeyUsage(
        key_cert_sign=True,
        crl_sign=True,
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + LIFETIME)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(only_the_api, critical=True)
        .add_extension(only_signing, critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    secret = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return secret, certificate.public_bytes(PEM)
