"""The page store: the engine's records, one copy of each message, turn records and their indexes.

storage.py is the interface, and transaction.py what can be done through it. Other folders use nothing below those.
"""
