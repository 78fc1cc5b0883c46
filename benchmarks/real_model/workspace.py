"""The agent's two tools. They work on files in memory, so a model can touch nothing real."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Tool:
    """A tool whose parameters are all required strings."""

    name: str
    description: str
    parameters: tuple[str, ...]

    @property
    def schema(self) -> dict[str, Any]:
        properties = {name: {"type": "string"} for name in self.parameters}
        return {"type": "object", "properties": properties, "required": list(self.parameters)}


@dataclass(frozen=True)
class Call:
    """One use of a tool."""

    id: str
    tool: str
    arguments: dict[str, Any]


TOOLS = (
    Tool("Read", "Read a file.", ("file_path",)),
    Tool("Edit", "Replace one exact piece of text in a file.", ("file_path", "old_string", "new_string")),
)


class Workspace:
    """One attempt's copy of a project's files."""

    def __init__(self, files: dict[str, str]) -> None:
        self.files = dict(files)
        self.misquoted = False  # an edit quoted text that its file does not have

    def run(self, call: Call) -> str:
        """The result of a call. The proxy puts its own answer in place of this one for a recall."""
        if call.tool not in [tool.name for tool in TOOLS]:
            return f"Error: there is no tool named {call.tool}."
        path = str(call.arguments.get("file_path")).removeprefix("./")
        if path not in self.files:
            return f"Error: {path} does not exist."
        if call.tool == "Read":
            return "\n".join(f"{number}\t{line}" for number, line in enumerate(self.files[path].split("\n"), 1))
        return self._edit(path, str(call.arguments.get("old_string")), str(call.arguments.get("new_string")))

    def _edit(self, path: str, old: str, new: str) -> str:
        places = self.files[path].count(old)
        if not places:
            self.misquoted = True
            return "Error: old_string is not in the file."
        if places > 1:
            return "Error: old_string is in the file more than once."
        self.files[path] = self.files[path].replace(old, new)
        return f"{path} was changed."
