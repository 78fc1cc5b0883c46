"""Searching a policy's parameters on some conversations, and judging the best on others."""
