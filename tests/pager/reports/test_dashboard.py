"""The dashboard in a browser, on a store that a proxy is writing."""

from contextlib import closing
from datetime import date
from types import SimpleNamespace
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect

from pager.core.cache import DAY
from pager.core.formatting import dollars
from pager.engine.pages.handles import handle_of
from tests.support.browser import chromium, served
from tests.support.commands import ctxpager
from tests.support.messages import Messages, picture, text
from tests.support.paging import Agent, Proxy, Told, listing
from tests.support.programs import PATIENCE

MARKUP = '<img src=x onerror="window.ran=1">'
PROJECT = f"/src/{MARKUP}/" + "a_long_folder_" * 8 + "end"
LONG = listing("long", 900)
QUICKER = "const every = setInterval; setInterval = (work, ms) => every(work, ms / 10)"
expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with closing(Proxy(home, Messages(), Told())) as proxy, served(home) as url, chromium() as browser:
        agent = Agent(proxy)
        reads = [agent.wire.read(f"/src/{name}.py", listing(name) + MARKUP) for name in "abc"]
        calls = agent.turn(*reads, prompt=f"Primary working directory: {PROJECT}")
        collection = agent.collect()
        agent.recall(page=calls[0])
        page, problems = browser.new_page(), []
        page.add_init_script(QUICKER)
        page.on("request", lambda request: request.url.startswith((url, "data:")) or problems.append(request.url))
        page.on("console", lambda message: "status of 404" in message.text or problems.append(message.text))
        page.on("pageerror", problems.append)
        yield SimpleNamespace(agent=agent, collection=collection, url=url, page=page)
        assert problems == [] and not page.evaluate("window.ran")


@pytest.fixture
def reader(scene, request):
    """An agent whose conversation is open in the browser. A long page of it is out, and so is one with an image."""
    agent = Agent(scene.agent.proxy, request.node.name)
    uses = [agent.wire.read("/long.py", LONG), agent.wire.read("/logo.png", [text("A logo."), picture(90, 90)])]
    agent.handles = [handle_of(call) for call in agent.turn(*uses, prompt=request.node.name)]
    agent.collect()
    scene.page.goto(f"{scene.url}#{agent.last.event.conversation}")
    expect(scene.page.locator("#title")).to_have_text(request.node.name)
    go_on(agent, scene.page)
    return agent


def go_on(agent, page):
    """One more turn, until the page has shown it."""
    agent.turn(agent.wire.run("ls", "a.py"))
    expect(page.locator("#number")).to_contain_text(f"of {agent.last.event.call}")


def drag(page, box, start, end):
    """From one share of a box's width to another. The button stays down."""
    middle = box["y"] + box["height"] / 2
    page.mouse.move(box["x"] + start * box["width"], middle)
    page.mouse.down()
    page.mouse.move(box["x"] + end * box["width"], middle, steps=3)


def test_nothing_is_served_without_the_token_and_nothing_can_be_changed(scene):
    for path in ("/", "/overview", f"/{'0' * 32}/overview", "/é/overview"):
        assert scene.page.request.get(urljoin(scene.url, path)).status == 403
    assert scene.page.request.get(f"{scene.url}overview").ok
    assert scene.page.request.post(f"{scene.url}overview").status == 501
    assert "Nearest" in scene.page.request.get(f"{scene.url}conversation?id=zz").text()


def test_the_overview_shows_a_project_as_text_and_follows_new_conversations(scene):
    page = scene.page
    page.goto(scene.url)
    expect(page.locator("#projects")).to_contain_text(MARKUP)
    expect(page.locator("#conversations td a")).to_contain_text(MARKUP)
    expect(page.locator("#savings .bar")).to_have_count(1)
    Agent(scene.agent.proxy, "later").turn(prompt="Some later work.")
    expect(page.locator("#conversations tbody tr")).to_have_count(2)
    page.fill("#find", "LATER")
    expect(page.locator("#conversations tbody tr")).to_have_count(1)


def test_a_collection_shows_its_price_and_what_the_upstream_got_beside_what_was_sent(scene):
    page, trip = scene.page, scene.collection
    page.goto(f"{scene.url}#{trip.event.conversation}")
    expect(page.locator("#collections td[data-title=Price]")).to_have_text(dollars(trip.event.collection_price))
    expect(page.locator("#effects tr", has_text="Writing the cache again")).to_contain_text("cost")
    page.click("#collections a")
    expect(page.locator("#number")).to_contain_text(f"{trip.event.call} of")
    expect(page.locator("#map .page")).to_have_count(4)
    assert page.locator("#map .out").count() == len(trip.out) == 3
    assert 'reason was "told"' in page.inner_text("#said")
    for side, upstream in (("first", trip.history), ("last", trip.view)):
        shown = page.locator(
            f"#rows > div:not(.changed) pre, #rows .changed > div:{side}-child pre"
        ).all_text_contents()
        parts = [part for part in upstream.everything if part.kind != "thinking"]
        assert [text for text, part in zip(shown, parts, strict=True) if part.kind != "call"] == [
            part.text for part in parts if part.kind != "call"
        ]


def test_the_chart_marks_collections_and_faults_and_follows_the_theme(scene):
    page = scene.page
    page.goto(f"{scene.url}#{scene.collection.event.conversation}")
    expect(page.locator("#context .scatterlayer .point")).to_have_count(2)
    for scheme, paper in (("dark", "#14181d"), ("light", "#ffffff")):
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("#context .main-svg").first).to_have_css(
            "background-color", f"rgb{tuple(bytes.fromhex(paper[1:]))}"
        )


def test_the_readers_place_is_kept_through_new_calls_and_a_reload(scene, reader):
    page = scene.page
    expect(page.locator("#number")).to_have_text("8 of 8")
    drag(page, page.locator("#context .nsewdrag").bounding_box(), 0.3, 0.7)
    page.mouse.up()
    page.locator("#rows summary b", has_text="call: Bash").last.click()

    def place():
        return page.evaluate("""() => ({
            call: document.getElementById("call").value,
            open: [...document.querySelectorAll("details[open]")].map((block) => block.id),
            focus: document.activeElement.id,
            top: Math.round(document.activeElement.getBoundingClientRect().top),
            zoom: document.getElementById("context").layout.xaxis.range,
        })""")

    before = place()
    assert page.evaluate("scrollY") and before["focus"].removesuffix("-line") in before["open"]
    assert 2 < before["zoom"][0] < before["zoom"][1] < 8
    reader.collect()
    go_on(reader, page)
    page.wait_for_function(f"() => document.getElementById('context').data[1].y.length == {reader.last.event.call}")
    assert place() == before
    page.reload()
    expect(page.locator("#context .nsewdrag")).to_be_attached()
    assert place() == before
    page.check("#follow")
    expect(page.locator("#number")).to_have_text("13 of 13")


def test_the_slider_loses_no_key_press_and_stays_under_the_pointer(scene, reader):
    page = scene.page
    page.focus("#call")
    for _ in range(6):
        page.keyboard.press("ArrowLeft")
    go_on(reader, page)
    expect(page.locator("#number")).to_have_text("2 of 10")
    expect(page.locator("#map .page")).to_have_count(1)
    drag(page, page.locator("#call").bounding_box(), 0.2, 0.55)
    go_on(reader, page)
    assert page.input_value("#call") == "6" and page.get_attribute("#call", "max") == "10"
    page.mouse.up()
    expect(page.locator("#call")).to_have_attribute("max", "12")
    assert page.url.endswith("/6")


def test_a_page_opens_whole_from_wherever_it_is_named(scene, reader):
    page, (long, image) = scene.page, reader.handles
    assert len(LONG) > 20_000 and page.locator("#rows pre", has_text="long línea/900").text_content() == LONG
    for link in (f"#square-{long}", f"#rows summary a:text('{long}')", f"#rows details[open] pre a:text('{long}')"):
        page.locator(link).first.click()
        expect(page.locator("dialog pre").last).to_be_visible()
        assert page.locator("dialog pre").last.text_content() == LONG
        page.keyboard.press("Escape")
        expect(page.locator("dialog pre")).to_have_count(0)
    page.click(f"#square-{image}")
    expect(page.locator("dialog img")).to_have_attribute(
        "src", f"data:image/png;base64,{picture(90, 90)['source']['data']}"
    )
    page.go_back()
    expect(page.locator("dialog")).to_be_hidden()


def test_what_is_forgotten_or_wrongly_named_leaves_the_screen(scene, reader):
    page, body = scene.page, scene.page.locator("body")
    page.goto(f"{scene.url}#{reader.last.event.conversation}/8?page={reader.handles[0]}")
    expect(page.locator("dialog")).to_contain_text("long línea/77")
    ctxpager(reader, "forget", "--text", "long línea/77", "--yes")
    expect(body).not_to_contain_text("OUTPUT long")
    expect(body).to_contain_text("A logo.")
    ctxpager(reader, "forget", reader.last.event.conversation, "--yes")
    expect(page.locator("#trouble")).to_contain_text("There is no conversation")
    expect(page.locator("main")).to_be_empty()
    page.goto(f"{scene.url}#{scene.collection.event.conversation}")
    expect(body).to_contain_text("OUTPUT a")
    page.goto(f"{scene.url}#zz")
    expect(page.locator("#trouble")).to_contain_text("There is no conversation 'zz'")
    expect(page.locator("main")).to_be_empty()


def test_the_list_is_sorted_and_paged_and_keeps_its_focus_while_it_changes(scene):
    page, proxy = scene.page, scene.agent.proxy
    agents = [Agent(proxy, f"listed {number}") for number in range(52)]
    for number, agent in enumerate(agents):
        agent.turn(prompt=f"<cwd>/src/listed/{number:02}</cwd>")
    page.goto(f"{scene.url}#?find=listed")
    expect(page.locator("#parts")).to_contain_text("1 to 50 of 52 conversations")
    link = page.locator(f"#open-{agents[40].last.event.conversation}")
    link.focus()
    agents[0].turn()
    expect(page.locator("#conversations td[data-title=Project]").first).to_have_text("/src/listed/00")
    expect(link).to_be_focused()
    page.click("#sort-project")
    expect(page.locator("th[aria-sort=ascending]")).to_have_text("Project")
    page.click("#next")
    for _ in range(2):
        expect(page.locator("#conversations td[data-title=Project]")).to_have_text(["/src/listed/50", "/src/listed/51"])
        page.reload()


def test_each_of_two_days_has_its_bar_over_its_own_date(scene):
    page, proxy = scene.page, scene.agent.proxy
    days = [date.fromtimestamp(proxy.now + offset) for offset in (0, DAY)]
    proxy.now += DAY
    Agent(proxy, "next day").turn(prompt="A new day.")
    page.goto(scene.url)
    expect(page.locator("#savings .date")).to_have_text([f"{day:%b} {day.day}" for day in days])
    for index in range(2):
        bar, label = (page.locator(f"#savings {kind}").nth(index).bounding_box() for kind in (".bar", ".date"))
        assert bar["x"] + bar["width"] / 2 == pytest.approx(label["x"] + label["width"] / 2, abs=1)


def test_on_a_phone_every_name_and_price_is_on_the_screen(scene):
    page = scene.page
    page.set_viewport_size({"width": 390, "height": 800})
    for place, wanted in (("", "#projects"), (scene.collection.event.conversation, "#about")):
        page.goto(f"{scene.url}#{place}")
        expect(page.locator(wanted)).to_contain_text(PROJECT)
        cut = """() => [...document.querySelectorAll("td, h1, p")].filter((each) =>
            each.getBoundingClientRect().right > innerWidth || each.scrollWidth > each.clientWidth + 1
        ).map((each) => each.textContent)"""
        assert page.evaluate(cut) == []
