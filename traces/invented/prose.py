"""Sentences. None holds a code-like name unless it is given one, so that prose never causes a fault by accident."""

import math
from random import Random

from pager.core.plain import Json, Preamble

PROMPTS = (
    "`{name}` gives the wrong total when a crossing is cancelled. Can you find out why and fix it?",
    "Make `{name}` cope with an empty list, and add a test.",
    "The night boat is counted twice somewhere around `{name}`. Have a look.",
    "Why is `{name}` so slow on bank holidays? Speed it up if it's easy.",
    "Next: `{name}` should leave out anything that has expired.",
    "Review says `{name}` rounds too early. Please check, and mend it if so.",
    "ok, now the same for `{name}`",
    "The harbour office saw a negative figure from `{name}` this morning. That should never happen.",
)
TASKS = ("Find the cause", "Read the callers", "Change the calculation", "Cover it with a test", "Run the whole suite")

_SUBJECTS = (
    "the total", "the second loop", "the caller", "the nightly import", "the cached value", "this branch",
    "the fixture", "the early return", "the default", "the summary row", "the retry", "the sort order",
)  # fmt: skip
_CLAIMS = (
    "is computed before the cancelled rows are dropped", "assumes that the list is never empty",
    "uses local time where the rest uses the port's", "only matters on the last crossing of the day",
    "looks right, so the cause is further up", "is shared with the booking desk and has to keep its shape",
    "rounds each item instead of the sum", "hides the error that we want to see", "runs once for every passenger",
    "is already covered by a test", "can stay as it is", "depends on the order in which the rows arrive",
)  # fmt: skip
_OPENINGS = ("", "", "", "so ", "it seems that ", "on a second look, ", "as expected, ", "note that ", "if so, ")

_WHEN = (
    "Before you change a file", "When a command fails", "If the request is unclear", "In a large repository",
    "When the output is long", "Before you report back", "If two steps are independent", "When a test is flaky",
    "If a path does not exist", "While a task is open", "When you are interrupted", "If the user disagrees",
)  # fmt: skip
_ADVICE = (
    "look at how the code nearby does the same job, and follow it", "say what you saw and what you will try next",
    "prefer the smallest step that tells you something new", "keep to what was asked, and mention the rest",
    "check the result instead of assuming it", "name the file and the line, so that the reader can find it",
    "leave alone whatever you did not create", "search first, and read only the part that matters",
)  # fmt: skip
_TOOLS = {
    "Bash": ("Runs a shell command.", "command", "description"),
    "Glob": ("Lists the files that match a pattern.", "pattern", "path"),
    "Grep": ("Searches files for a regular expression.", "pattern", "path"),
    "Read": ("Shows a file with numbered lines.", "file_path"),
    "Edit": ("Replaces one passage of a file.", "file_path", "old_string", "new_string"),
    "Write": ("Creates or overwrites a file.", "file_path", "content"),
    "TodoWrite": ("Replaces the list of open tasks.", "todos"),
    "Agent": ("Hands a task to a subagent.", "prompt", "description"),
    "AskUserQuestion": ("Puts a question to the user.", "question"),
    "NotebookEdit": ("Replaces a cell of a notebook.", "notebook_path", "new_source"),
    "WebFetch": ("Fetches a web page.", "url", "prompt"),
    "WebSearch": ("Searches the web.", "query"),
}


def skewed(random: Random, median: float, ninetieth: float) -> int:
    """A log-normal size with the given percentiles, cut off far out in its tail."""
    size = random.lognormvariate(math.log(median), math.log(ninetieth / median) / 1.28)
    return max(1, round(min(size, 5 * ninetieth)))


def remarks(random: Random, length: int) -> str:
    """About `length` characters of an agent's talk, in whole sentences."""
    return " ".join(
        f"{random.choice(_OPENINGS)}{random.choice(_SUBJECTS)} {random.choice(_CLAIMS)}.".capitalize()
        for _ in range(max(1, length // 62))
    )


def preamble() -> Preamble:
    """A system prompt and tools of some 70 KB, the same for every seed as they are for every session of a client."""
    random = Random(0)

    def rules(count: int) -> str:
        return "\n".join(f"- {random.choice(_WHEN)}, {random.choice(_ADVICE)}." for _ in range(count))

    def tool(name: str, purpose: str, *fields: str) -> Json:
        properties = {field: {"type": "array" if field == "todos" else "string"} for field in fields}
        schema = {"type": "object", "properties": properties, "required": [fields[0]]}
        return {"name": name, "description": f"{purpose}\n\n{rules(50)}", "input_schema": schema}

    system = ["You are a coding agent at work in the user's repository.", f"# How to work\n{rules(240)}"]
    tools = [tool(name, *about) for name, about in _TOOLS.items()]
    return Preamble([{"type": "text", "text": text} for text in system], tools)
