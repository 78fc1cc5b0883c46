"""What to evict and when. Pure: no I/O, no wire format, and no import from the other packages."""

from policies.interface import Action, Decision, Moment, Page, Policy, Quote

__all__ = ["Action", "Decision", "Moment", "Page", "Policy", "Quote"]
