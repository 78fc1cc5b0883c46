import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from tests.support.recordings import figures
from traces.find import find
from traces.read import NotATrace, contents, parse, read

TABLES = """
CREATE TABLE session (id, parent_id, directory, time_created, time_updated);
CREATE TABLE message (id, session_id, time_created, data);
CREATE TABLE part (id, message_id, session_id, data);
"""


@pytest.fixture
def export(samples):
    return json.loads((samples / "opencode.json").read_bytes())


@pytest.fixture
def calls(samples):
    return read(samples / "opencode.json")[0].calls


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """opencode's own, with what it keeps beside its sessions."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "none"))
    for name in ("log/today.log", "mcp-auth.json", "worktree/cafe/package.json"):
        put(tmp_path / "opencode" / name, {})
    return tmp_path / "opencode"


@pytest.fixture
def database(folder):
    """It stays open, as while opencode runs, so its rows are only in its log."""
    with closing(sqlite3.connect(folder / "opencode.db", isolation_level=None)) as connection:
        connection.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; {TABLES}")
        yield connection


def put(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def insert(database, export, session, directory="/home/sam/cafe", year=2026):
    written = datetime(year, 1, 1, tzinfo=UTC).timestamp() * 1000
    database.execute("INSERT INTO session VALUES (?, NULL, ?, ?, ?)", [session, directory, written, written])
    for place, message in reversed(list(enumerate(export["messages"]))):
        name = f"{session} {place}"
        database.execute("INSERT INTO message VALUES (?, ?, ?, ?)", [name, session, place, json.dumps(message["info"])])
        for number, part in enumerate(message["parts"]):
            database.execute("INSERT INTO part VALUES (?, ?, ?, ?)", [number, name, session, json.dumps(part)])


def test_each_session_of_the_database_is_found_and_chosen_like_a_file(folder, database, export, calls):
    insert(database, export, "ses_old", "/home/sam/shop", 2020)
    insert(database, export, "ses_new")
    old, new = find()
    assert (find(project="shop"), find(since=datetime(2025, 1, 1, tzinfo=UTC))) == ([old], [new])
    assert [trace.calls for trace in read(folder / "opencode.db")] == [calls, calls]
    assert [(trace.name, trace.calls) for trace in read(new)] == [("ses_new", calls)]
    assert parse(str(new), contents(new)) == read(new)


@pytest.mark.parametrize("command", ["replay", "audit"])
def test_a_closed_database_gives_the_exports_figures_and_is_left_as_it_was(folder, database, export, samples, command):
    insert(database, export, "ses_cafe")
    database.close()
    before = {file: file.read_bytes() for file in folder.glob("opencode.db*")}
    stored, exported = (json.dumps(figures(command, path)) for path in (folder, samples / "opencode.json"))
    assert stored == exported.replace('"opencode"', '"ses_cafe"')
    assert {file: file.read_bytes() for file in folder.glob("opencode.db*")} == before


def test_older_versions_have_a_file_for_each_part(folder, export, calls):
    storage = folder / "storage"
    put(storage / "session/9f2c/ses_cafe.json", export["info"])
    for message in export["messages"]:
        name = message["info"]["id"]
        put(storage / f"message/ses_cafe/{name}.json", message["info"])
        for number, part in enumerate(message["parts"]):
            put(storage / f"part/{name}/prt_{number}.json", part)
    (storage / "part/msg_1/prt_9.json").write_text('{"type": "te')
    assert find() == find([storage]) == [storage / "session/9f2c/ses_cafe.json"]
    [trace] = read(*find())
    assert (trace.calls, trace.warnings) == (calls, {"broken files of a session skipped": 1})


def test_a_database_that_is_of_no_use_is_named_with_the_reason(folder, database):
    with pytest.raises(NotATrace, match="it holds no session at all"):
        read(folder / "opencode.db")
    database.execute("ALTER TABLE session DROP COLUMN directory")
    with pytest.raises(NotATrace, match=r"no such column: directory\. Try `opencode export`"):
        read(folder / "opencode.db")
    database.execute("DROP TABLE part")
    with pytest.raises(NotATrace, match="it is a database, but not opencode's"):
        read(folder / "opencode.db")
