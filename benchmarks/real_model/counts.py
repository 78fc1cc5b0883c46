"""Whether the server takes paged views, and whether `ctxpager status` agrees with its own counts of tokens.

One scripted conversation is sent twice, directly and through the proxy. The model's replies are dropped, so that both
histories stay the same. Its prompts ask for no tool: `status` counts a reply that recalls as a call too many, and the
script would have no place for that call.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.real_model.agent import Agent
from benchmarks.real_model.dialects import Reply
from benchmarks.real_model.proxy import paging, status
from benchmarks.real_model.tasks import Project

HEADINGS = (
    *("Dialect", "Preset", "Pages out", "Tokens direct", "Tokens paged"),
    *("Saved: server", "Saved: status", "Cached: server", "Cached: status"),
)
_TURNS = 6  # after the reading
_SHORTEST_REPLY = 16  # tokens; the Responses API allows no fewer


def row(dialect: str, preset: str, direct: Agent, project: Project) -> list[object]:
    """The cells under `HEADINGS`. `direct` is an agent that calls the relay itself."""
    direct = replace(direct, max_tokens=_SHORTEST_REPLY)
    direct_tokens = sum(reply.input_tokens for reply in _converse(direct, project))
    with TemporaryDirectory() as home:
        with paging(direct.url, preset, Path(home)) as url:
            replies = list(_converse(replace(direct, url=url), project))
        figures = status(Path(home))
    paged_tokens = sum(reply.input_tokens for reply in replies)
    saved = 1 - paged_tokens / direct_tokens
    cached = sum(reply.cached_tokens for reply in replies) / paged_tokens
    shares = [f"{share:.1%}" for share in (saved, figures["context_saved"], cached, figures["cache_hit_rate"])]
    return [dialect, preset, figures["pages_out"], direct_tokens, paged_tokens, *shares]


def _converse(agent: Agent, project: Project) -> Iterator[Reply]:
    """The replies to the last request of the reading, and to some short turns after it."""
    history = agent.reading(project)
    yield agent.send(history[:-1], session="counts")
    for number in range(_TURNS):
        history.append(agent.dialect.message("user", f"What is {number} plus 2?"))
        yield agent.send(history, session="counts")
        history.append(agent.dialect.message("assistant", f"It is {number + 2}."))
