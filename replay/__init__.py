"""The engine run on traces: bill, faults, bounds, tuning and reports."""
