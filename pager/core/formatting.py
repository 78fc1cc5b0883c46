"""Figures in words. The status line uses it, so it imports nothing."""

SHORT_ID = 8  # characters of a conversation's id that are shown
ESTIMATE = "Savings are net of every edit, miss and recall, at API list prices. The side without paging is an estimate."


def printable(text: str) -> str:
    """Text from elsewhere, with nothing in it that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def visible(text: str) -> str:
    """Many lines of it, with each control character spelt out."""
    return "".join(each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in text)


def shortened(text: str, most: int) -> str:
    """At most so many characters of it."""
    return text if len(text) <= most else f"{text[: most - 3]}..."


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def thousands(tokens: int) -> str:
    return f"{tokens / 1000:,.0f}k" if abs(tokens) > 500 else str(tokens)


def dollars(amount: float | None) -> str:
    """An amount of money, wherever one is shown. Less than a cent gets four places, and an unknown amount a dash."""
    if amount is None:
        return "-"
    size = round(abs(amount), 4)
    sign = "-" if amount < 0 < size else ""
    return f"{sign}${size:.4f}" if 0 < size < 0.01 else f"{sign}${size:,.2f}"


def saving(share: float | None, amount: float | None) -> str:
    """The amount may be of only some of the calls, and so can point the other way."""
    if share is None:
        return "-"
    money = "" if amount is None else f" ({dollars(-amount if share < 0 else amount)})"
    return f"{'lost' if share < 0 else 'saved'} {abs(share):.1%}{money}"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"


def columns(rows: list[list[str]], left: tuple[int, ...] = (0,)) -> list[str]:
    """Lines of a table, whose other columns are figures."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(cell.ljust(widths[i]) if i in left else cell.rjust(widths[i]) for i, cell in enumerate(row)).rstrip()
        for row in rows
    ]
