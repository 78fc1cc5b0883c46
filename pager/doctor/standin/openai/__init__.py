"""A stand-in for OpenAI's Responses and Chat Completions APIs.

Its model writes replies as for the Messages stand-in, so one script serves all three.
"""

from pager.doctor.standin.openai.api import OpenAiApi, error_body
from pager.doctor.standin.openai.streams import stream

__all__ = ["OpenAiApi", "error_body", "stream"]
