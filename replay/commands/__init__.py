"""The commands that replay adds to `ctxpager`, through the entry-point group `ctxpager.commands`."""
