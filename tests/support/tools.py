"""Invented MCP servers, whose tools are large enough to be deferred."""

from tests.support.wire import FIND_TOOLS, Use

VERBS = ("create", "delete", "rename", "archive", "export")
THINGS = {
    "tracker": ("ticket", "sprint", "label", "milestone"),
    "billing": ("invoice", "refund", "coupon", "customer"),
    "garden": ("seedling", "sprinkler", "greenhouse", "harvest"),
    "library": ("book", "loan", "shelf", "reader"),
}
_TRAP = f"<tool_use_error>Error: No such tool available: {FIND_TOOLS}</tool_use_error>"


def tool(name, description="", **properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)[:1]}
    return {"name": name, "description": description, "input_schema": schema}


def server(name):
    """Twenty tools, of about 6,000 tokens in all."""
    return [
        tool(
            f"mcp__{name}__{verb}_{thing}",
            f"{verb.title()} one {thing}. " + "The change is made at once and is written down. " * 14,
            id={"type": "string", "description": f"Which {thing}"},
            force={"type": "boolean"},
        )
        for thing in THINGS[name]
        for verb in VERBS
    ]


def servers(*names):
    return [each for name in names for each in server(name)]


def find(query, appended=""):
    return Use(FIND_TOOLS, {"query": query}, _TRAP + appended, True)
