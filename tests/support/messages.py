"""All that the paging tests know of the Messages API and of Claude Code. Each dialect has a class like this one."""

import json
import re
import struct
from base64 import b64encode

from pager.core.plain import Preamble
from pager.doctor.standin import Api, Rejected, events
from pager.doctor.standin.client import USER_AGENT, no_such_tool, request_body
from pager.doctor.standin.shape import THINKING, blocks
from tests.support.wire import RECALL, Part, Response, Seen, Use

KEY = "sk-ant-fake-0123456789"
TOOLS = [{"name": name, "input_schema": {"type": "object"}} for name in ("Read", "Edit", "Bash", "TodoWrite")]
_SYSTEM = [{"type": "text", "text": "You write code. " * 300}, {"type": "text", "text": "Be brief, café."}]
_HOUR = {"type": "ephemeral", "ttl": "1h"}
_KINDS = {"text": "text", "tool_use": "call", "tool_result": "result"} | dict.fromkeys(THINKING, "thinking")
_ESCAPE = re.compile(r"\\\\|\\(?=[u/])")


def text(words):
    return {"type": "text", "text": words}


def picture(width, height, padding=0):
    """As much of a PNG as tells its size."""
    data = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, height) + bytes(9 + padding)
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": b64encode(data).decode()}}


def markers(body):
    """The time to live of each cache marker, in the prompt's order."""
    request = json.loads(body)
    prompt = json.dumps([request.get(key) for key in ("tools", "system", "messages")])
    return [json.loads(marker).get("ttl", "5m") for marker in re.findall(r'"cache_control": (\{.*?\})', prompt)]


def as_spelt(body):
    """Parsed so that each optional escape shows."""
    return json.loads(_ESCAPE.sub(lambda escape: escape[0] if len(escape[0]) == 2 else "%", body.decode()))


class Messages:
    has_auto_mode = True
    aside = {}  # noqa: RUF012 (what the body of a side request has besides)
    path, count_path = "/v1/messages?beta=true", "/v1/messages/count_tokens?beta=true"
    models = ("claude-opus-5-6", "claude-opus-4-8")  # one that binds thinking, and one that doesn't

    def __init__(self, tools=TOOLS):
        self.tools = tools
        self.refuses = ""  # a word for which the upstream rejects a request
        self.system = _SYSTEM
        self.lifetime = "1h"  # of the client's markers
        self.shares = False  # it marks its first system block as the one that all its users send
        self.api = Api()

    # The client's tools

    @staticmethod
    def read(path, output):
        return Use("Read", {"file_path": path}, output)

    @staticmethod
    def run(command, output, error=False):
        return Use("Bash", {"command": command}, output, error)

    @staticmethod
    def recall(**arguments):
        return Use(RECALL, arguments, no_such_tool({"name": RECALL, "id": ""})["content"], True)

    @staticmethod
    def lasting(words):
        """Uses whose results may never leave."""
        refusal = (
            f"The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n{words}"
        )
        queued = (
            f"ok\n<system-reminder>\nThe user sent a new message while you were working:\n{words}</system-reminder>"
        )
        return [
            Use("AskUserQuestion", {}, words),
            Use("ExitPlanMode", {"plan": "Do it."}, words),
            Use("Skill", {"skill": "deploy"}, words),
            Use("Bash", {"command": "rm -r build"}, refusal, True),
            Use("Bash", {"command": "true"}, queued),
            Use("Bash", {"command": "date"}, [text(words), {"type": "hologram", "depth": 3}]),
            Use("Bash", {"command": "id"}, words, extra={"toolset_name": "shell"}),
            Use("ToolSearch", {"query": "edit"}, [{"type": "tool_reference", "tool_name": "Edit"}]),
        ]

    # Its history

    def prompt(self, words):
        return [{"role": "user", "content": [text(words)]}]

    def instruction(self, words):
        return [{"role": "system", "content": [text(words)]}]

    def results(self, uses, said=""):
        """`uses` are by the id of their call."""
        results = [
            {"tool_use_id": call, "type": "tool_result", "content": use.output}
            | ({"is_error": True} if use.error else {})
            for call, use in uses.items()
        ]
        return [{"role": "user", "content": results + [text(said)] * bool(said)}]

    def without_thinking(self, history):
        return [m | {"content": [block for block in m["content"] if block["type"] not in THINKING]} for m in history]

    def reshaped(self, history):
        """As for a model that takes no system messages."""
        messages = []
        for message in self.without_thinking(history):
            if message["role"] == "system":
                reminder = text(f"<system-reminder>\n{message['content'][0]['text']}\n</system-reminder>")
                message = {"role": "user", "content": [*messages.pop()["content"], reminder]}
            messages.append(message)
        return messages

    def asking_for_summary(self, history):
        """The history less its last reply, with the request added to the last user message."""
        last = max(i for i, message in enumerate(history[:-1]) if message["role"] == "user")
        return [*history[:last], history[last] | {"content": [*history[last]["content"], text("Summarise.")]}]

    # Its requests

    def headers(self, session, agent="", side=False):
        return {
            "user-agent": USER_AGENT,
            "x-api-key": KEY,
            "x-claude-code-session-id": session,
            "x-claude-code-request-class": "auxiliary" if side else "subagent" if agent else "main",
        } | ({"x-claude-code-agent-id": agent} if agent else {})

    def request(self, model, history):
        request = request_body(model, Preamble(system=self.system, tools=self.tools), history)
        if self.shares:
            request["system"][1] = request["system"][1] | {"cache_control": {"scope": "global", **_HOUR}}
        return request

    def body(self, model, history, guarded=False, **more):
        """Spelt unlike anything that the proxy writes, so that re-encoding shows."""
        request = self.request(model, history)
        for i, message in enumerate(request["messages"]):
            if message["role"] == "user" and [list(block) for block in message["content"]] == [["type", "text"]]:
                request["messages"][i] = message | {"content": message["content"][0]["text"]}
        if guarded:
            request["safeguards"] = [{"type": "dangerous_tool_use"}]
        body = json.dumps(request | more).replace("/", "\\/").encode()
        return body if self.lifetime == "1h" else body.replace(json.dumps(_HOUR)[1:].encode(), b'"type": "ephemeral"}')

    # The upstream

    def reply(self, thought, words, uses):
        calls = [
            {"type": "tool_use", "id": call, "name": use.tool, "input": use.arguments} | (use.extra or {})
            for call, use in uses.items()
        ]
        return [{"type": "thinking", "thinking": thought}] * bool(thought) + [text(words)] * bool(words) + calls

    def answer(self, body, now, reply):
        """`reply` may be a `Rejected`."""
        try:
            if isinstance(reply, Rejected):
                raise reply
            if self.refuses and self.refuses.encode() in body:
                raise Rejected(f"{self.refuses}: Extra inputs are not permitted")
            answer = self.api.answer(json.loads(body), now, reply)
        except Rejected as error:
            return Response(error.status, json.dumps(error.body).encode())
        added = ({"role": "assistant", "content": answer.content},)
        stream = b"".join(events(self.report(answer.message)))
        return Response(200, stream, added, answer.usage.context, answer.usage.read, answer.cost)

    def report(self, message):
        """A test may replace this, to have the upstream say more or less than it does."""
        return message

    def lose_cache(self):
        self.api.lose_cache()

    def count(self, body):
        tokens = self.api.count_tokens(json.loads(body))
        return Response(200, b'{"input_tokens": %d}' % tokens, context=tokens)

    def see(self, body):
        request = json.loads(body)
        spelt = as_spelt(body)
        parts = [
            _part(message["role"], block, spelling)
            for message, other in zip(request["messages"], spelt.pop("messages"), strict=True)
            for block, spelling in zip(blocks(message["content"]), blocks(other["content"]), strict=True)
        ]
        tools = {tool["name"]: _unmarked(tool) for tool in spelt.pop("tools", [])}
        return Seen(spelt | {"system": [_unmarked(block) for block in blocks(spelt.get("system"))]}, tools, parts)


def _part(role, block, spelling):
    kind = _KINDS.get(block["type"], "other")
    if kind == "result":
        words = "\n".join(inner["text"] for inner in blocks(block.get("content")) if "text" in inner)
    else:
        words = block["text"] if kind == "text" else json.dumps(block.get("input", block))
    call = block.get("id") or block.get("tool_use_id", "")
    return Part(role, kind, _unmarked(spelling), words, call, block.get("name", ""), block.get("is_error", False))


def _unmarked(block):
    return json.dumps({key: value for key, value in block.items() if key != "cache_control"})
