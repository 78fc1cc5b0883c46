"""The SDK's client for the API that a capture was made with: Anthropic's own, or a provider's."""

import os
from importlib.util import find_spec
from typing import Any

import anthropic

from pager.core.errors import UserError
from pager.dialects.providers.table import PROVIDERS
from replay.extras import require

_GOOGLE_TOKEN = "CLOUDSDK_AUTH_ACCESS_TOKEN"


def client_for(provider: str, region: str) -> anthropic.Anthropic:
    """It logs in as the SDK does. `region` is needed for Vertex."""
    if not provider:
        client = anthropic.Anthropic()
        if not (client.api_key or client.auth_token):
            raise UserError("The probe asks the real API, and needs a key. Set ANTHROPIC_API_KEY.")
        return client
    if provider not in PROVIDERS:
        raise UserError("These captures are of a provider that a newer ctxpager knows. Upgrade to probe them.")
    known, options = PROVIDERS[provider], _vertex_options(region) if provider == "vertex" else {}
    if known.service:
        require("aws", f"`ctxpager probe` through {known.title}")
    try:
        made: anthropic.Anthropic = getattr(anthropic, known.sdk_client)(**options)
    except (anthropic.AnthropicError, ValueError) as error:  # its words name the variables to set
        raise UserError(f"The probe asks {known.title}, as the captures did. {error}") from error
    return made


def name_at(provider: str, model: str) -> str:
    """A captured model's name, as the provider knows it."""
    return model.rpartition("/")[2] if provider == "vertex" else model


def remedy_for(provider: str) -> str:
    if provider:
        return f"Check your login to {PROVIDERS[provider].title} and its region, or try later."
    return "Check ANTHROPIC_API_KEY and ANTHROPIC_BASE_URL, or try later."


def _vertex_options(region: str) -> dict[str, Any]:
    token = os.environ.get(_GOOGLE_TOKEN)
    if not token and not (find_spec("google") and find_spec("google.auth")):
        raise UserError(f"The probe needs a login to Google. Install anthropic[vertex], or set {_GOOGLE_TOKEN}.")
    return {"access_token": token, "region": region}
