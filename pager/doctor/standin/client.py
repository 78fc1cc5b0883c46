"""Claude Code's part of a conversation, as far as a proxy or the API can tell."""

import json
import uuid
from collections.abc import Iterator
from http.client import HTTPConnection
from typing import Self
from urllib.parse import urlsplit

from pager.core.plain import Json, Preamble
from pager.doctor.standin.prompt import Lifetime
from pager.doctor.standin.reading import encode
from pager.doctor.standin.server import CLOCK_HEADER
from pager.doctor.standin.shape import Rejected

USER_AGENT = "claude-cli/2.1.358 (external, cli)"
_ATTRIBUTION = {"type": "text", "text": "x-anthropic-billing-header: cc_version=2.1.358; cc_entrypoint=cli;"}


def request_body(model: str, preamble: Preamble, history: list[Json], lifetime: Lifetime = "1h") -> Json:
    """A request with the client's three markers: on the last two system blocks, and on the history's last block."""
    *earlier, last = history
    marker = {"cache_control": {"type": "ephemeral", "ttl": lifetime}}
    system = [_ATTRIBUTION, *preamble.system[:-2], *(block | marker for block in preamble.system[-2:])]
    return {
        "model": model,
        "messages": [*earlier, last | {"content": [*last["content"][:-1], last["content"][-1] | marker]}],
        "system": system,
        "tools": preamble.tools,
        "max_tokens": 32000,
        "thinking": {"type": "adaptive"},
        "stream": True,
    }


def no_such_tool(call: Json) -> Json:
    text = f"<tool_use_error>Error: No such tool available: {call['name']}</tool_use_error>"
    return {"type": "tool_result", "content": text, "is_error": True, "tool_use_id": call["id"]}


class Client:
    """One session, on one connection to a plain HTTP base URL. Proxy variables have no effect on it."""

    def __init__(self, url: str, model: str, preamble: Preamble, session: str = "") -> None:
        self.model = model
        self.preamble = preamble
        self.history: list[Json] = []
        self.headers = {
            "content-type": "application/json",
            "anthropic-version": "2023-06-01",
            "user-agent": USER_AGENT,
            "x-api-key": "not-a-key",
            "x-claude-code-session-id": session or str(uuid.uuid4()),
        }
        self._connection = HTTPConnection(urlsplit(url).netloc, timeout=60)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._connection.close()

    def say(self, added: list[Json], now: float) -> list[Json]:
        """Add messages to the history, and return the first reply that does not just call unknown tools."""
        known = {tool["name"] for tool in self.preamble.tools}
        self.history += added
        while True:
            reply = self.post(encode(request_body(self.model, self.preamble, self.history)), now)
            self.history.append({"role": "assistant", "content": reply})
            calls = [block for block in reply if block["type"] == "tool_use"]
            if not calls or any(call["name"] in known for call in calls):
                return reply
            self.history.append({"role": "user", "content": [no_such_tool(call) for call in calls]})

    def post(self, body: bytes, now: float) -> list[Json]:
        """The content of the streamed answer to `body`. Raises `Rejected` for any other answer."""
        self._connection.request("POST", "/v1/messages?beta=true", body, self.headers | {CLOCK_HEADER: str(now)})
        response = self._connection.getresponse()
        answer = response.read()
        if response.status != 200:
            raise Rejected(answer.decode(errors="replace"), response.status)
        return list(_content(answer))


def _content(stream: bytes) -> Iterator[Json]:
    block: Json = {}
    for line in stream.splitlines():
        if not line.startswith(b"data:"):
            continue
        match json.loads(line.removeprefix(b"data:")):
            case {"type": "content_block_start", "content_block": start}:
                block = start
            case {"type": "content_block_delta", "delta": delta}:
                for name in delta.keys() - {"type"}:
                    block[name] = block.get(name, "") + delta[name]
            case {"type": "content_block_stop"}:
                if partial := block.pop("partial_json", ""):
                    block["input"] = json.loads(partial)
                yield block
