"""A short report, for the terminal and as a page: a headline, one table, some notes and a plot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console
from rich.text import Text

from pager.core.formatting import printable
from replay.reports import page, screen, wording

_TEMPLATE = Path(__file__).with_name("brief.html")


@dataclass(frozen=True)
class Brief:
    topic: str
    subject: str
    headline: str
    titles: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[tuple[str, str]] = ()
    plot: Sequence[str] = ()  # the terminal's
    caveat: str = wording.CAVEAT

    def show(self) -> None:
        console = Console(highlight=False)
        screen.line(console, self.topic, self.subject)
        console.print(Text(printable(self.headline), "bold"))
        console.print()
        console.print(screen.table(self.titles, self.rows))
        console.print()
        for line in [*self.plot, ""] if self.plot else ():
            console.print(Text(printable(line)), no_wrap=True, overflow="crop")
        for topic, note in self.notes:
            screen.line(console, topic, note)
        console.print(Text(self.caveat, "dim"))

    def write(self, path: Path, figures: Mapping[str, object]) -> None:
        """The figures are Plotly's, by title."""
        page.save(page.fill(_TEMPLATE, brief=self, figures=figures), path)
