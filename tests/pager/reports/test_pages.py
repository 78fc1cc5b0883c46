"""`pages`, `pin`, `unpin` and `forget`."""

import json
import stat

import pytest
from click.testing import CliRunner

from pager.cli.main import main
from pager.engine.pages.handles import handle_of
from pager.store.lmdb.frames import unpack
from pager.store.lmdb.rows import value_of
from tests.support.commands import ctxpager, reported
from tests.support.paging import Agent, listing

SECRET = "sk-live-Ünï/0123456789"
HOSTILE = "<b>bold</b>\x1b]0;title\x07\x9b2J\r\u202e\ud83d"


def states(agent):
    return {page["handle"]: page["state"] for page in reported(agent, "pages", "list")}


def stored_bytes(agent):
    """All that the store's files hold, and its records as they decompress."""
    rows = agent.proxy.service.store.storage.database.read(lambda tables: list(tables.rows()))
    files = b"".join(path.read_bytes() for path in agent.proxy.home.rglob("*") if path.is_file())
    return files + b"".join(repr(value_of(row, object)).encode() for row in rows if unpack(*row))


def test_pages_are_listed_with_their_state_and_shown_whole(agent, folded):
    assert list(states(agent).items())[::-1][:3] == [(handle_of(call), "out") for call in folded]
    assert next(iter(states(agent).values())) == "resident"
    for name in (folded[1], agent.handle("b.py").upper()):
        assert ctxpager(agent, "pages", "show", name).stdout.endswith(f"/src/b.py\nResult:\n{listing('b')}\n")


def test_pages_of_a_replaced_history_and_of_older_conversations_are_found(agent, folded):
    agent.history = []
    agent.turn(agent.wire.run("ls", "after the summary"), prompt="A summary.")
    Agent(agent.proxy, "newer").turn(agent.wire.run("ls", "elsewhere"))
    assert reported(agent, "pages", "show", handle_of(folded[0]))["state"] == "earlier"
    assert [page["match"] for page in reported(agent, "pages", "search", "output C LÍNEA/30")] == [
        "30\tOUTPUT c línea/30"
    ]
    assert len(reported(agent, "pages", "list", "--conversation", "newer")) == 1
    assert ctxpager(agent, "pages", "search", "nowhere").exit_code == 1


def test_a_pages_text_stays_text_in_a_terminal_and_is_exact_in_an_export(agent, tmp_path):
    [call] = agent.turn(agent.wire.run(HOSTILE, HOSTILE))
    for command in (["show", call], ["list"], ["search", "bold"], ["show", call, "--json"], ["export"]):
        said = ctxpager(agent, "pages", *command).stdout
        assert "<b>bold" in said and said.replace("\n", "").isprintable()
    ctxpager(agent, "pages", "export", "-o", file := tmp_path / "pages.jsonl")
    [page] = map(json.loads, file.read_text().splitlines())
    assert (page["arguments"], page["result"]) == ({"command": HOSTILE}, HOSTILE)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert reported(agent, "pages", "export") == [page]
    assert "File exists" in ctxpager(agent, "pages", "export", "-o", file).stderr


def test_a_pinned_page_stays_through_a_collection_until_it_is_unpinned(agent):
    pinned, other = agent.turn(*[agent.wire.read(f"/src/{name}.py", listing(name)) for name in "ab"])
    assert reported(agent, "pin", handle_of(pinned))["state"] == "pinned"
    assert agent.collect().out & {pinned, other} == {other}
    assert reported(agent, "unpin", handle_of(pinned))["state"] == "resident"
    assert pinned in agent.collect().out


def test_pinning_a_page_that_is_out_keeps_its_recall(agent, folded):
    assert "Ask the model to recall" in ctxpager(agent, "pin", folded[0]).stdout
    kept, other = agent.turn(*[agent.wire.recall(page=handle_of(call)) for call in folded[:2]])
    results = agent.collect().view.results
    assert listing("a") in results[kept].text and other not in results


def test_an_unknown_id_gets_the_nearest(agent):
    [call] = agent.turn(agent.wire.run("ls", "a"), prompt="<cwd>/src/shop</cwd>")
    handle, conversation = handle_of(call), agent.last.event.conversation
    for command, meant in (
        (["pages", "show", handle[:-1] + "0"], handle),
        (["pin", handle[1:]], handle),
        (["forget", "z" + conversation[1:]], conversation),
        (["forget", ""], conversation),
        (["forget", "--project", "shpo"], "/src/shop"),
    ):
        done = ctxpager(agent, *command)
        assert done.exit_code == 1 and f"Nearest: {meant}" in done.stderr and done.stderr.count("\n") == 1


@pytest.mark.parametrize("command", ["status", "pages list", "pages show a", "pages export", "pin a", "forget a"])
def test_an_empty_home_says_how_to_begin_and_is_not_made(tmp_path, command):
    done = CliRunner().invoke(main, [*command.split(), "--home", str(tmp_path / "none")], catch_exceptions=False)
    assert "ctxpager run -- claude" in done.output and not (tmp_path / "none").exists()


def test_forgetting_a_text_asks_first_and_then_leaves_no_trace_of_it(agent):
    leak, other = agent.turn(agent.wire.run("cat .env", f"{listing('env')}\n{SECRET}"), agent.wire.run("ls", "kept"))
    agent.collect()
    agent.recall(page=leak)
    for answer in ("n\n", ""):
        refused = ctxpager(agent, "forget", "--text", SECRET, stdin=answer)
        assert refused.exit_code == 1 and "This erases 1 page of 1 conversation" in refused.stdout
    assert b"0123456789" in stored_bytes(agent)
    done = ctxpager(agent, "forget", "--text", "-", "--yes", stdin=f"{SECRET}\n")
    assert "transcript still holds the text" in done.stdout and SECRET not in done.output
    assert b"0123456789" not in stored_bytes(agent)
    assert handle_of(other) in states(agent) and handle_of(leak) not in states(agent)


def test_forgetting_a_project_or_a_conversation_leaves_the_others(agent):
    for name, project in (("a", "/src/shop"), ("b", "/src/shop"), ("c", "/src/blog"), ("d", "/other/blog")):
        Agent(agent.proxy, name).turn(agent.wire.run("ls", f"OUTPUT {name}"), prompt=f"<cwd>{project}</cwd>")
    assert "Several projects" in ctxpager(agent, "forget", "--project", "blog", "--yes").stderr
    assert len(reported(agent, "forget", "--project", "shop", "--yes")["conversations"]) == 2
    newest = reported(agent, "pages", "conversations")[0]
    assert ctxpager(agent, "forget", newest["id"][:6], stdin="y\n").exit_code == 0
    assert [each["project"] for each in reported(agent, "status")["projects"]] == ["/src/blog"]
    assert [name for name in "abcd" if f"OUTPUT {name}".encode() in stored_bytes(agent)] == ["c"]
