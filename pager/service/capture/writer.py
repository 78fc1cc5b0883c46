"""Recording requests, in a thread of its own. A capture that fails or falls behind never delays a request."""

import re
import threading
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path

import msgspec
import structlog

from pager.core import traits
from pager.core.cache import Usage
from pager.core.events import Event
from pager.core.write_behind import WriteBehind
from pager.dialects import rawjson
from pager.dialects.base import Dialect, Undecodable
from pager.dialects.compression import decompress
from pager.dialects.providers.signatures import signature_of
from pager.home.config import Config
from pager.service.capture.files import File, file_name
from pager.service.capture.format import FORMAT, Line, Packer, Parts, take_apart, view_digest

MAX_WAITING = 64 << 20  # bytes
_OPEN_FILES = 64
_CREDENTIAL_HEADER = re.compile("auth|key|token|secret|cookie")
_CREDENTIAL = re.compile(r"[\w.~+/-]{16,}", re.ASCII)  # anything shorter could be a word of the conversation

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Passed:
    """A request whose response has passed. Bodies are as they were on the wire."""

    dialect: Dialect
    headers: Mapping[str, str]
    body: bytes
    view: bytes | None  # None if the body went on as it came
    response: bytes
    response_encoding: str
    event: Event
    unpaged: Usage | None
    provider: str = ""
    secrets: tuple[str, ...] = field(default=(), repr=False)  # credentials besides those in the headers

    @property
    def size(self) -> int:
        """About how many bytes it keeps alive."""
        return len(self.body) + len(self.view or b"") + len(self.response)


class Capture:
    """Records requests in one folder. Threads may share it."""

    def __init__(self, folder: Path, config: Config) -> None:
        self._trouble = ""
        self._config = msgspec.json.encode(config)
        self._release = version("ctxpager")
        self._file = lru_cache(_OPEN_FILES)(lambda session: File(folder / file_name(session)))
        self._queue: deque[Passed] = deque()
        self._waiting = 0
        self._lock = threading.Lock()
        self._writer = WriteBehind("capture", self._work)

    def add(self, passed: Passed) -> None:
        """Have a request recorded, unless too much is waiting."""
        with self._lock:
            if self._waiting > MAX_WAITING:
                self._trouble = "the disk is too slow"
            else:
                self._waiting += passed.size
                self._queue.append(passed)
        self._writer.wake()

    def failures(self) -> list[str]:
        """What has gone wrong since this was last asked."""
        with self._lock:
            trouble, self._trouble = self._trouble, ""
        return [f"a request is missing from the capture ({trouble})"] if trouble else []

    def close(self) -> None:
        """Record what is still waiting, and end."""
        self._writer.close()
        self._work()

    def _work(self) -> None:
        while self._queue:
            passed, trouble = self._queue.popleft(), ""
            try:
                self._write(passed)
            except (Undecodable, UnicodeDecodeError):
                trouble = "its body can't be read"
            except OSError as error:
                trouble = str(error.strerror)
            except Exception:
                log.exception("a request could not be captured")
                trouble = "an internal error; see the log"
            with self._lock:
                self._waiting -= passed.size
                self._trouble = trouble or self._trouble

    def _write(self, passed: Passed) -> None:
        dialect, headers = passed.dialect, passed.headers
        credentials = _credentials(headers, passed.secrets)

        def scrubbed(data: bytes) -> bytes:
            for credential in credentials:
                data = data.replace(credential, b"[credential]")
            return data

        def parts(body: bytes) -> Parts:
            members = take_apart(scrubbed(body))
            if passed.provider and passed.event.model:  # so that a line can be read without its path
                members["model"] = rawjson.dump(passed.event.model)
            return {
                key: [*map(dialect.redacted, part)] if isinstance(part, list) else part
                for key, part in members.items()
                if key not in dialect.secret_members
            }

        body = parts(decompress(passed.body, headers.get("content-encoding", "")))
        view = view_digest(body if passed.view is None else parts(passed.view))
        response = b""
        with suppress(Undecodable):
            response = scrubbed(dialect.whole_reply(decompress(passed.response, passed.response_encoding)))
        wanted = (*traits.CALLER_HEADERS, *dialect.feature_headers)

        def line(packer: Packer) -> Line:
            return Line(
                format=FORMAT,
                dialect=dialect.name,
                release=self._release,
                config=packer.text(self._config),
                headers={name: headers[name].encode(errors="replace").decode() for name in wanted if name in headers},
                body=packer.body(body),
                view=view,
                response=response.decode(),
                event=passed.event,
                unpaged=passed.unpaged,
                provider=passed.provider,
                texts=packer.texts,
                links=packer.links,
            )

        caller = traits.identify(headers)
        self._file(caller.session if caller else "").append(line)


def _credentials(headers: Mapping[str, str], more: tuple[str, ...]) -> list[bytes]:
    """A tool may have printed one, and an error may quote it."""
    values = {name: value for name, value in headers.items() if _CREDENTIAL_HEADER.search(name)}
    if signature := signature_of(headers):  # its other words are names of headers, which a conversation may have too
        values["authorization"] = f"{signature.key} {signature.digest}"
    return [word.encode() for value in (*values.values(), *more) for word in _CREDENTIAL.findall(value)]
