from pathlib import Path


def overview() -> str:
    """The screen of `ctxpager --help`. It is data, so that no command is loaded for it."""
    return (Path(__file__).parents[1] / "data" / "overview.txt").read_text("utf-8")
