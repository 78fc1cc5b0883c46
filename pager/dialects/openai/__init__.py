"""OpenAI's two APIs, which many other servers speak too."""

from pager.dialects.openai.chat import Chat
from pager.dialects.openai.responses import Responses

__all__ = ["Chat", "Responses"]
