"""The dashboard in a browser, on a store that a proxy is writing."""

import json
import subprocess
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect

from pager.core.formatting import dollars
from tests.support.browser import chromium
from tests.support.messages import Messages
from tests.support.paging import Agent, Proxy, Told, listing
from tests.support.programs import CTXPAGER, PATIENCE, environment

MARKUP = '<img src=x onerror="window.ran=1">'
expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    command = [*CTXPAGER, "dashboard", "--home", home, "--json"]
    with (
        closing(Proxy(home, Messages(), Told())) as proxy,
        subprocess.Popen(command, env=environment(home), stdout=subprocess.PIPE) as server,
        chromium() as browser,
    ):
        try:
            agent = Agent(proxy)
            reads = [agent.wire.read(f"/src/{name}.py", listing(name) + MARKUP) for name in "abc"]
            calls = agent.turn(*reads, prompt=f"Primary working directory: /src/{MARKUP}")
            collection = agent.collect()
            agent.recall(page=calls[0])
            url, page, problems = json.loads(server.stdout.readline())["url"], browser.new_page(), []
            page.on("request", lambda request: request.url.startswith(url) or problems.append(request.url))
            page.on("console", lambda message: problems.append(message.text))
            page.on("pageerror", problems.append)
            yield SimpleNamespace(agent=agent, collection=collection, url=url, page=page)
            assert problems == [] and not page.evaluate("window.ran")
        finally:
            server.terminate()
    assert server.returncode == 0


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
    expect(page.locator("#savings .bars .point")).to_have_count(1)
    Agent(scene.agent.proxy, "later").turn(prompt="<cwd>/src/later</cwd>")
    expect(page.locator("#conversations tbody tr")).to_have_count(2)
    page.fill("#find", "LATER")
    expect(page.locator("#conversations tbody tr")).to_have_count(1)


def test_a_collection_shows_its_price_and_what_the_upstream_got_beside_what_was_sent(scene):
    page, trip = scene.page, scene.collection
    page.goto(f"{scene.url}#{trip.event.conversation}")
    expect(page.locator("#collections tbody td").last).to_have_text(dollars(trip.event.collection_price))
    page.click("#collections a")
    expect(page.locator("#number")).to_contain_text(f"{trip.event.call} of")
    expect(page.locator("#map .page")).to_have_count(4)
    assert page.locator("#map .out").count() == len(trip.out) == 3
    assert "(told)" in page.inner_text("#said")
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
