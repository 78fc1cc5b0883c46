"""Several policies in one replay."""

from importlib.metadata import version

import pytest

from tests.support.browser import chromium
from tests.support.recordings import MODEL, ctxpager, figures, save
from traces.generate import generate

FIRST, BEST = "mask:keep=2", "frugal:loop_gain=5000"
POLICIES = "--policy", FIRST, "--policy", "none", "--policy", BEST


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return save(generate(60, model="claude-opus-4-6"), tmp_path_factory.mktemp("traces") / "one.jsonl")


@pytest.fixture(scope="module")
def made(file):
    return figures("replay", file, *POLICIES, "--home", file.parent, "--html", file.with_suffix(".html"))


def test_each_policy_has_its_own_settings_which_outrank_those_of_all(file):
    own = 'mask:keep=2,pins.tools=["Read","Bash"], max-context=0'
    policies = "--policy", own, "--policy", "mask", "--policy", "mask"
    made = figures("replay", file, *policies, "--set", "keep=30")["policies"]
    assert [each["name"] for each in made] == [own, "mask", "mask #2"]
    assert [(each["settings"]["parameters.keep"], each["settings"]["pins.tools"]) for each in made[:2]] == [
        (2, ["Read", "Bash"]),
        (30, []),
    ]
    alone = figures("replay", file, "--policy", "mask", "--set", "keep=2", "--pin-tool", "Read", "--pin-tool", "Bash")
    assert made[0]["bill"] == alone["bill"] != made[1]["bill"]


def test_the_json_says_what_made_it(file):
    flags = "--model", MODEL, "--no-auto-mode", "--lifetime", "5m", "--client", "headless", "--needs", "strict"
    made = figures("replay", file, *flags)
    assert (made["version"], made["calibration"]) == (version("ctxpager"), None)
    assert made["parameters"] == {
        "model": MODEL,
        "needs": "strict",
        "auto_mode": False,
        "lifetime": "5m",
        "client": "headless",
        "clairvoyant": False,
        "prices": {MODEL: {"input": 4, "output": 20, "write_5m": 5, "write_1h": 8, "read": 0.2}},
    }


def test_the_clairvoyant_bound_keeps_its_keys_when_it_is_not_worked_out(file, made):
    def paths(value):
        members = dict(enumerate(value)) if isinstance(value, list) else value
        if not isinstance(members, dict):
            return [()]
        return [(key, *path) for key, each in members.items() for path in paths(each)]

    blank, filled = made["bounds"]["clairvoyant"], figures("replay", file, "--clairvoyant")["bounds"]["clairvoyant"]
    assert paths(blank) == paths(filled)
    assert (blank["name"], blank["bill"], blank["dollars"]["total"]) == ("clairvoyant", None, None)
    assert 0 < filled["bill"] <= 1


def test_the_terminal_names_the_best_and_shows_its_figures_under_its_name(file, made):
    first, _, best = made["policies"]
    assert (made["best"], made["bill"]) == (BEST, first["bill"]) and best["bill"] < first["bill"] < 1
    assert 0 < best["faults"]["pages"] != first["faults"]["pages"]
    text = ctxpager("replay", file, *POLICIES, COLUMNS="200").stdout
    top, _, details = text.partition(f"\nUnder {BEST}\n")
    assert f"Of 3 policies, {BEST} has the lowest bill. It would have saved" in top
    assert "Beside none, it saves $" in top and f"faults at {best['faults']['calls']} more call" in top
    assert f"Faults   {best['faults']['pages']} page" in details.partition("Under every policy")[0]
    plot = [line[7:47] for line in top.splitlines() if line[6:7] == "|"]
    assert "".join(plot).split() == ["*", "a", "c"] and plot[0][0] == "*"  # `none` lies on no paging
    columns = {mark: row.index(mark) for row in plot for mark in row.split()}
    assert columns["c"] / columns["a"] == pytest.approx(best["fault_rate"] / first["fault_rate"], abs=0.05)


def test_the_page_plots_the_bill_against_faults_and_follows_the_best(file, made):
    with chromium() as browser:
        page = browser.new_page(offline=True)
        page.goto(file.with_suffix(".html").as_uri())
        page.wait_for_function("document.querySelectorAll('#tradeoff .scatterlayer .point').length == 4")
        dots, timeline = (page.evaluate(f"document.getElementById('{id}').data") for id in ("tradeoff", "context"))
        assert BEST in page.inner_text("h1") and page.inner_text("#groups h2") == f"Who gains under {BEST}"
    assert [(dot["name"], *dot["x"], *dot["y"]) for dot in dots[1:]] == [
        (each["name"], each["fault_rate"], each["bill"]) for each in made["policies"]
    ]
    assert max(timeline[1]["y"]) == made["policies"][2]["peak_tokens"] != made["policies"][0]["peak_tokens"]
