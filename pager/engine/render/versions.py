"""The forms that our own blocks take in a view, in each version of the rendering.

A conversation is rendered for life by the version under which it was first edited: any other form would break its
cache and its thinking. So a class here never changes. To lay something out anew, subclass the newest, add it to
`RENDERINGS`, and raise `RENDERING`. New words alone need no version, since a plan keeps its own `Wording`.
"""

from collections.abc import Sequence

from pager.core.history import Block, Message, Request
from pager.core.tool_names import OUR_TOOLS
from pager.dialects.base import Deferring, Dialect
from pager.engine.plan.parts import Loading, Notice, Out, Wording
from pager.engine.plan.plan import Plan
from pager.engine.plan.wording import FIND_TOOLS
from pager.engine.render.ids import id_like
from pager.engine.render.tools import ToolLayout


class Rendering:
    """The first version's forms. The second only adds `loading`, which no plan of the first has."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._layout = ToolLayout(dialect)

    def tools(self, request: Request, plan: Plan) -> list[Block]:
        """The tools that are declared. The recall tool is first, where no server that connects later can move it."""
        tools = self._recall_tool(plan)
        if plan.deferral:
            return tools + self._layout.tools(request, plan)
        for tool in self._layout.listed(request, plan) if plan.listing else request.tools:
            # A client that defers our search tool itself may refer to it.
            if not tool.tool.startswith(OUR_TOOLS) or (tool.deferred and tool.tool == FIND_TOOLS):
                tools.append(tool)
            elif tool.markers and (shown := [index for index, other in enumerate(tools) if not other.deferred]):
                tools[shown[-1]] = self.dialect.marked(tools[shown[-1]], tool.markers[-1])
        return tools

    def loading(self, loading: Loading, recall: Block) -> tuple[Block, Block]:
        """The tool call and the result that load the recall tool."""
        assert isinstance(self.dialect, Deferring)
        asking = self._tool_call("ctxpager_load", loading.tool, loading.arguments, loading.like)
        return asking, self.dialect.result(asking.call_id, [self.dialect.reference(recall.tool)])

    def ledger(
        self, wording: Wording, pages: Sequence[Out], call: int, like: str, *, unsaid: bool
    ) -> tuple[Block, Block]:
        """The tool call and the result that stand in for a run of folded exchanges, which begins at `call`."""
        label = f"ctxpager_{call}_{pages[0].handle}"
        asking = self._tool_call(label, wording.recall.name, self._asking_for_list(pages), like)
        lines = [f"{page.handle} {page.line}" for page in pages if page.line]
        header = f"{wording.unsaid} {wording.header}" if unsaid and wording.unsaid else wording.header
        return asking, self.dialect.result(asking.call_id, [self.dialect.text("\n".join([header, *lines]))])

    def notice(self, wording: Wording, notice: Notice, call: int, *, may_speak: bool) -> list[Message]:
        """The messages that give a notice. `may_speak` says that plain words may come next, with no tool call."""
        dialect = self.dialect
        closing = [dialect.text(notice.closing)] if notice.closing else []
        if may_speak and not notice.pages:
            return [dialect.message("user", closing)] if closing else []
        like = next((call_id for _, call_id in notice.pages), "")
        asking = self._tool_call(f"ctxpager_{call}_notice", wording.recall.name, {}, like)
        text = "\n".join([notice.opening, *notice.pages.values()]) if notice.pages else "Nothing is brought back."
        result = dialect.result(asking.call_id, [dialect.text(text)])
        return [dialect.message("assistant", [asking]), dialect.message("user", [result, *closing])]

    def mask(self, wording: Wording, page: Out, result: Block) -> Block:
        """What stands in for a result that is out while its tool call stays."""
        text = self.dialect.text(wording.mask.format(handle=page.handle, line=page.line))
        return self.dialect.result(result.call_id, [text], error=result.error, like=result)

    def filler(self, wording: Wording | None) -> Block:
        """What stands in for a reply that had nothing but thinking."""
        return self.dialect.text(wording.filler if wording else "(No reply.)")

    def _tool_call(self, label: str, tool: str, arguments: dict[str, str], like: str) -> Block:
        """`like` is the id of one of the client's, if any is at hand."""
        return self.dialect.tool_call(label, tool, arguments)

    def _asking_for_list(self, pages: Sequence[Out]) -> dict[str, str]:
        first, last = pages[0].handle, pages[-1].handle
        return {"page": first if len(pages) == 1 else f"{first}..{last}"}

    def _recall_tool(self, plan: Plan) -> list[Block]:
        if not plan.wording:
            return []
        tool = self.dialect.tool(*plan.wording.recall.fields)
        return [self.dialect.deferred(tool) if plan.loading and isinstance(self.dialect, Deferring) else tool]


class Third(Rendering):
    """A ledger answers a recall with no arguments, and so does not look like a page that never came.

    The ids of our tool calls look like the client's.
    """

    def _tool_call(self, label: str, tool: str, arguments: dict[str, str], like: str) -> Block:
        return self.dialect.tool_call(label, tool, arguments, id_like(like, label) if like else "")

    def _asking_for_list(self, pages: Sequence[Out]) -> dict[str, str]:
        return {}


RENDERINGS: dict[int, type[Rendering]] = {1: Rendering, 2: Rendering, 3: Third}
