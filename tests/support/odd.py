"""Upstreams with rules of their own, and a program that meets them as an SDK would. Each works in every dialect."""

import hashlib
import re

from pager.doctor.standin import Rejected
from tests.support.paging import Agent, listing

TOO_LONG = [
    "prompt is too long: {size} tokens > {window} maximum",
    "The input ({size:,} tokens) is longer than the model's context length ({window:,} tokens).",
    "输入长度 {size} 超过上限 {window}",
    "Range of input length should be [1, {window}]",
    "Your input exceeds the context window of this model.",
]


def has_reasoning_with_every_call(view):
    has_thought = False
    for part in view.everything:
        if part.kind == "call" and not has_thought:
            return False
        has_thought = part.role == "assistant" and (has_thought or part.kind == "thinking")
    return True


RULES = {
    "none": lambda view, body: True,
    "reasoning": lambda view, body: has_reasoning_with_every_call(view),
    "three markers": lambda view, body: body.count(b'"cache_control"') <= 3,
    "no deferral": lambda view, body: b"defer_loading" not in body,
    "nine characters": lambda view, body: all(re.fullmatch(r"(\w{9})?", part.call) for part in view.everything),
}
IDS = {  # from the number of tool calls ever, and of those in this history
    "random": lambda ever, here: "call_" + hashlib.sha256(b"%d" % ever).hexdigest()[:24],
    "nine characters": lambda ever, here: hashlib.sha256(b"%d" % ever).hexdigest()[:9],
    "counted": lambda ever, here: f"functions_read_file_{here}",
    "constant": lambda ever, here: "call_0",
    "long constant": lambda ever, here: "call_abc123XYZ789defGHI456jkl",
}


def odd(wire, rule="none", window=0, words=TOO_LONG[0], refusal="Invalid request."):
    """The wire, to an upstream that also has this rule and this window, and can't process one picture."""
    answer = wire.answer

    def strictly(body, now, reply):
        if b"bad picture" in body:
            return answer(body, now, Rejected("Could not process image: it exceeds 8000 pixels"))
        if not RULES[rule](wire.see(body), body):
            return answer(body, now, Rejected(refusal))
        response = answer(body, now, reply)
        if window and response.context > window:
            return answer(body, now, Rejected(words.format(size=response.context, window=window)))
        return response

    wire.answer = strictly
    return wire


class Program(Agent):
    """It tries twice more if it is told to, and never strips its thinking. `files` are those that it has read."""

    def __init__(self, proxy, ids="random", session="session"):
        super().__init__(proxy, session)
        self.ids, self.files, self.calls = ids, (), 0
        self.thinks_last = True  # before the answer that ends a turn

    def use(self, *uses, think=True):
        return super().use(*uses, think=think and (bool(uses) or self.thinks_last))

    def new_id(self):
        self.calls += 1
        return IDS[self.ids](next(self.proxy.numbers), self.calls)

    def send(self, reply=None, history=None, side=False):
        for _ in range(3):
            if not (trip := super().send(reply, history, side)).retry:
                break
        return trip

    def read(self, count=1, lines=60):
        names = [f"f{next(self.proxy.numbers)}x" for _ in range(count)]
        self.turn(*[self.wire.read(f"/src/{name}.py", listing(name, lines)) for name in names])
        self.files += tuple(names)
        return names

    def recall(self, **arguments):
        self.turn(self.wire.recall(**arguments))
        return self.last.view.of("result")[-1].text

    def reaches(self, name):
        return f"OUTPUT {name} línea/7\n" in self.recall(page=f"{name}.py")

    def ask_for_summary(self, summary="All went well."):
        asking = self.wire.prompt("Your task is to create a detailed summary of the conversation so far.")
        trip = self.send(self.wire.reply("", summary, {}), self.history + asking)
        assert trip.response.status == 200, trip.response.body
        self.history, self.calls = [], 0
        self.say(
            f"This session is being continued from a previous conversation, {next(self.proxy.numbers)}.\n{summary}"
        )

    def compact(self):
        self.ask_for_summary()
        self.use()

    def clear_oldest_result(self):
        """As the client does to make room."""
        for index, message in enumerate(self.history):
            if (cleared := _cleared(message)) != message:
                self.history = [*self.history[:index], cleared, *self.history[index + 1 :]]
                break
        if hasattr(self.wire, "without_thinking"):
            self.history = self.wire.without_thinking(self.history)


def _cleared(value):
    if isinstance(value, dict):
        return {key: _cleared(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_cleared(each) for each in value]
    return "[Old tool result content cleared]" if isinstance(value, str) and value.startswith("1\tOUTPUT") else value
