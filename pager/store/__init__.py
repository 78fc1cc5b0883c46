"""The page store: the engine's records and one copy of each message, in LMDB."""
