"""Playing a script through the engine. The model is the recorded one, and first recalls whatever it needs."""

import traceback
from collections import defaultdict
from collections.abc import Iterator, Mapping

from pager.core import traits
from pager.core.cache import Usage
from pager.core.errors import PolicyError
from pager.core.history import Block, Message
from pager.dialects.base import Deferring, Reply, Unpageable
from pager.engine.accounts.step import Step
from pager.engine.engine import Engine
from pager.engine.pages.entry import Entry
from pager.engine.passes.ask_policy import PolicyRaised
from pager.engine.plan.wording import FIND_TOOLS, RECALL
from pager.engine.planning.options import Options
from pager.engine.render.view import View
from pager.engine.state.branch import Branch
from pager.engine.state.forecast import scaled
from pager.engine.state.volatile import VolatileRecords
from pager.search.terms import words
from policies import Policy
from replay.simulation.compactions import spared
from replay.simulation.readable import Readable
from replay.simulation.runs import Collection, Fault, Run
from replay.simulation.scene import Scene
from replay.simulation.script import Script
from replay.simulation.stage import Stage

MAX_ROUND_TRIPS = 3  # for one reply
_UNKNOWN_TOOL = "<tool_use_error>Error: No such tool available: {}</tool_use_error>"


class Play:
    def __init__(self, script: Script, policy: Policy, options: Options) -> None:
        self._script = script
        self._policy_name = type(policy).__name__
        self._engine = Engine(script.dialect, VolatileRecords(), policy, script.models, options, live=False)
        self._branch = Branch(script.dialect)
        self._as_sent = View(script.dialect)
        self._stage = Stage(script)
        self._readable = Readable(ledgers=script.setting.reading != "strict")
        self._run = Run()
        self._recalls = 0
        self._born: dict[str, int] = {}
        self.call = 0  # the scene that is being played

    def run(self, unpaged: Run | None = None) -> Run:
        """Given the run without paging, it also tells which of the client's compactions were spared."""
        for call, scene in enumerate(self._script.scenes):
            self.call = call
            self._stage.open(scene)
            billed, self._run = self._run, self._run if scene.billed else Run()
            if scene.pageable:
                try:
                    self._play(scene)
                except Unpageable:  # as a request for a summary, whose conversation the trace lacks
                    self._pass_on(scene)
            else:
                self._pass_on(scene)
            for costs in self._script.pass_costs(scene):
                self._run.charge(call, costs)
            self._run = billed
            self._stage.close(scene)
            self._born.update({block.call_id: call for block in scene.reply.tool_calls})
        if unpaged:
            self._run.compactions_spared = spared(self._script.scenes, unpaged.contexts, self._run.contexts)
        return self._run

    def _play(self, scene: Scene) -> None:
        run, asked = self._run, set[str]()
        for trips in range(MAX_ROUND_TRIPS + 1):
            step = self._step(scene)
            if step.collection:
                run.collections.append(Collection(self.call, step.collection, step.pages_out))
                run.evictions += step.pages_out
            if not trips:
                self._measure(scene, step)
            tool_calls: list[Block] = []
            if trips < MAX_ROUND_TRIPS:
                tool_calls += [*self._recalls_for(self._missing(scene), asked), *self._selections_for(scene)]
            if not trips:
                tool_calls += self._searches_for(scene)
            output = sum([tool_call.tokens for tool_call in tool_calls]) if tool_calls else scene.output
            usage = self._stage.bill(scene, self._branch.view, step.markers, output)
            self._engine.settle(step, 200, Reply(self._as_reported(usage)))
            costs = self._script.cost(step.model, usage)
            run.charge(self.call, costs, usage)
            run.cached += 0 if trips else round(usage.read * self._script.scale)
            if trips:
                run.recalls += sum(costs[:-1])
            if not tool_calls:
                return
            run.recalls += costs[-1]
            self._stage.insert(*self._exchange(tool_calls))

    def _step(self, scene: Scene) -> Step:
        try:
            return self._engine.step(self._branch, self._stage.request(scene), scene.time)
        except PolicyRaised as raised:
            error = raised.__cause__ or raised
            raise PolicyError(
                f"The policy {self._policy_name} raised {type(error).__name__} at call {self.call + 1}, "
                "so there are no figures. Mend it, or choose another with --policy.",
                "".join(traceback.format_exception(error)),
            ) from error

    def _pass_on(self, scene: Scene) -> None:
        usage = self._stage.bill_as_sent(scene, self._as_sent)
        self._run.charge(self.call, self._script.cost(self._script.models[scene.model], usage), usage)
        self._run.contexts.append(round(usage.context * self._script.scale))
        self._run.cached += round(usage.read * self._script.scale)

    def _measure(self, scene: Scene, step: Step) -> None:
        run, table, out = self._run, self._branch.table, step.record.plan.out
        run.contexts.append(round(self._branch.view.tokens * self._script.scale))
        run.pages_out[self.call] = len(out)
        for failure in step.failures:
            run.failures[failure] = run.failures.get(failure, 0) + 1
        for result in scene.added[0].results:
            entry = table.by_name.get(result.call_id)
            run.result_tokens += len(result.text)
            run.unseen_tokens += max(len(result.text) - len(entry.shown.text), 0) if entry else 0
            if not entry or entry.action != "read":
                continue
            for last in table.faults.files.get(entry.file, [])[-2:-1]:
                if last.action == "read" and last.key in out and out[last.key].left < entry.born:
                    run.faults.append(
                        Fault(self.call - 1, entry.tool, self._age(last.tool_call.call_id) - 1, result.tokens, True)
                    )

    def _missing(self, scene: Scene) -> dict[str, str]:
        plan, table = self._branch.view.plan, self._branch.table
        if not plan.out and not plan.answers:
            return {}
        doubtful = {
            text: holder
            for text, holder in scene.needs.items()
            if (entry := table.by_name.get(holder)) is None or entry.key in plan.out or entry.key in plan.answers
        }
        if not doubtful:
            return {}
        self._readable.follow(self._branch.view)
        return {need: holder for need, holder in doubtful.items() if need not in self._readable}

    def _recalls_for(self, missing: Mapping[str, str], asked: set[str]) -> Iterator[Block]:
        """One for each page. A need that no page holds, or that its page did not meet, is searched for."""
        table = self._branch.table
        wanted = defaultdict(list)
        for need, holder in missing.items():
            wanted[holder if holder and holder not in asked else need].append(need)
        for name, needed in wanted.items():
            page = table.by_name.get(name)
            if name not in asked:
                self._run.faults.append(self._fault(page, tuple(needed)))
            asked.add(name)
            self._recalls += 1
            arguments = {"page": page.handle} if page else {"query": needed[-1]}
            yield self._script.dialect.tool_call(f"replay_{self._recalls}", RECALL, arguments)

    def _fault(self, page: Entry | None, needed: tuple[str, ...]) -> Fault:
        if not page:
            return Fault(self.call, tool="", age=0, tokens=0, needed=needed)
        age = self._age(page.tool_call.call_id)
        return Fault(self.call, page.tool, age, page.shown.tokens, needed=needed, page=page.handle, target=page.target)

    def _selections_for(self, scene: Scene) -> Iterator[Block]:
        """One use of the client's own search, for the deferred built-in tools that the reply calls and the view lacks.

        The view has those that any of its results refers to, whether that search was recorded or is one of these.
        """
        view = self._branch.view
        called = {tool_call.tool for tool_call in scene.reply.tool_calls}.intersection(view.plan.listed)
        if not called or not (listing := view.plan.listing):
            return
        loaded = {name for message in view.messages for result in message.results for name in result.references}
        if wanted := sorted(called - loaded):
            self._recalls += 1
            query = traits.tool(listing.search).selects + ",".join(wanted)
            yield self._script.dialect.tool_call(f"replay_{self._recalls}", listing.search, {"query": query})

    def _searches_for(self, scene: Scene) -> Iterator[Block]:
        """One for the deferred tools that the reply calls. It is in plain words, so it loads others beside them."""
        plan = self._branch.view.plan
        if not plan.deferral:
            return
        hidden = {tool_call.tool for tool_call in scene.reply.tool_calls if plan.deferral.hides(tool_call.tool)}
        loaded = {name for answer in plan.answers.values() for name in answer.tools} if hidden else ()
        if wanted := sorted(hidden.difference(loaded)):
            self._recalls += 1
            query = " ".join([*wanted, *words(" ".join(wanted))])
            yield self._script.dialect.tool_call(f"replay_{self._recalls}", FIND_TOOLS, {"query": query})

    def _age(self, call_id: str) -> int:
        """In recorded calls, so round trips don't count. History from before the trace dates from its start."""
        return self.call - self._born.get(call_id, 0)

    def _exchange(self, tool_calls: list[Block]) -> tuple[Message, Message]:
        dialect = self._script.dialect
        results = [self._result(tool_call) for tool_call in tool_calls]
        return dialect.message("assistant", tool_calls), dialect.message("user", results)

    def _result(self, tool_call: Block) -> Block:
        """The client's. It knows no tool of ours."""
        dialect = self._script.dialect
        if (selects := traits.tool(tool_call.tool).selects) and isinstance(dialect, Deferring):
            names = tool_call.arguments["query"].removeprefix(selects).split(",")
            return dialect.result(tool_call.call_id, [dialect.reference(name) for name in names])
        return dialect.result(tool_call.call_id, [dialect.text(_UNKNOWN_TOOL.format(tool_call.tool))], error=True)

    def _as_reported(self, usage: Usage) -> Usage:
        return scaled(usage, self._script.scale)
