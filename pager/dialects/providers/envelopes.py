"""What a path says of a request, on the providers that have paths of their own. The body is that of Messages."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from pager.dialects.providers.table import REGION

_MESSAGES, _COUNT = "/v1/messages", "/v1/messages/count_tokens"
_BEDROCK = re.compile(r"/model/(?P<model>[^/]+)/invoke(?:-with-response-stream)?$")
_VERTEX = re.compile(
    rf"/projects/[^/]+/locations/(?P<region>{REGION})"
    r"/publishers/anthropic/models/(?P<model>[^/]+):(?:streamRawPredict|rawPredict)$"
)


class Envelope(NamedTuple):
    """What stands around one request."""

    provider: str
    endpoint: str  # the one of the Messages API that it stands for
    model: str  # empty if the body names it
    region: str = ""

    @property
    def model_prefix(self) -> str:
        """Makes the region part of the model's name, as it is on Bedrock: it has its own cache and its own prices."""
        return f"{self.provider}/{self.region}/" if self.region else ""


def envelope_of(path: str) -> Envelope | None:
    """None for any other path. Gateways put their own beginnings before these."""
    path = path.partition("?")[0]
    if found := _BEDROCK.search(path):
        return Envelope("bedrock", _MESSAGES, unquote(found["model"]))
    if found := _VERTEX.search(path):
        if found["model"] == "count-tokens":
            return Envelope("vertex", _COUNT, "", found["region"])
        return Envelope("vertex", _MESSAGES, unquote(found["model"]), found["region"])
    return None
