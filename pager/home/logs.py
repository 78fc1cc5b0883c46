"""Logs: JSON lines in a private file of bounded size, which all the proxies of one home share.

No credential and none of a conversation's text may reach them. An exception's message can quote either, and so can a
library's own log record, so of those only the kind and the place in the code are kept.
"""

import logging
import os
import re
import sys
import traceback
from pathlib import Path
from typing import Literal

import msgspec
import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from pager.core.events import Event
from pager.home import unwritable
from pager.home.folder import private_directory, private_opener

MAX_BYTES = 5_000_000  # of the log, and of the one older file that is kept


def log_path(home: Path) -> Path:
    return home / "logs" / "proxy.log"


def configure(home: Path, *, echo: Literal["text", "json"] | None = None) -> None:
    """Send this process's logs to the home's file, and with `echo` to stderr too."""
    renderers: dict[str | None, Processor] = {
        "text": structlog.dev.ConsoleRenderer(
            colors=not os.environ.get("NO_COLOR"), sort_keys=False, repr_native_str=True
        ),
        "json": structlog.processors.JSONRenderer(),
        None: _drop,
    }
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            _exception_without_message,
            _LogFile(home),
            renderers[echo],
        ],
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(handlers=[_LibraryErrors(logging.ERROR)], level=logging.ERROR, force=True)


def log_request(event: Event) -> None:
    fields = msgspec.to_builtins(event) | {"status": event.status, "path": _without_identifiers(event.path)}
    del fields["time"]
    fields.pop("expiries", None)  # they are for the status line
    for name, usage in (("usage", event.usage), ("further", event.further)):
        if usage:
            fields[name] = msgspec.structs.asdict(usage)
    structlog.get_logger().log(
        logging.WARNING if event.failures or event.warnings else logging.INFO, "request", **fields
    )


def _without_identifiers(path: str) -> str:
    """A gateway's path can hold a key. The API's own are made of plain words."""
    return "/".join(part if re.fullmatch(r"[a-z_]{0,15}|v\d", part) else "*" for part in path.split("/")[:8])


class _LogFile:
    """Opens the file for each line, because another process may have rotated it."""

    def __init__(self, home: Path) -> None:
        self._home, self._path = home, log_path(home)

    def __call__(self, _logger: WrappedLogger, _method: str, entry: EventDict) -> EventDict:
        line = structlog.processors.JSONRenderer()(None, "", entry)
        try:
            private_directory(self._path.parent)
            with open(self._path, "a", encoding="ascii", opener=private_opener) as file:
                print(line, file=file)
                full = file.tell() > MAX_BYTES
            if full:
                self._path.replace(self._path.with_suffix(".log.1"))
        except FileNotFoundError:  # another process has just rotated it
            pass
        except OSError as error:  # a full disk must not fail a request
            unwritable.note(self._home, error.strerror or "")
        return entry


class _LibraryErrors(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        structlog.get_logger().error("library error", at=f"{record.name}:{record.lineno}", exc_info=record.exc_info)


def _exception_without_message(_logger: WrappedLogger, _method: str, entry: EventDict) -> EventDict:
    match entry.pop("exc_info", None):
        case (BaseException() as error) | (_, BaseException() as error, _):
            pass
        case True if current := sys.exception():
            error = current
        case _:
            return entry
    entry["exception"] = "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
    return entry


def _drop(_logger: WrappedLogger, _method: str, _entry: EventDict) -> EventDict:
    raise structlog.DropEvent
