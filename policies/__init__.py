"""What to evict and when. Pure: no I/O, no wire format, and no import from the other packages."""
