"""Searching the definitions of tools."""
