"""The engine, its wire dialects and page store, the proxy around them, and the command line."""
