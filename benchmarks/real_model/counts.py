"""Whether the server takes paged views, and whether `ctxpager status` agrees with its own counts of tokens.

One scripted conversation is sent twice, directly and through the proxy. The model's replies are dropped, so that both
histories stay the same.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.real_model.agent import Agent
from benchmarks.real_model.dialects import Json
from benchmarks.real_model.proxy import paging, status
from benchmarks.real_model.tasks import Project

HEADINGS = ("Dialect", "Preset", "Pages out", "Tokens direct", "Tokens paged", "Saved, by the server", "By status")
_QUESTIONS = 6
_SHORTEST_REPLY = 16  # tokens; the Responses API allows no fewer


def row(dialect: str, preset: str, direct: Agent, project: Project) -> list[object]:
    """The cells under `HEADINGS`. `direct` is an agent that calls the relay itself."""
    direct = replace(direct, max_tokens=_SHORTEST_REPLY)
    unpaged = _input_tokens(direct, project)
    with TemporaryDirectory() as home:
        with paging(direct.url, preset, Path(home)) as url:
            paged = _input_tokens(replace(direct, url=url), project)
        figures = status(Path(home))
    by_server, by_status = 1 - paged / unpaged, figures["context_saved"]
    return [dialect, preset, figures["pages_out"], unpaged, paged, f"{by_server:.1%}", f"{by_status:.1%}"]


def _input_tokens(agent: Agent, project: Project) -> int:
    return sum(agent.send(history, session="counts").input_tokens for history in _histories(agent, project))


def _histories(agent: Agent, project: Project) -> Iterator[list[Json]]:
    """The last request of the reading, and then one for each question."""
    history = agent.reading(project)
    yield history[:-1]
    for task in [task for task in project.tasks if task.new_value is None][:_QUESTIONS]:
        history = [*history, agent.dialect.message("user", task.prompt)]
        yield history
        history = [*history, agent.dialect.message("assistant", f"It is {task.value}.")]
