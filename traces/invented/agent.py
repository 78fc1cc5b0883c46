"""What the agent does in a turn: it finds some modules, reads them, edits them and runs their tests."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from pager.core.plain import Json
from traces.invented.code import ROOT, CodeBase, Module
from traces.invented.prose import PROMPTS, TASKS, remarks, skewed

_GOES_BACK = 0.03  # the share of steps that edit, from memory, a module which was read turns ago
_OLD = slice(-40, -6)  # of the modules read in earlier turns, those that it may go back to


class Action(NamedTuple):
    tool: str
    input: Json
    output: str
    failed: bool = False


class Agent:
    def __init__(self, random: Random) -> None:
        self._random = random
        self._code = CodeBase(random)
        self._earlier: list[Module] = []
        self._open: list[Module] = []

    def turn(self) -> tuple[str, Iterator[list[Action]]]:
        """A prompt, and steps for as long as they are wanted. The actions of one step run in parallel."""
        self._earlier += self._open
        self._open = []
        module = self._code.new_module()
        name = self._function(module)
        return self._random.choice(PROMPTS).format(name=name), self._steps(module, name)

    def forget(self) -> None:
        """After a compaction, nothing that was read can be quoted."""
        self._earlier, self._open = [], []

    def _steps(self, first: Module, name: str) -> Iterator[list[Action]]:
        random = self._random
        yield [self._grep(name, [first])]
        yield [self._read(first)]
        while True:
            module, dice = random.choice(self._open[-3:]), random.random()
            if random.random() < _GOES_BACK and (old := self._earlier[_OLD]):
                yield [self._edit(random.choice(old))]
            elif dice < 0.20:
                found = [self._code.new_module() for _ in range(random.choice((1, 1, 2, 3)))]
                yield [self._glob(found) if dice < 0.03 else self._grep("day, .*rows", found)]
                yield [self._read(other) for other in found]
            elif dice < 0.52:
                yield [self._edit(module)]
            elif dice < 0.78:
                yield [self._run_tests(module)]
            elif dice < 0.91:
                yield [self._diff(module)]
            elif dice < 0.95:
                yield [self._write_tests(module)]
            else:
                yield [self._plan()]

    def _function(self, module: Module) -> str:
        return self._random.choice(list(module.functions))

    def _grep(self, pattern: str, modules: list[Module]) -> Action:
        hits = (
            f"{module.path}:{number}:{line}"
            for module in modules
            for number, _, line in (row.partition("\t") for row in module.listing().splitlines())
            if line.startswith("def ") and (pattern in line or ".*" in pattern)
        )
        return Action("Grep", {"pattern": pattern, "path": ROOT}, "\n".join(hits))

    def _glob(self, modules: list[Module]) -> Action:
        pattern = "**/{" + ",".join(module.stem.partition("_")[0] for module in modules) + "}*.py"
        return Action("Glob", {"pattern": pattern}, "\n".join(module.path for module in modules))

    def _read(self, module: Module) -> Action:
        self._open.append(module)
        return Action("Read", {"file_path": module.path}, module.listing())

    def _edit(self, module: Module) -> Action:
        name = self._function(module)
        old = module.source(name)
        module.functions[name] = module.functions[name][:2] + self._code.body(module.stem)
        change = {"file_path": module.path, "old_string": old, "new_string": module.source(name)}
        return Action("Edit", change, f"The file {module.path} has been updated.")

    def _write_tests(self, module: Module) -> Action:
        path = f"{ROOT}/{module.test_path}"
        return Action("Write", {"file_path": path, "content": self._code.tests(module)}, f"Wrote {path}.")

    def _run_tests(self, module: Module) -> Action:
        random = self._random
        passed = skewed(random, 5, 35)
        lines = [f"{module.test_path}::test_{self._function(module)}[{case}] PASSED" for case in range(passed)]
        if failed := random.random() < 0.2:
            got, wanted = random.sample(range(9999), 2)
            lines = ["Exit code 1", *lines, module.source(self._function(module)), f"E   assert {got} == {wanted}"]
        lines.append(f"{'1 failed, ' if failed else ''}{passed} passed in {random.uniform(0.2, 9):.2f}s")
        command = {"command": f"pytest -v {module.test_path}", "description": "Run the module's tests"}
        return Action("Bash", command, "\n".join(lines), failed)

    def _diff(self, module: Module) -> Action:
        added = "".join(f"+{line}\n" for line in module.source(self._function(module)).splitlines())
        command = {"command": f"git diff main -- {module.path}", "description": "Review the change so far"}
        return Action("Bash", command, f"--- a{module.path}\n+++ b{module.path}\n{added}")

    def _plan(self) -> Action:
        done = self._random.randrange(len(TASKS))
        states = ["completed"] * done + ["in_progress"] + ["pending"] * len(TASKS)
        todos = [
            {"content": f"{task}. {remarks(self._random, 60)}", "status": state}
            for task, state in zip(TASKS, states, strict=False)
        ]
        return Action("TodoWrite", {"todos": todos}, "The list of tasks has been updated.")
