"""Anthropic's Messages API."""

from pager.dialects.messages.dialect import Messages

__all__ = ["Messages"]
