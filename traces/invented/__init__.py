"""The made-up material of generated traces: the code of a ferry company, and an agent that works on it."""
