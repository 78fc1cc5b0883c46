"""Playing a trace against the engine and the cache model. It does no I/O."""
