"""An audit as rows, for `--csv`."""

from msgspec.structs import asdict

from replay.audit.breaks import Break
from replay.audit.findings import Findings, Share
from replay.reports.tables import Table


def shares(findings: Findings) -> Table:
    """Each under its key in the JSON. The `parts` add up to the whole, and the other rows lie within them."""
    groups = {
        "parts": findings.parts,
        "results_by_tool": findings.results_by_tool,
        "inputs_by_tool": findings.inputs_by_tool,
        "duplicates": [findings.duplicates],
        "unused_tools": findings.unused_tools or [],
        "lazy_tools": findings.lazy_tools,
        "lazy_built_ins": findings.lazy_built_ins,
    }
    rows = [{"group": name, **asdict(share)} for name, members in groups.items() for share in members]
    return Table(["group", *Share.__struct_fields__], rows)


def breaks(findings: Findings) -> Table:
    return Table.of(Break, findings.breaks)
