"""The same conversations with deferred tools, searches for them, and servers that come and go."""

from hypothesis import strategies as st
from hypothesis.stateful import rule

from pager.home.config import Config
from tests.promises.machine import ANY, SHARES, Conversations
from tests.support.tools import THINGS, find, server
from tests.support.wire import FIND_TOOLS, Use

_STEADY, *_OTHERS = THINGS
SERVERS = st.lists(st.sampled_from(_OTHERS), unique=True)


class DeferringConversations(Conversations):
    """With stubs a new server is an edit, as it is without us. So there servers only leave, return and reorder."""

    def __init__(self, wire, stubs):
        super().__init__(wire)
        self.built_in, self.stubs = wire.tools, stubs
        self._connect(_OTHERS)
        self.proxy.config = Config.of({"paging": {"defer_tokens": 100}})
        self.proxy.restart()
        if stubs:
            wire.models = ("a-model-that-is-not-listed", "another")

    @rule(which=ANY, by_name=st.booleans(), share=SHARES, fails=st.booleans())
    def find_a_tool_and_call_it(self, which, by_name, share, fails):
        agent, tools = self.agent, self.wire.tools[len(self.built_in) :]
        name = tools[which % len(tools)]["name"]
        self.policy.share = share
        self._prompt()
        [search] = agent.use(find(name if by_name else name.replace("_", " ")))
        agent.use(Use(name, {"id": "7"}, "It went as it went.", fails))
        found = agent.last.view.results[search]
        assert FIND_TOOLS in agent.last.view.tools and not found.error
        assert name in found.spelling or "Which" in dict(agent.last.view.loaded_tools)[name]
        agent.use()
        self.policy.share = 0

    @rule(servers=SERVERS)
    def change_servers(self, servers):
        self._connect(servers)
        self._turn([])
        if self.stubs:
            self._connect(_OTHERS)

    def _connect(self, servers):
        self.wire.tools = [*self.built_in, *[tool for name in (*servers, _STEADY) for tool in server(name)[::4]]]
