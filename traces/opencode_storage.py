"""The sessions that opencode has stored, each in the form of its export.

- Since version 1.2 they are in one SQLite database. There a session has the path `DATABASE/SESSION`, as if the
  database were a folder, so that each can be chosen and read alone.
- Before, a session was `storage/session/PROJECT/SESSION.json`, with a file for each message and for each part.
"""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec

from pager.core.plain import Json
from traces.records import NotATrace, objects, records

_SQLITE = b"SQLite format 3\0"
_TABLES = {"session", "message", "part"}


def sessions_in(database: Path) -> dict[Path, float]:
    """The path of each, and when it was last written. Empty for any file but a database of opencode's."""
    if not _is_database(database):
        return {}
    with suppress(NotATrace), _opened(database) as connection:
        rows = connection.execute("SELECT id, time_updated FROM session ORDER BY time_created, id")
        return {database / session: updated / 1000 for session, updated in rows}
    return {}


def stores_in(folder: Path) -> list[Path] | None:
    """The databases and the sessions' files, if the folder is opencode's own or its `storage`. Otherwise None.

    The rest of such a folder is pieces of sessions, logins, logs and whole checkouts, and is not to be searched.
    """
    if folder.absolute().name == "opencode" and (folder / "log").is_dir():
        return sorted([*folder.glob("opencode*.db"), *folder.glob("storage/session/*/ses*.json")])
    if all((folder / kind).is_dir() for kind in _TABLES):
        return sorted(folder.glob("session/*/ses*.json"))
    return None


def exports(path: Path, warnings: Counter[str]) -> list[bytes] | None:
    """The JSON of each session that is stored at this path. None if it is an ordinary file."""
    if _is_database(path):
        sessions = _in_database(path, None, warnings)
    elif _is_database(path.parent):
        sessions = _in_database(path.parent, path.name, warnings)
    elif path.match("ses*.json") and path.absolute().match("session/*/*"):
        sessions = _in_files(path, warnings)
    else:
        return None
    return [msgspec.json.encode(session) for session in sessions] or None


def _is_database(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(_SQLITE)) == _SQLITE
    return False


@contextmanager
def _opened(database: Path) -> Iterator[sqlite3.Connection]:
    """Read-only. Without a log beside it nobody is writing, and `immutable` keeps SQLite from making one."""
    path = database.resolve()
    is_in_use = any(path.with_name(path.name + suffix).exists() for suffix in ("-wal", "-journal"))
    address = f"{path.as_uri()}?{'mode=ro' if is_in_use else 'immutable=1'}"
    try:
        with closing(sqlite3.connect(address, uri=True)) as connection:
            connection.execute("BEGIN")  # one state of the database for all the queries
            if not _TABLES.issubset(name for [name] in connection.execute("SELECT name FROM sqlite_master")):
                raise NotATrace.because(str(database), "it is a database, but not opencode's")
            yield connection
    except sqlite3.Error as error:
        raise NotATrace(f"Can't read the database {database}: {error}. Try `opencode export`.") from error


def _in_database(database: Path, only: str | None, warnings: Counter[str]) -> list[Json]:
    """`only` names one session."""
    with _opened(database) as connection:
        query = "SELECT id, parent_id, directory FROM session WHERE id = coalesce(?, id) ORDER BY time_created, id"
        sessions = [
            {
                "info": {"id": session, "parentID": parent, "directory": directory},
                "messages": _messages_in_database(connection, session, warnings),
            }
            for session, parent, directory in connection.execute(query, [only])
        ]
    if not sessions:
        raise NotATrace.because(str(database), f"it holds no session {only or 'at all'}")
    return sessions


def _messages_in_database(connection: sqlite3.Connection, session: str, warnings: Counter[str]) -> list[Json]:
    parts: defaultdict[str, list[Json]] = defaultdict(list)
    query = "SELECT message_id, CAST(data AS BLOB) FROM part WHERE session_id = ? ORDER BY id"
    for message, data in connection.execute(query, [session]):
        parts[message] += objects([data or b""], warnings)
    query = "SELECT id, CAST(data AS BLOB) FROM message WHERE session_id = ? ORDER BY time_created, id"
    return [
        {"info": info | {"id": message}, "parts": parts[message]}
        for message, data in connection.execute(query, [session])
        for info in objects([data or b""], warnings)
    ]


def _in_files(session: Path, warnings: Counter[str]) -> list[Json]:
    storage = session.absolute().parents[2]
    if not (storage / "message").is_dir():
        return []
    messages = [
        {
            "info": info,
            "parts": [part for each in _files(storage / "part" / file.stem) for part in _load(each, warnings)],
        }
        for file in _files(storage / "message" / session.stem)
        for info in _load(file, warnings)
    ]
    return [{"info": info, "messages": messages} for info in _load(session, warnings)]


def _files(folder: Path) -> list[Path]:
    """Their names sort by age."""
    return sorted(folder.glob("[!.]*.json"))


def _load(file: Path, warnings: Counter[str]) -> list[Json]:
    try:
        with file.open("rb") as stream:
            return list(objects(records(file.name, stream, warnings), warnings))
    except (OSError, NotATrace):
        warnings["broken files of a session skipped"] += 1
        return []
