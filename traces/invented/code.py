"""Python modules, invented as they are first opened. A module's code-like names all hold its own stem."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, product
from random import Random

from traces.invented.prose import remarks, skewed

ROOT = "/home/sam/ferry"

_AREAS = ("booking", "harbour", "billing", "fleet", "reports")
_THINGS = (
    "berth", "cabin", "cargo", "crew", "crossing", "deck", "fare", "fuel", "gangway", "lane", "luggage", "meal",
    "mooring", "pilot", "ramp", "refund", "route", "season", "ticket", "tide", "trailer", "vessel", "voucher", "wharf",
)  # fmt: skip
_ASPECTS = (
    "audit", "budget", "calendar", "charges", "forecast", "history", "limits", "manifest", "notices", "quota",
    "roster", "rules", "status", "summary", "totals", "waitlist",
)  # fmt: skip
_VERBS = ("load", "check", "merge", "price", "split", "count", "rank", "close", "adjust", "export", "settle", "hold")
_FIELDS = ("amount", "weight", "seats", "length", "deposit", "delay", "margin", "tax", "draught", "minutes")
_STATEMENTS = (
    "{a} = sum(row.{b} for row in {stem}_rows if row.{a} > {n})",
    "{stem}_rows = [row for row in {stem}_rows if row.{a} < {n}]",
    "if len({stem}_rows) > {n}:\n        raise ValueError('too much {a} for one sailing: over {n}')",
    "{a} = round(port.rate('{b}', day) * {n} / 100, 2)",
    "for row in {stem}_rows[:{n}]:\n        row.{a} = max(row.{a}, row.{b} - {n})",
    "log.debug('{stem}: %s rows with {a} above {n}', len({stem}_rows))",
    "{stem}_rows.sort(key=lambda row: (row.{a}, row.{b} % {n}))",
)


@dataclass(slots=True)
class Module:
    stem: str
    path: str
    functions: dict[str, list[str]]  # name -> the statements of its body

    @property
    def test_path(self) -> str:
        return f"tests/test_{self.stem}.py"

    def source(self, name: str) -> str:
        body = "".join(f"    {statement}\n" for statement in self.functions[name])
        return f"def {name}(port, day, {self.stem}_rows):\n{body}    return {self.stem}_rows\n"

    def listing(self) -> str:
        text = "import logging\n\nlog = logging.getLogger(__name__)\n\n\n" + "\n\n".join(
            map(self.source, self.functions)
        )
        return "\n".join(f"{number}\t{line}" for number, line in enumerate(text.splitlines(), 1))


class CodeBase:
    def __init__(self, random: Random) -> None:
        self._random = random
        self._stems = self._endless_stems()

    def new_module(self) -> Module:
        random, stem = self._random, next(self._stems)
        names = [f"{verb}_{stem}_{field}" for verb, field in product(_VERBS, _FIELDS)]
        functions = {name: self.body(stem) for name in random.sample(names, skewed(random, 6, 20))}
        return Module(stem, f"{ROOT}/{random.choice(_AREAS)}/{stem}.py", functions)

    def body(self, stem: str) -> list[str]:
        random = self._random
        body = [f"# {remarks(random, 60)}"]
        for statement in random.sample(_STATEMENTS, random.randint(2, 6)):
            a, b = random.sample(_FIELDS, 2)
            body.append(statement.format(stem=stem, a=a, b=b, n=random.randint(2, 999)))
        return body

    def tests(self, module: Module) -> str:
        random = self._random
        return "\n\n".join(
            f"def test_{name}_case{case}(port, day, rows):\n"
            f"    # {remarks(random, 60)}\n"
            f"    result = {name}(port, day, rows[:{random.randint(1, 40)}])\n"
            f"    assert sum(row.{random.choice(_FIELDS)} for row in result) == {random.randint(0, 9999)}\n"
            for case, name in enumerate(random.choices(list(module.functions), k=skewed(random, 11, 35)))
        )

    def _endless_stems(self) -> Iterator[str]:
        pairs = list(product(_THINGS, _ASPECTS))
        for lap in count(1):
            self._random.shuffle(pairs)
            yield from (f"{thing}_{aspect}{lap if lap > 1 else ''}" for thing, aspect in pairs)
