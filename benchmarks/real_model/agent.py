"""A minimal coding agent. Its reading of the project is scripted, and from the task on the model decides."""

import json
from dataclasses import dataclass, field
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from benchmarks.real_model.dialects import Dialect, Json, Reply
from benchmarks.real_model.tasks import Project, Task
from benchmarks.real_model.workspace import Call, Workspace

MAX_REPLIES = 4  # to one task
_LOOPBACK = build_opener(ProxyHandler({}))  # the agent only ever calls the proxy or the relay


class Refused(Exception):
    """The server answered a request with an error."""


@dataclass
class Attempt:
    """What the model did about one task."""

    workspace: Workspace
    calls: list[Call] = field(default_factory=list)
    answer: str = ""  # its last words, unless it ended on a tool call


@dataclass(frozen=True)
class Agent:
    """Talks to one model in one dialect."""

    url: str
    dialect: Dialect
    model: str
    max_tokens: int

    def reading(self, project: Project) -> list[Json]:
        """The history of a turn in which every file was read, one in each call."""
        workspace = Workspace(project.files)
        history = [self.dialect.message("user", "Read the project's files.")]
        for number, path in enumerate(project.files):
            call = Call(f"call_{project.seed}_{number}", "Read", {"file_path": path})
            history += [self.dialect.call(call), *self.dialect.results({call.id: workspace.run(call)})]
        return [*history, self.dialect.message("assistant", "I have read them.")]

    def attempt(self, project: Project, task: Task) -> Attempt:
        """Sets the model a task after the reading, and runs its tools until it answers or has changed a file."""
        history = [*self.reading(project), self.dialect.message("user", task.prompt)]
        attempt = Attempt(Workspace(project.files))
        for _ in range(MAX_REPLIES):
            reply = self.send(history, session=f"{project.seed}-{task.name}")
            if not reply.calls:
                attempt.answer = reply.text
                break
            attempt.calls += reply.calls
            results = {call.id: attempt.workspace.run(call) for call in reply.calls}
            if attempt.workspace.files != project.files:
                break
            history += [*reply.items, *self.dialect.results(results)]
        return attempt

    def send(self, history: list[Json], session: str) -> Reply:
        """One call of the model."""
        body = {"model": self.model, **self.dialect.request(history, self.max_tokens)}
        headers = {"content-type": "application/json", "x-ctxpager-session": session}
        try:
            with _LOOPBACK.open(Request(self.url + self.dialect.path, json.dumps(body).encode(), headers)) as response:
                return self.dialect.reply(json.load(response))
        except HTTPError as error:
            raise Refused(
                f"{self.dialect.path} gave {error.code}: {error.read(500).decode(errors='replace')}"
            ) from None
