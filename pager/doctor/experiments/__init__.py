"""The experiments of `doctor --live`: each tests one assumption about an upstream that our savings rest on.

`assumptions` lists them, `caching` and `forms` hold the tests, and `bench` sends their requests. `observations` runs
them, and enters what they show in the engine's record of that upstream.
"""
