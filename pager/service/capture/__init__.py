"""Captures: what passed through the proxy, recorded for replay. docs/captures.md describes the format."""
