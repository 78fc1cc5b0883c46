"""The engine with its store, its clock and its bytes: all that a proxy needs, and nothing of how it is connected."""
