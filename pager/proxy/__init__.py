"""The proxy around the engine.

mitmproxy takes most of a second to import, so what the launcher needs is kept free of it: `authority`, `listeners`,
`routes` and `trust`.
"""
