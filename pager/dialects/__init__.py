"""Wire formats. Nothing outside this package knows one."""
