"""Edits: the ways in which what we send can differ from what the client sent.

A step lists by name those that are in force. The accounts, the breaker and the reports read that list.
"""

import enum


class Edit(enum.StrEnum):
    """The names that some other code refers to. A pass may give its edit any other name, with no line here."""

    PAGES = "pages"  # some are out
    CUTS = "cuts"  # a result was shortened on arrival
    ANSWERS = "answers"  # a result is ours: a page that was recalled, or tools that were found
    NOTICES = "notices"  # the model is told something around a compaction
    RECALL = "recall"  # the recall tool is declared
    TOOLS = "tools"  # some of the client's are deferred, or stubs stand in for them
    THINKING = "thinking"  # some is left out
    MARKER = "marker"  # a cache marker of our own
    LIFETIME = "lifetime"  # a marker has another time to live than the client gave it
