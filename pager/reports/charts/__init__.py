"""Charts for the pages that ctxpager makes. Plotly draws them in the browser, with no network.

A page holds `style()` and `script()`, and calls `ctxpager.draw(element, figure)` with a figure from `plots`.
"""

from pathlib import Path

_HERE = Path(__file__).parent


def script() -> str:
    from plotly.offline import get_plotlyjs

    return get_plotlyjs() + "\n" + (_HERE / "charts.js").read_text("utf-8")  # type: ignore[no-any-return]


def style() -> str:
    return (_HERE / "charts.css").read_text("utf-8")
