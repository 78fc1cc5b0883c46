"""A replay for people and for programs: on a terminal, as JSON, as CSV and as a page."""
