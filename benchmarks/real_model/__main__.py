"""The benchmark's command line. It prints Markdown tables, a row at a time."""

import json
import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TextIO

import click

from benchmarks.real_model import answers, counts
from benchmarks.real_model.agent import Agent, Refused
from benchmarks.real_model.dialects import DIALECTS
from benchmarks.real_model.llama_server import MODEL, llama_server
from benchmarks.real_model.relay import Relay, relaying
from benchmarks.real_model.tasks import Project, generate

KEY_VARIABLE = "BENCHMARK_API_KEY"


@click.command(context_settings={"show_default": True})
@click.argument("measure", type=click.Choice(["answers", "counts"]), default="answers")
@click.option("--base-url", help=f"A server to use in place of llama-server. Its key is read from ${KEY_VARIABLE}.")
@click.option("--model", default=MODEL, help="The model's name at that server, or else on Hugging Face.")
@click.option("--dialect", "dialects", type=click.Choice(DIALECTS), multiple=True, default=["chat"])
@click.option("--view", "views", type=click.Choice(answers.VIEWS), multiple=True, default=answers.VIEWS)
@click.option("--seed", "seeds", type=int, multiple=True, default=[1, 2, 3], help="Each gives one project.")
@click.option("--tasks", type=click.IntRange(1, 32), default=16, help="For each project.")
@click.option("--max-tokens", type=click.IntRange(16), default=100, help="Of a reply. Raise it if the model reasons.")
@click.option("--log", type=click.File("w"), help="Write what the model did about each task here, as JSON lines.")
@click.option("--llama-server", "program", default="llama-server", help="The program to run.")
@click.option("--gguf", type=click.Path(exists=True, path_type=Path), help="A file for it to serve.")
@click.option("--threads", type=click.IntRange(1), default=1, help="For it to use.")
def main(
    measure: str,
    base_url: str | None,
    model: str,
    dialects: Sequence[str],
    views: Sequence[str],
    seeds: Sequence[int],
    tasks: int,
    max_tokens: int,
    log: TextIO | None,
    program: str,
    gguf: Path | None,
    threads: int,
) -> None:
    """Grade a real model's answers behind the proxy, or compare `ctxpager status` with its server's counts."""
    projects = [generate(seed, tasks) for seed in seeds]
    with ExitStack() as running:
        upstream = base_url or running.enter_context(llama_server(program, model, gguf, threads))
        relay = running.enter_context(relaying(upstream, os.environ.get(KEY_VARIABLE, "").strip()))
        agents = {name: Agent(relay.url, DIALECTS[name], model, max_tokens) for name in dialects}
        try:
            if measure == "answers":
                _print_answers(agents, views, relay, projects, log)
            else:
                _print_counts(agents, views, projects[0])
        except Refused as refusal:
            raise click.ClickException(str(refusal)) from None


def _print_answers(
    agents: dict[str, Agent], views: Sequence[str], relay: Relay, projects: Sequence[Project], log: TextIO | None
) -> None:
    for dialect, agent in agents.items():
        click.echo(f"\n{agent.model}, {dialect}\n")
        _print_headings(answers.HEADINGS)
        for view in views:
            results = []
            for result in answers.run_view(view, agent, relay, projects):
                results.append(result)
                if log:
                    print(json.dumps({"dialect": dialect, **asdict(result)}), file=log, flush=True)
            for row in answers.rows(view, results):
                _print_row(row)


def _print_counts(agents: dict[str, Agent], views: Sequence[str], project: Project) -> None:
    _print_headings(counts.HEADINGS)
    for preset in [view for view in views if view != answers.FULL]:
        for dialect, agent in agents.items():
            _print_row(counts.row(dialect, preset, agent, project))


def _print_headings(headings: Sequence[str]) -> None:
    _print_row(headings)
    _print_row(["---"] * len(headings))


def _print_row(cells: Iterable[object]) -> None:
    click.echo(f"| {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main()
