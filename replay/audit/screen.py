"""An audit on the terminal."""

from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from pager.core.formatting import count, dollars
from replay.audit.contents import RESULTS
from replay.audit.findings import Findings, Share
from replay.audit.lifetimes import Writes
from replay.measures.tally import ratio
from replay.reports.screen import HEIGHT, line, table
from replay.reports.wording import assumed, thousands, unpriced

_TOOLS = 3
_CAUSES = 3
_SMALLEST = 0.005  # a smaller part of the context gets no row
_CAUSE_TITLES = ("Cache breaks", "count", "tokens", "extra cost")
_BREAK_TITLES = ("Conversation", "likely cause", "call", "pause", "tokens", "extra cost")


def show(console: Console, findings: Findings) -> None:
    bill = f", {dollars(findings.dollars)} at list prices of {findings.prices_as_of}"
    if findings.dollars is None:
        bill = ""
    line(console, "Audit", f"{count(findings.conversations, 'conversation')}, {count(findings.calls, 'call')}{bill}")
    parts, remarks = list(_parts(findings)), list(_remarks(findings))
    console.print(table(("Part", "context", "per call", "cost", "bill"), parts))
    spare = HEIGHT - 4 - len(parts) - len(remarks)  # the first line, the last and two of titles are the four
    if causes := findings.break_causes[: min(max(spare, 1), _CAUSES)]:
        rows = [(each.cause, f"{each.breaks:,}", thousands(each.tokens), dollars(each.dollars)) for each in causes]
        console.print(table(_CAUSE_TITLES, rows))
    for topic, sentence in remarks:
        line(console, topic, sentence)
    console.print(Text(_method(findings), "dim"))


def list_breaks(console: Console, findings: Findings) -> None:
    rows = [
        (
            each.conversation,
            each.cause,
            str(each.call),
            f"{each.pause:,} s",
            thousands(each.tokens),
            dollars(each.dollars),
        )
        for each in findings.breaks
    ]
    console.print(table(_BREAK_TITLES, rows, words=2) if rows else "The cache never broke.")


def _parts(findings: Findings) -> Iterator[tuple[str, ...]]:
    def row(name: str, share: Share) -> tuple[str, ...]:
        size = (f"{share.context:.0%}", thousands(share.tokens / findings.calls)) if share.tokens else ("", "")
        of_bill = f"{ratio(share.dollars or 0, findings.dollars):.0%}" if findings.dollars else "-"
        return name, *size, dollars(share.dollars), of_bill

    for part in findings.parts:
        if part.context >= _SMALLEST or (part.dollars and not part.tokens):
            yield row(part.name, part)
            if part.name == RESULTS:
                yield from (row(f"  {tool.name}", tool) for tool in findings.results_by_tool[:_TOOLS])


def _remarks(findings: Findings) -> Iterator[tuple[str, str]]:
    extra = sum([cause.dollars or 0 for cause in findings.break_causes])
    cost = f", {dollars(extra)} extra" if findings.dollars is not None else ""
    yield "Breaks", f"{len(findings.breaks):,} in all{cost}; --breaks lists each" if findings.breaks else "none"
    lifetimes = {"first writes for 1h": findings.hour_writes, "pauses under 1h": findings.pause_rewrites}
    if costs := [f"{name}: {_extra(writes)}" for name, writes in lifetimes.items() if writes.calls]:
        yield "Lifetime", "; ".join(costs)
    if (sent := findings.amplification).median:
        yield (
            "Resent",
            f"the median result is sent {count(sent.median, 'time')}; by size, {sent.by_tokens:.0f}",
        )
    yield "Repeats", f"{count(findings.duplicate_results, 'duplicate result')}: {_weight([findings.duplicates])}"
    if unused := findings.unused_tools:
        names = ", ".join([tool.name for tool in unused[:_TOOLS]]) + (", ..." if len(unused) > _TOOLS else "")
        yield "Unused", f"{count(len(unused), 'tool')} ({names}): {_weight(unused)}"
    elif unused is not None:
        yield "Unused", "every tool was called"
    elif not findings.assumed_tools.conversations:  # or else the note on those says as much
        yield "Unused", "unknown: these traces don't record their tools"
    if lazy := findings.lazy_tools:
        yield "Lazy", f"ctxpager would defer the tools of {count(len(lazy), 'MCP server')}: {_weight(lazy)}"
    if lazy := findings.lazy_built_ins:
        yield "Lazy", f"ctxpager could defer {count(len(lazy), 'built-in tool')}: {_weight(lazy)}"
    yield from assumed(findings.assumed_tools)
    if findings.unpriced:
        yield "Unpriced", unpriced(findings.unpriced)


def _extra(writes: Writes) -> str:
    return f"{thousands(writes.tokens)} tokens" if writes.dollars is None else f"{dollars(writes.dollars)} extra"


def _weight(shares: list[Share]) -> str:
    cost = f", {dollars(sum([share.dollars or 0 for share in shares]))}" if shares[0].dollars is not None else ""
    return f"{sum([share.context for share in shares]):.1%} of the context{cost}"


def _method(findings: Findings) -> str:
    if findings.tokenizer == "estimate":
        method = "estimated by length (tiktoken has no vocabulary here)"
    else:
        method = f"counted with tiktoken ({findings.tokenizer})"
    return f"Sizes are {method}, {'corrected by the API and ' if findings.api_factors else ''}fit to usage."
