"""Conversations with repeated ids, strict upstreams, several windows, foreign rejections and a lost store.

Every kind of edit is on. Nothing here goes by an id: a page is known by its file, whose name is in each of its lines.
Every request must be accepted within a client's retries, and a branch must reach all its own pages and no others.
"""

import re
import shutil
import tempfile
from pathlib import Path

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from pager.home.config import Config
from tests.promises.machine import ANY, SHARES
from tests.support.odd import IDS, RULES, TOO_LONG, Program, odd
from tests.support.paging import Proxy, Told, listing
from tests.support.tools import tool

WINDOW = 24_576  # tokens
_PAGING = {"log_tokens": 200, "retime": "all", "defer": "seldom"}


def _lines(agent):
    """The handle and the file's name in each line of the last view's ledgers."""
    return re.findall(r"(?m)^([a-z2-7]{7}) \w+ /src/(\w+)", agent.last.view.ledger)


class OddConversations(RuleBasedStateMachine):
    """Between rules every agent has finished its turn."""

    def __init__(self, wire):
        super().__init__()
        self.wire, self.policy, self.proxy = wire, Told(), None
        self.folder = Path(tempfile.mkdtemp(prefix="ctxpager-promises-"))

    def teardown(self):
        if self.proxy:
            self.proxy.close()
        shutil.rmtree(self.folder)

    @initialize(
        ids=st.sampled_from(list(IDS)),
        strictness=st.sampled_from(list(RULES)),
        words=st.sampled_from([None, None, *TOO_LONG]),
        fold=st.sampled_from(["all", "large"]),
    )
    def begin(self, ids, strictness, words, fold):
        wire = self.wire
        if wire.has_auto_mode:  # the Messages API, which takes no id twice, and can defer tools
            ids = "counted" if "constant" in ids else ids
            wire.tools = [*wire.tools, tool("ToolSearch"), tool("Artifact", "Publishes a page. " * 700)]
        if strictness == "reasoning":  # all calls and all thinking must stay, and would soon fill so small a window
            words = None
        odd(wire, strictness, WINDOW if words else 0, words)
        self.proxy = Proxy(self.folder / "home", wire, self.policy, Config.of({"paging": _PAGING | {"fold": fold}}))
        self.agent = Program(self.proxy, "nine characters" if strictness == "nine characters" else ids)
        self.agent.thinks_last = wire.has_auto_mode or not words  # elsewhere that can't leave, and fills the window
        self.may_strip = strictness != "reasoning"
        if not self.may_strip:
            self.agent.model = wire.models[1]  # thinking that is bound can't be passed back after an edit
        self.agents, self.has_window = [self.agent], bool(words)
        self.agent.read(2)

    @rule(count=st.integers(1, 4), share=SHARES, pause=st.sampled_from([0, 600, 7200]))
    def work(self, count, share, pause):
        self.policy.share, self.proxy.now = share, self.proxy.now + pause
        self.agent.read(count, lines=300 if self.has_window else 60)
        self.agent.turn(self.wire.run("make", listing("log", 200)))
        self.policy.share = 0
        lines = _lines(self.agent)
        assert len({handle for handle, _ in lines}) == len(set(lines))

    @precondition(lambda self: self.agent.files)
    @rule(which=ANY)
    def recall(self, which):
        agent = self.agent
        name = agent.files[which % len(agent.files)]
        is_reached = agent.reaches(name)
        if "recall it again" in agent.last.view.of("result")[-1].text:  # that very request met the upstream's rule
            is_reached = agent.reaches(name)
        assert is_reached, agent.last.view.of("result")[-1].text[:300]
        if listed := [(handle, name) for handle, name in _lines(agent) if name in agent.files]:
            handle, name = listed[which % len(listed)]
            assert f"OUTPUT {name} " in agent.recall(page=handle)

    @rule(which=ANY)
    def recall_anothers_page(self, which):
        if names := sorted({name for other in self.agents for name in other.files} - {*self.agent.files}):
            name = names[which % len(names)]
            assert not self.agent.reaches(name) and f"OUTPUT {name}" not in self.agent.recall(query=f"OUTPUT {name}")

    @rule(times=st.integers(1, 4), share=SHARES)
    def send_a_bad_picture(self, times, share):
        self.policy.share = share
        for attempt in range(times):
            history = self.agent.history + self.wire.prompt(f"See this bad picture, {attempt}.")
            trip = self.agent.send(self.wire.reply("Hmm.", "I see.", {}), history)
            assert trip.response.status == 400 and not trip.event.tripped
        self.policy.share = 0

    @precondition(lambda self: len(self.agents) < 4)
    @rule(same_session=st.booleans(), compacts=st.booleans())
    def open_another_window(self, same_session, compacts):
        self.agent = self.agent.fork(self.agent.session if same_session else None)
        self.agents.append(self.agent)
        if compacts:
            self.agent.compact()
        self.agent.read()

    @rule(which=ANY)
    def go_to_another_window(self, which):
        self.agent = self.agents[which % len(self.agents)]

    @rule(which=ANY)
    def compact(self, which):
        self.agent.ask_for_summary()
        if (other := self.agents[which % len(self.agents)]) is not self.agent:
            other.read()
        self.agent.use()

    @precondition(lambda self: self.may_strip)
    @rule()
    def clear_a_result(self):
        self.agent.read()
        self.agent.clear_oldest_result()
        self.agent.turn()

    @rule()
    def restart(self):
        self.proxy.restart()

    @precondition(lambda self: not self.has_window)  # without its plan, a history may be several windows long
    @rule()
    def lose_the_store(self):
        self.proxy.close()
        shutil.rmtree(self.proxy.home / "store")
        self.proxy.start()
        self.agents = [self.agent]
        sent = " ".join(part.text for part in self.agent.last.history.of("result"))
        self.agent.files = tuple([name for name in self.agent.files if f"OUTPUT {name} " in sent])
        count = len(self.proxy.trips)
        self.agent.turn()
        assert not any(b"bound to" in trip.response.body for trip in self.proxy.trips[count:])
