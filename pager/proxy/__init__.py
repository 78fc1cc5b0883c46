"""The proxy around the engine. Only `server`, `layers` and `addon` import mitmproxy, which takes most of a second."""
