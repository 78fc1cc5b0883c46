"""The clouds that sell Claude. A provider is no dialect, but an envelope around the Messages dialect.

It decides where a request goes (`table`), where the model's name is (`envelopes`), how a stream is framed (`frames`)
and how a request is signed (`signatures`).
"""
