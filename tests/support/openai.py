"""All that the paging tests know of OpenAI's two APIs. Responses is spoken as by Codex, and Chat as by an SDK."""

import json

from pager.doctor.standin import Rejected
from pager.doctor.standin.openai import OpenAiApi, error_body, stream
from pager.doctor.standin.openai.shape import items_of, tools_of
from tests.support.messages import as_spelt
from tests.support.wire import RECALL, Part, Response, Seen, Use

KEY = "sk-fake-0123456789abcdef"
SYSTEM = "You write code. " * 300 + "Be brief, café."
_SCHEMA = {"type": "object"}
_FAILED = "Process exited with code 1\n"


class _Wire:
    has_auto_mode = False
    count_path = None
    aside = {"tool_choice": "required"}  # noqa: RUF012

    def __init__(self, tools=None, window=None):
        self.tools = tools or self.usual_tools
        self._api = OpenAiApi(window=window)

    @staticmethod
    def recall(**arguments):
        return Use(RECALL, arguments, f"unsupported call: {RECALL}", True)

    def prompt(self, words):
        return [{"role": "user", "content": [{"type": self.text_type, "text": words}]}]

    def instruction(self, words):
        return [{"role": "developer", "content": words}]

    def results(self, uses, said=""):
        return [self.result(call, use) for call, use in uses.items()] + self.prompt(said) * bool(said)

    def reshaped(self, history):
        return [item | {"role": "user"} if item.get("role") == "developer" else item for item in history]

    def asking_for_summary(self, history):
        return history + self.prompt("Summarise.")

    def body(self, model, history, guarded=False, **more):
        """Spelt unlike anything that the proxy writes, so that re-encoding shows."""
        return (
            json.dumps({"model": model, "stream": True, **self.request(history), **more}).replace("/", "\\/").encode()
        )

    def reply(self, thought, words, uses):
        calls = [self.call(call, use) | (use.extra or {}) for call, use in uses.items()]
        said = [{"type": "text", "text": words}] * bool(words)
        return [{"type": "thinking", "thinking": thought}] * bool(thought) + said + calls

    def call(self, call, use):
        return {"type": "tool_use", "id": call, "name": use.tool, "input": use.arguments}

    def answer(self, body, now, reply):
        """`reply` may be a `Rejected`."""
        request = json.loads(body)
        try:
            if isinstance(reply, Rejected):
                raise reply
            answer = self._api.respond(self._api.accept(request), reply, now)
        except Rejected as error:
            return Response(error.status, json.dumps(error_body(error)).encode())
        events = b"".join(stream(request, answer.message))
        return Response(200, events, tuple(answer.content), answer.usage.context, answer.usage.read)

    def count(self, body):
        tokens = self._api.accept(json.loads(body)).prompt.tokens[-1]
        return Response(200, b'{"input_tokens": %d}' % tokens, context=tokens)

    def see(self, body):
        request, spelt = json.loads(body), as_spelt(body)
        pairs = zip(items_of(request), items_of(spelt), strict=True)
        parts = [part for item, spelling in pairs for part in self.parts(item, spelling)]
        tools = {tool.get("function", tool).get("name", tool["type"]): json.dumps(tool) for tool in tools_of(spelt)}
        return Seen({key: spelt[key] for key in spelt.keys() - {"tools", "input", "messages"}}, tools, parts)


class Responses(_Wire):
    path, count_path = "/v1/responses", "/v1/responses/input_tokens"
    models = ("gpt-5.6-sol", "gpt-5.4")  # one of each kind of cache
    text_type = "input_text"
    usual_tools = (
        {"type": "function", "name": "exec_command", "parameters": _SCHEMA},
        {"type": "custom", "name": "apply_patch"},
        {"type": "namespace", "name": "mcp__files", "tools": [{"type": "function", "name": "read"}]},
        {"type": "shell"},
        {"type": "web_search"},
    )

    @staticmethod
    def read(path, output):
        return Use("read", {"path": path}, output, extra={"namespace": "mcp__files"})

    @staticmethod
    def run(command, output, error=False):
        """Each kind of call has its turn."""
        kinds = ("exec_command", "custom_tool_call", "shell_call", "local_shell_call", "apply_patch_call")
        return Use(kinds[sum(command.encode()) % len(kinds)], {"cmd": command}, _FAILED * error + output, error)

    @staticmethod
    def lasting(words):
        """Uses whose results may never leave."""
        return [
            Use("request_user_input", {}, words),
            Use("exec_command", {"cmd": f"cat skills/{len(words)}{words[14:18]}/SKILL.md"}, words),
            Use("exec_command", {"cmd": "id"}, words, extra={"hologram": 3}),
            Use("exec_command", {"cmd": "id"}, words, extra={"caller": {"type": "program", "caller_id": "p"}}),
            Use("hologram_call", {"cmd": "id"}, words),
        ]

    def call(self, call, use):
        if use.tool == "custom_tool_call":
            return {"type": use.tool, "call_id": call, "name": "exec", "input": use.arguments["cmd"]}
        if use.tool.endswith("_call"):
            return {"type": use.tool, "call_id": call, "operation" if "patch" in use.tool else "action": use.arguments}
        return super().call(call, use)

    def result(self, call, use):
        kind, output = use.tool if use.tool.endswith("_call") else "function_call", use.output
        if kind == "shell_call":
            output = [{"stdout": output, "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}]
        return {"type": f"{kind}_output", "id" if kind == "local_shell_call" else "call_id": call, "output": output}

    def asking_for_summary(self, history):
        return [*history, {"type": "compaction_trigger"}]

    def headers(self, session, agent="", side=False):
        caller = {"user-agent": "codex_exec/0.177.3", "session-id": session, "thread-id": agent or session}
        return caller | {"authorization": f"Bearer {KEY}"}

    def request(self, history):
        return {"instructions": SYSTEM, "input": history, "tools": self.tools, "prompt_cache_key": "key"}

    def parts(self, item, spelling):
        kind, spelt, call = item.get("type", "message"), json.dumps(spelling), item.get("call_id") or item.get("id")
        if kind == "message":
            return [Part(item["role"], "text", spelt, _text(item["content"]))]
        if kind.endswith("_call"):
            return [Part("assistant", "call", spelt, json.dumps(item), call, item.get("name", kind))]
        if kind.endswith("_output"):
            return [_result(spelt, _text(item["output"]), call)]
        if kind == "reasoning":
            return [Part("assistant", "thinking", spelt, "")]
        return [Part("developer", "other", spelt, "")] * (kind != "additional_tools")


class ToolsAsAnItem(Responses):
    """As Codex speaks to its newer models."""

    def request(self, history):
        declared = {"type": "additional_tools", "role": "developer", "tools": self.tools}
        return {"input": [declared, *self.instruction(SYSTEM), *history]}


class Chat(_Wire):
    path = "/v1/chat/completions"
    models = ("gpt-5.4", "qwen3-coder")
    text_type = "text"
    usual_tools = tuple({"type": "function", "function": {"name": n, "parameters": _SCHEMA}} for n in ("read", "bash"))

    @staticmethod
    def read(path, output):
        return Use("read", {"filePath": path}, output)

    @staticmethod
    def run(command, output, error=False):
        return Use("bash", {"command": command}, _FAILED * error + output, error)

    @staticmethod
    def lasting(words):
        refusal = f"The user rejected permission to use this specific tool call with the following feedback: {words}"
        return [
            Use("question", {}, words),
            Use("skill", {"name": "deploy"}, words),
            Use("bash", {"command": "rm -r build"}, refusal),
            Use("bash", {"command": "id"}, words, extra={"extra_content": {"thought_signature": "x"}}),
        ]

    def result(self, call, use):
        return {"role": "tool", "tool_call_id": call, "content": use.output}

    def headers(self, session, agent="", side=False):
        return {"authorization": f"Bearer {KEY}", "x-ctxpager-session": session + agent}

    def request(self, history):
        messages = [{"role": "system", "content": SYSTEM}, *history]
        return {"messages": messages, "tools": self.tools, "stream_options": {"include_usage": True}}

    def parts(self, item, spelling):
        if item["role"] == "tool":
            return [_result(json.dumps(spelling), _text(item["content"]), item["tool_call_id"])]
        if item["role"] != "assistant":
            return [Part(item["role"], "text", json.dumps(spelling), _text(item["content"]))]
        fields = {"reasoning_content": "thinking", "content": "text"}
        calls = zip(item.get("tool_calls", ()), spelling.get("tool_calls", ()), strict=True)
        return [Part("assistant", kind, spelling[key], item[key]) for key, kind in fields.items() if item.get(key)] + [
            Part("assistant", "call", json.dumps(spelt), json.dumps(call), call["id"], call["function"]["name"])
            for call, spelt in calls
        ]


def _result(spelling, text, call):
    return Part("user", "result", spelling, text, call, error=text.startswith((_FAILED, "unsupported call")))


def _text(content):
    return content if isinstance(content, str) else "\n".join(p.get("text") or p.get("stdout", "") for p in content)
