"""What the engine remembers between requests, and how a request finds it."""
