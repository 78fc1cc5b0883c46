"""Conversations that do all that real ones do, in any order, with promises 2 to 7 checked at every request.

The upstream refuses a request of the wrong shape, or with thinking that is bound to another view. The policy folds
only when it is told to, so the machine knows when a view may change without asking the engine.
"""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from pager.doctor.standin import Rejected
from tests.promises import checks
from tests.support.paging import Agent, Proxy, Told, listing

ANY = st.integers(0, 23)
SHARES = st.sampled_from([1, 0, 0.6])
KINDS = st.sampled_from(["read", "read", "run", "fail", "lasting", "script"])
EXCHANGES = st.lists(st.tuples(st.lists(KINDS, min_size=1, max_size=3), st.booleans()), min_size=1, max_size=3)
_SHORTEST_CACHED = 1100  # tokens


class Checked(Agent):
    def __init__(self, proxy, lasting, session, name=""):
        super().__init__(proxy, session, name)
        self.lasting = lasting
        self.pages = {}  # the output of each call that recall must find
        self.calls_stay = False
        self.turns = ()  # its state before each turn, to rewind to

    def send(self, reply=None, history=None, side=False):
        trip, before = super().send(reply, history, side), self.last
        switched_on = self.guarded and not self.calls_stay
        assert [failure for failure in trip.event.failures if "rejected a request" not in failure] == []
        if trip.event.collection:
            assert switched_on or (self.proxy.policy.share and reply and not side)
        elif before and not side:
            checks.only_grows(before.view, trip.view)
            if trip.response.added and _could_hit(before, trip):
                assert trip.response.cached >= before.response.context
        checks.keeps_what_never_leaves(trip, self.lasting)
        if self.proxy.config.options().fold != "all":
            checks.keeps_what_the_model_said(trip)
        checks.keeps_the_newest_exchange(trip, may_lose_thinking=switched_on or side or not before)
        checks.keeps_trust_levels(trip)
        checks.edits_nothing_unlisted(trip)
        checks.weakens_no_check(trip, self.guarded or (self.calls_stay and not side))
        if trip.response.added and not side:
            self.calls_stay |= self.guarded
        return trip


def _could_hit(before, trip):
    last, theirs = before.view.everything[-1], before.history.everything[-1]
    if last.call != theirs.call or (not last.call and last.text != theirs.text):  # ours, after the client's marker
        return False
    recent = trip.event.time - before.event.time < 300
    return recent and before.event.model == trip.event.model and before.response.context > _SHORTEST_CACHED


class Conversations(RuleBasedStateMachine):
    """Between rules every agent has finished its turn."""

    def __init__(self, wire, config=None, proxy=Proxy):
        super().__init__()
        self.wire, self.policy, self.lasting = wire, Told(), set()
        self.folder = Path(tempfile.mkdtemp(prefix="ctxpager-promises-"))
        self.proxy = proxy(self.folder / "home", wire, self.policy, config)
        self.agents = []
        self.agent = None

    def teardown(self):
        self.proxy.close()
        shutil.rmtree(self.folder)

    @initialize(exchanges=EXCHANGES, guarded=st.sampled_from([False, False, False, True]))
    def begin(self, exchanges, guarded):
        self._meet(Checked(self.proxy, self.lasting, "session"))
        self.agent.guarded = guarded and self.wire.has_auto_mode
        self._turn(exchanges * 2, prompt="Hello.")

    @rule(exchanges=EXCHANGES, share=SHARES, major=st.booleans(), instructed=st.booleans())
    def work(self, exchanges, share, major, instructed):
        self.policy.share, self.policy.major = share, major
        self._turn(exchanges, instructed=instructed)
        self.policy.share = 0

    @rule(which=ANY, by_query=st.booleans(), beside=st.booleans(), share=SHARES)
    def recall(self, which, by_query, beside, share):
        agent = self.agent
        self.policy.share = share
        if agent.pages:
            page = list(agent.pages)[which % len(agent.pages)]
            wanted = agent.pages[page].split("\n")[7] if by_query else agent.pages[page]
            use = self.wire.recall(query=wanted) if by_query else self.wire.recall(page=page)
            self._prompt()
            call, *_ = agent.use(use, *[self._use("read")] * beside)
            agent.use()
            result = agent.last.view.results[call]
            assert wanted in result.text and not result.error
        self.policy.share = 0

    @precondition(lambda self: len(self.agents) > 1)
    @rule(which=ANY)
    def recall_a_strangers_page(self, which):
        known = {page for agent in self.agents if agent.root == self.agent.root for page in agent.pages}
        if pages := [(p, text) for agent in self.agents for p, text in agent.pages.items() if p not in known]:
            page, output = pages[which % len(pages)]
            self._prompt()
            calls = self.agent.use(self.wire.recall(page=page), self.wire.recall(query=output.split()[-2]))
            self.agent.use()
            assert all(output.split("\n")[-1] not in self.agent.last.view.results[call].text for call in calls)

    @rule(status=st.sampled_from([200, 429, 529]), share=SHARES, restart=st.booleans())
    def retry(self, status, share, restart):
        """A 200 is a response that the client never got."""
        self._prompt()
        self.policy.share = share
        first = self.agent.send(self.wire.reply("Lost.", "Lost.", {}) if status == 200 else Rejected("Busy.", status))
        if restart:
            self.proxy.restart()
        self.policy.share, self.agent.last = 1, first
        self.agent.use()
        self.policy.share = 0
        assert self.agent.last.view == first.view and not first.retry

    @rule()
    def reject_a_collection(self):
        self._prompt()
        self.policy.share = 1
        trip = Agent.send(self.agent, Rejected("messages.1: not like this"))
        self.policy.share = 0
        assert trip.retry or not trip.event.collection
        if trip.retry:  # our markers are taken back too, for one rewrite
            self._expect_no_hits()
        self.agent.use()

    @rule(kinds=st.lists(KINDS, min_size=1, max_size=2), share=SHARES)
    def interrupt(self, kinds, share):
        """The next prompt comes before the turn has ended."""
        self.policy.share = share
        self._prompt()
        self._exchange(kinds, think=True)
        self.agent.turn(prompt="Stop.")
        self.policy.share = 0

    @rule(share=SHARES)
    def ask_on_the_side(self, share):
        self.policy.share = share
        history = self.agent.history + self.wire.prompt("Suggest a title.")
        trip = self.agent.send(self.wire.reply("Hmm.", "A title.", {}), history, side=True)
        self.policy.share = 0
        assert trip.response.status == 200, trip.response.body
        if not trip.event.collection:
            checks.only_grows(self.agent.last.view, trip.view)

    @rule(exchanges=EXCHANGES)
    def fork(self, exchanges):
        self._meet(self.agent.fork(), self.agent.root)
        self._turn(exchanges)

    @rule(which=ANY, exchanges=EXCHANGES)
    def rewind(self, which, exchanges):
        if turns := self.agent.turns:
            vars(self.agent).update(turns[which % len(turns)])
            self._turn(exchanges)

    @rule(exchanges=EXCHANGES, subagent=st.booleans())
    def start_another_with_the_same_words(self, exchanges, subagent):
        name = f"other {next(self.proxy.numbers)}"
        self._meet(Checked(self.proxy, self.lasting, *((self.agent.session, name) if subagent else (name,))))
        self._turn(exchanges, prompt="Hello.")

    @precondition(lambda self: len(self.agents) > 1)
    @rule(which=ANY)
    def go_back_to_another(self, which):
        self.agent = self.agents[which % len(self.agents)]

    @rule(hours=st.sampled_from([0, 2, -2]))
    def restart(self, hours):
        self.proxy.restart()
        self.proxy.now += 3600 * hours
        if hours:
            self._expect_no_hits()

    @rule()
    def crash_as_a_collection_leaves(self):
        """Its pages are on the disk by then: a new history, which holds none of them, can recall them."""
        disk, spare = (self.folder / f"disk {next(self.proxy.numbers)}" for _ in range(2))
        self._turn([(["run"], True)])  # to lose the note of a long pause, or of a turn without tools, costs one miss
        self.proxy.restart()  # or what the crash loses would depend on the timing of a thread
        self._prompt()
        self.policy.share, self.proxy.on_leaving = 1, lambda: self.proxy.copy_store(self.proxy.home, disk)
        self.agent.use()
        self.policy.share, self.proxy.on_leaving = 0, lambda: None
        if self.agent.last.event.collection:
            with closing(self.proxy.another(self.proxy.copy_store(disk, spare))) as other:
                heir = Agent(other, self.agent.session, self.agent.name)
                heir.say("A summary.")
                pages = sorted(self.agent.last.out & self.agent.pages.keys())
                other.numbers, other.now = self.proxy.numbers, self.proxy.now  # they share the upstream's cache
                calls = heir.use(*[self.wire.recall(page=page) for page in pages])
                if calls:
                    heir.use()
                for page, call in zip(pages, calls, strict=True):
                    assert self.agent.pages[page] in heir.last.view.results[call].text
        self.proxy.restart(disk)
        if not self.agent.last.event.collection:  # nothing was committed, so what we believed of the cache is lost
            self._expect_no_hits()

    @rule(reshape=st.booleans())
    def switch_model(self, reshape):
        agent, before = self.agent, self.agent.last
        agent.model = next(model for model in self.wire.models if model != agent.model)
        agent.last, agent.turns = None, ()
        if reshape:
            agent.history = self.wire.reshaped(agent.history)
        agent.turn()
        assert agent.last.out >= before.out
        assert agent.last.view.ledger == before.view.ledger or agent.last.event.collection

    @rule()
    def compact(self):
        agent = self.agent
        self.policy.share = 1
        trip = agent.send(self.wire.reply("", "A summary.", {}), self.wire.asking_for_summary(agent.history), side=True)
        self.policy.share = 0
        assert trip.response.status == 200, trip.response.body
        agent.history, agent.last, agent.turns, agent.calls_stay = [], None, (), False
        agent.turn(prompt=f"Summary {next(self.proxy.numbers)}.")

    @precondition(lambda self: self.wire.count_path)
    @rule()
    def count_tokens(self):
        self.policy.share = 1
        self.agent.send(history=self.agent.history + self.wire.prompt("Count."))
        self.policy.share = 0

    @precondition(lambda self: self.wire.has_auto_mode)
    @rule(exchanges=EXCHANGES, midway=st.booleans())
    def switch_auto_mode(self, exchanges, midway):
        self._prompt()
        if midway:
            self._exchange(*exchanges[0])
        self.agent.guarded = not self.agent.guarded
        self._exchange(*exchanges[-1])
        self.agent.use()

    def _expect_no_hits(self):
        for agent in self.agents:
            agent.turns = ()
            agent.last.response = agent.last.response._replace(context=0)

    def _meet(self, agent, root=None):
        agent.root = root or agent
        self.agents.append(agent)
        self.agent = agent

    def _prompt(self, words=None):
        agent = self.agent
        if agent.history:
            state = {name: getattr(agent, name) for name in ("history", "last", "pages", "calls_stay", "turns")}
            agent.turns = (*agent.turns, state)
        agent.say(words or f"Prompt/é {next(self.proxy.numbers)}.")

    def _turn(self, exchanges, prompt=None, instructed=False):
        self._prompt(prompt)
        for number, (kinds, think) in enumerate(exchanges):
            self._exchange(kinds, think, said="Also this." * (instructed and number == 1))
            if instructed and number == 0:
                self.agent.history = self.agent.history + self.wire.instruction("Mind the tests.")
        self.agent.use()

    def _exchange(self, kinds, think, said=""):
        uses = [self._use(kind) for kind in kinds]
        for call, kind, use in zip(self.agent.use(*uses, think=think, said=said), kinds, uses, strict=True):
            if kind == "lasting":
                self.lasting.add(call)
            else:
                self.agent.pages = self.agent.pages | {call: use.output}

    def _use(self, kind):
        number = next(self.proxy.numbers)
        if kind == "lasting":
            uses = self.wire.lasting(f"My own words, {number}. " * 20)
            return uses[number % len(uses)]
        output = listing(f"n{number}n", 20)
        if kind == "read":
            return self.wire.read(f"/src/{number}.py", output)
        if kind == "script":  # a tool call that is large enough to be folded
            return self.wire.run(f"echo {number}; " * 500, output)
        return self.wire.run(f"make {number}", output, error=kind == "fail")
