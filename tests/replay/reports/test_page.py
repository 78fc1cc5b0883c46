"""The page, in a browser with no network."""

import stat
from dataclasses import replace

import pytest

from tests.support.browser import chromium
from tests.support.recordings import figures, save
from traces.generate import generate

MARKUP = '<img src=x onerror="window.ran=1"><a href="x">link'
CHARTS = ("context", "bill", "faults", "reuse")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    for seed, (name, calls) in enumerate({"long": 110, MARKUP: 9, "<!--<script>": 30}.items()):
        save(replace(generate(calls, seed), project=MARKUP), folder / f"{name}.jsonl")
    page = folder / "page.html"
    return page, figures("replay", folder, "--home", folder, "--policy", "mask", "--html", page)


@pytest.fixture(scope="module")
def page(report):
    with chromium() as browser:
        page, problems = browser.new_page(offline=True), []
        page.on("request", lambda request: request.url == report[0].as_uri() or problems.append(request.url))
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.goto(report[0].as_uri())
        page.wait_for_selector("#reuse .bars")
        yield page
        assert problems == []


def data(page, chart):
    return {trace["name"]: trace for trace in page.evaluate("id => document.getElementById(id).data", chart)}


def test_the_file_is_private(report):
    assert stat.S_IMODE(report[0].stat().st_mode) == 0o600


def test_every_chart_is_drawn_with_the_figures_of_the_json(page, report):
    made = report[1]
    assert all(page.locator(f"#{chart} .point").count() for chart in CHARTS)
    assert sum(part["x"][1] for part in data(page, "bill").values()) == pytest.approx(
        made["policies"][0]["dollars"]["total"]
    )
    assert [data(page, "faults")["mask"][axis] for axis in "xy"] == [[made["context"]], [made["fault_rate"]]]
    assert sum(data(page, "reuse")["needed"]["y"]) == sum(made["reuse_distances"].values())


def test_the_chosen_conversation_is_drawn_with_its_collections_and_faults(page, report):
    for index, calls in ((1, 30), (0, 110)):
        page.select_option("#timeline", index=index)
        [row] = [row for row in report[1]["conversations"] if row["calls"] == calls]
        drawn = data(page, "context")
        assert (len(drawn["with paging"]["y"]), max(drawn["with paging"]["y"])) == (calls, row["peak_tokens"])
        assert len(drawn["fault"]["x"]) == round(row["fault_rate"] * calls)
        assert page.locator("#context .scatterlayer .point").count() == len(
            drawn["collection"]["x"] + drawn["fault"]["x"]
        )
    assert drawn["collection"]["x"] and drawn["fault"]["x"]


def test_a_click_sorts_the_table_by_value_and_another_turns_it_round(page):
    for expected in (["9", "30", "110"], ["110", "30", "9"]):
        page.get_by_role("button", name="calls").click()
        assert page.locator("#conversations td:nth-child(5)").all_inner_texts() == expected


def test_the_charts_follow_the_theme(page):
    for scheme, ink in (("dark", "rgb(227, 232, 238)"), ("light", "rgb(28, 33, 40)")):
        page.emulate_media(color_scheme=scheme)
        page.wait_for_selector(f"#reuse .xtick text[style*='fill: {ink}']")
        assert page.evaluate("() => getComputedStyle(document.body).color") == ink


def test_names_stay_text(page):
    assert page.locator("#conversations td", has_text=MARKUP).count() == 4
    page.evaluate("() => Plotly.Fx.hover('faults', [0, 1, 2].map(pointNumber => ({curveNumber: 0, pointNumber})))")
    page.locator("#faults .hovertext", has_text=MARKUP).wait_for()
    assert page.locator("img, a").count() == 0 and page.evaluate("() => window.ran") is None


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_selector("#context svg[width='342']", state="attached")
    assert page.evaluate("() => document.body.offsetWidth") <= 390
