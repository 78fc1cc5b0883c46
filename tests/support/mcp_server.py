"""A real MCP server of 100 tools, over stdio."""

from itertools import product

from mcp.server import MCPServer

VERBS = ("create", "delete", "rename", "archive", "export", "inspect", "approve", "assign", "merge", "restore")
THINGS = ("ticket", "sprint", "label", "milestone", "invoice", "refund", "coupon", "customer", "report", "contract")


def action(verb, thing):
    def act(key: str, reason: str = "", notify: bool = False) -> str:
        return f"{verb} {thing} {key}: done"

    return act


if __name__ == "__main__":
    server = MCPServer("office")
    for verb, thing in product(VERBS, THINGS):
        description = f"{verb.title()} one {thing} by its key. " + "The change is made at once and written down. " * 4
        server.add_tool(action(verb, thing), f"{verb}_{thing}", description=description, structured_output=False)
    server.run()
