"""What a request's AWS signature (SigV4) says of it."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from pager.dialects.providers.table import REGION

TOKEN_HEADER = "x-amz-security-token"
_AUTHORIZATION = re.compile(
    rf"AWS4-HMAC-SHA256 +Credential=(?P<key>[^/ ]+)/\d{{8}}/(?P<region>{REGION})/(?P<service>[\w-]+)/aws4_request,"
    r" *SignedHeaders=[^,]*, *Signature=(?P<digest>\w+)"
)


class Signature(NamedTuple):
    """A client's own. It covers the host and the body, so it is void once either has changed."""

    key: str  # the id of the access key
    region: str
    service: str
    digest: str
    is_temporary: bool  # the key is of a session, as with SSO or a role


def signature_of(headers: Mapping[str, str]) -> Signature | None:
    """None for a request with any other login, or none."""
    if found := _AUTHORIZATION.match(headers.get("authorization", "")):
        return Signature(found["key"], found["region"], found["service"], found["digest"], TOKEN_HEADER in headers)
    return None
