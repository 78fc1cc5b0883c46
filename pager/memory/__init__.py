"""What outlasts a conversation: turn records, their index, what was learnt from faults, and memory files."""
