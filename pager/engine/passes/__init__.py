"""The passes, each of which proposes one kind of edit. order.py lists them. See docs/engine.md to add one."""
