"""An audit's figures. The fields are the keys of `audit --json`, defined in docs/audit.md."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import accumulate

import msgspec

from pager.core.tool_names import is_mcp, split_name
from replay.audit.breaks import Break
from replay.audit.contents import INPUTS, RESULTS, TOOLS, Part
from replay.audit.conversation import Account, Audit
from replay.audit.lifetimes import Writes
from replay.corpus import Corpus
from replay.measures.assumptions import AssumedTools, assumed_tools
from replay.measures.tally import ratio

FORMAT = 1


class Share(msgspec.Struct):
    name: str
    tokens: int  # over all calls
    context: float  # its share of those
    dollars: float | None


class Cause(msgspec.Struct):
    cause: str
    breaks: int
    tokens: int
    dollars: float | None


class Amplification(msgspec.Struct):
    """The number of calls that carry a tool result."""

    median: int
    by_tokens: float


class Findings(msgspec.Struct):
    format: int
    tokenizer: str  # the name of tiktoken's vocabulary, or "estimate"
    api_factors: dict[str, float]
    prices_as_of: str
    conversations: int
    unpriced: int
    calls: int
    dollars: float | None
    parts: list[Share]
    results_by_tool: list[Share]
    inputs_by_tool: list[Share]
    amplification: Amplification
    duplicate_results: int
    duplicates: Share
    unused_tools: list[Share] | None  # None if no trace recorded its tools
    lazy_tools: list[Share]  # by server
    lazy_built_ins: list[Share]  # by tool
    assumed_tools: AssumedTools
    hour_writes: Writes
    pause_rewrites: Writes
    break_causes: list[Cause]
    breaks: list[Break]
    skipped: list[str]
    warnings: dict[str, int]


def audit(corpus: Corpus, work: Audit) -> Findings:
    total = Account()
    for account in corpus.map(work):
        total.add(account)
    parts, everything = list(total.tokens | total.dollars), sum(total.tokens.values())
    priced = total.unpriced < total.conversations

    def share(name: str, members: list[Part]) -> Share:
        tokens = sum([total.tokens.get(part, 0) for part in members])
        dollars = sum([total.dollars.get(part, 0) for part in members])
        return Share(name, round(tokens), ratio(tokens, everything), dollars if priced else None)

    def split(members: Iterable[Part], key: Callable[[Part], str] = lambda part: part.tool) -> list[Share]:
        shares = [share(name, group) for name, group in _grouped(members, key).items()]
        return sorted(shares, key=lambda each: -each.tokens)

    results, tools = [part for part in parts if part.name == RESULTS], [part for part in parts if part.name == TOOLS]
    lazy = [part for part in parts if part.lazy]
    causes = [
        Cause(
            cause, len(group), sum([b.tokens for b in group]), sum([b.dollars or 0 for b in group]) if priced else None
        )
        for cause, group in _grouped(total.breaks, lambda each: each.cause).items()
    ]
    return Findings(
        FORMAT,
        tokenizer=work.counting.vocabulary or "estimate",
        api_factors={kind.name.lower().removeprefix("tool_"): factor for kind, factor in work.counting.factors.items()},
        prices_as_of=work.models.as_of.isoformat(),
        conversations=total.conversations,
        unpriced=total.unpriced,
        calls=total.calls,
        dollars=share("", parts).dollars,
        parts=split(parts, lambda part: part.name),
        results_by_tool=split(results),
        inputs_by_tool=split([part for part in parts if part.name == INPUTS]),
        amplification=Amplification(_median(total), ratio(share("", results).tokens, total.result_tokens)),
        duplicate_results=total.duplicates,
        duplicates=share("duplicates", [part for part in results if part.duplicate]),
        unused_tools=split([part for part in tools if part.tool not in total.called]) if tools else None,
        lazy_tools=split([part for part in lazy if is_mcp(part.tool)], lambda part: split_name(part.tool)[0]),
        lazy_built_ins=split([part for part in lazy if not is_mcp(part.tool)]),
        assumed_tools=assumed_tools(total.assumed_tools),
        hour_writes=total.hour_writes,
        pause_rewrites=total.pause_rewrites,
        break_causes=sorted(causes, key=_dearest),
        breaks=sorted(total.breaks, key=_dearest),
        skipped=corpus.skipped,
        warnings=dict(total.warnings) | dict(corpus.warnings.most_common()),
    )


def _grouped[T](items: Iterable[T], key: Callable[[T], str]) -> dict[str, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _median(account: Account) -> int:
    times = sorted(account.times_sent)
    running = zip(times, accumulate([account.times_sent[each] for each in times]), strict=True)
    return next((each for each, results in running if 2 * results >= account.times_sent.total()), 0)


def _dearest(each: Break | Cause) -> tuple[float, int]:
    return -(each.dollars or 0), -each.tokens
