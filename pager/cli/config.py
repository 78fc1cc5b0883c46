import json
from pathlib import Path

import click

from pager.cli.choices import Choices, choice_options
from pager.cli.options import home_option, json_option
from pager.cli.output import print_json
from pager.core.formatting import printable


@click.command()
@home_option
@choice_options
@click.option("--template", is_flag=True, help="Print a commented config file with every key instead.")
@json_option
def config(home: Path | None, choices: Choices, template: bool, as_json: bool) -> None:
    """Show each setting, and where it came from.

    That is a flag, the config file, the preset or the default. It takes the flags of `run`, to show their effect.
    """
    import os

    from pager.home.config import TEMPLATE
    from pager.home.folder import locate_home
    from pager.proxy.routes import Endpoint
    from pager.proxy.upstream import choose_upstream

    if template:
        click.echo(TEMPLATE.read_text("utf-8"), nl=False)
        return
    path, upstream = choices.path(home), Endpoint.parse(choose_upstream(None), "The upstream")
    settings = {
        "home": (str(locate_home(home)), "flag" if home else "default"),
        "config": (str(path), "flag" if choices.file else "default"),
        "upstream": (str(upstream), "environment" if os.environ.get("ANTHROPIC_BASE_URL") else "default"),
    } | choices.sources(home)
    if as_json:
        print_json({key: {"value": value, "from": source} for key, (value, source) in settings.items()})
        return
    width = max(map(len, settings))
    for key, (value, source) in settings.items():
        note = ", absent" if key == "config" and not path.exists() else ""
        click.echo(printable(f"{key:{width}} = {json.dumps(value, ensure_ascii=False):12}  # {source}{note}"))
