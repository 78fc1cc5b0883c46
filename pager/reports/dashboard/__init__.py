"""A local, live and read-only page."""
