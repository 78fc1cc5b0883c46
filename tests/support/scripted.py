"""A model that has a real client read files over two turns, and then recalls one by the handle in its placeholder."""

import json
import re

from tests.support.wire import RECALL

FILES = 7


class Reader:
    """`read` gives the tool and the arguments with which this client reads a file."""

    def __init__(self, folder, read):
        self._read = read
        self._steps = self._script(folder)
        self.requests = []

    def __call__(self, request):
        if '"parameters"' not in (text := json.dumps(request)) and '"input_schema"' not in text:
            return [{"type": "text", "text": "A title."}]
        self.requests.append(request)
        return [{"type": "thinking", "thinking": f"Step {len(self.requests)}."}, next(self._steps)]

    def check(self):
        results = [_results(request) for request in self.requests]
        original = results[2]["call_read1"]
        assert "value_1_299" in original
        assert "value_1_150" not in json.dumps(self.requests[-2])
        assert original in results[-1]["call_recall"]

    def _script(self, folder):
        for number in range(FILES):
            path = folder / f"module_{number}.py"
            path.write_text("".join(f'value_{number}_{n} = "é\\t{n * 7919:x} <&>"\n' for n in range(300)), "utf-8")
            yield _call(f"call_read{number}", *self._read(path))
        yield {"type": "text", "text": "Read."}
        [handle] = re.findall(r"Recall page (\w{7})", _results(self.requests[-1])["call_read1"])
        yield _call("call_recall", RECALL, {"page": handle})
        yield {"type": "text", "text": "Recalled."}


def _call(call, tool, arguments):
    return {"type": "tool_use", "id": call, "name": tool, "input": arguments}


def _results(value):
    """The text of each, by the id of its call, in any dialect."""
    if isinstance(value, dict):
        call = value.get("tool_use_id") or value.get("tool_call_id") or ("output" in value and value.get("call_id"))
        if call:
            content = value.get("output", value.get("content"))
            return {call: content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)}
        value = list(value.values())
    return {k: v for item in value for k, v in _results(item).items()} if isinstance(value, list) else {}
