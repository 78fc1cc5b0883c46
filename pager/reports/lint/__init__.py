"""Checking the memory files that agents load at every start. Nothing here writes a file."""
