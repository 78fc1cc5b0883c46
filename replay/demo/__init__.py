"""The demo: one generated conversation, played to the stand-in API directly and through the real proxy."""
