from pathlib import Path

import click

from pager.cli.choices import Choices, choice_options
from pager.cli.options import base_url_option, capture_option, home_option, shadow_option, upstream_option
from pager.cli.output import say
from pager.core.errors import require_posix


@click.command(context_settings={"allow_interspersed_args": False})
@base_url_option
@click.option(
    "--report",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Write the run's figures there, as JSON.",
)
@shadow_option
@upstream_option
@home_option
@capture_option
@choice_options
@click.argument("command", nargs=-1, type=click.UNPROCESSED, metavar="-- AGENT [ARGS]...")
def run(
    base_url: bool,
    report: Path | None,
    shadow: bool,
    upstream: str | None,
    home: Path | None,
    capture: Path | None,
    choices: Choices,
    command: tuple[str, ...],
) -> None:
    """Run an agent through a proxy of its own, and say what that saved.

    AGENT is claude, codex, opencode, or a program that uses the anthropic or the openai SDK.
    """
    if not command:
        raise click.UsageError("No agent was given. Name it last, as in: ctxpager run -- claude")
    require_posix("run")

    from pager.home.folder import prepare_home
    from pager.home.settings import Settings
    from pager.launch.launcher import launch
    from pager.launch.report import prepare_report
    from pager.proxy.upstream import choose_upstream
    from pager.service.capture.files import prepare_captures

    home = prepare_home(home)
    settings = Settings(
        upstream=choose_upstream(upstream),
        one_upstream=upstream is not None,
        home=home,
        shadow=shadow,
        capture=prepare_captures(capture) if capture else None,
        config=choices.for_proxy(home),
        store=choices.store_url(home),
    )
    launch(settings, command, say, base_url=base_url, report=prepare_report(report) if report else None)
