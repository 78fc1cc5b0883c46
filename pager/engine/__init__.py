"""The engine: from a request and the records of earlier ones to a view. It does no I/O and reads no clock."""
