"""Whether a real model can still work when its pages are out. See docs/real-model.md.

    agent ──▶ ctxpager serve ──▶ relay ──▶ llama-server, or any other

`answers` grades the model under each preset, and `counts` holds `ctxpager status` to the server's own token counts.
"""
