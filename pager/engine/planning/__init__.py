"""The planner, and what it gives a pass to work with."""
