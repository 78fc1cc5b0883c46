"""How soon the dashboard shows its charts in Chromium, on a store of 1,000 conversations and 200,000 pages.

python -m benchmarks.dashboard [HOME]

The store is made in HOME unless one is there. Every run has a new server and a new browser profile, so nothing is warm.
A time runs from the start of the navigation to the frame in which the chart is painted, and the median is given.
"""

import json
import os
import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.status import CONVERSATIONS, conversation
from pager.store.opening import open_storage
from tests.support.browser import chromium, served
from tests.support.stores import name

RUNS = 5
CHARTS = {
    "the first page's chart": ("", "#savings .bar"),
    "a conversation's blocks, by its own address": (f"#{name(0)}", "#rows details"),
    "a conversation's chart, by its own address": (f"#{name(0)}", "#context .scatterlayer"),
}
WATCH = """new MutationObserver(() => document.querySelector(%s)
    && requestAnimationFrame(() => window.painted ??= performance.now())
).observe(document, {subtree: true, childList: true})"""


def fill(home):
    """Without the page index, which the dashboard does not read."""
    with closing(open_storage(home)) as storage:
        for number in range(CONVERSATIONS):
            backlog = conversation(number, time.time())
            storage.write(lambda transaction: backlog.write(transaction, time.time()))  # noqa: B023 (called at once)


def seconds_until(browser, address, selector):
    with closing(browser.new_page()) as page:
        page.set_default_timeout(0)
        page.add_init_script(WATCH % json.dumps(selector))
        page.goto(address)
        return page.wait_for_function("() => window.painted").json_value() / 1000


def main(home):
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every run would compile the source
    if not (home / "store").exists():
        fill(home)
    with chromium() as browser:
        for label, (place, selector) in CHARTS.items():
            times = []
            for _ in range(RUNS):
                with served(home) as url:
                    times.append(seconds_until(browser, url + place, selector))
            load = f"load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores"
            print(f"{label:<46}{median(times):6.2f} s, from {min(times):.2f} to {max(times):.2f}; {load}", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
