"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path

import click

home_option = click.option(
    "--home",
    type=click.Path(path_type=Path, readable=False),
    metavar="DIR",
    help="Where pages, logs and the CA are kept.  [default: the platform's data folder]",
)
store_option = click.option(
    "--store",
    metavar="URL",
    help="A PostgreSQL database, in place of the store in the home.  [default: $CTXPAGER_STORE, or the config's]",
)
user_option = click.option("--user", default="", metavar="NAME", help="One user of a team's gateway.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
base_url_option = click.option("--base-url", is_flag=True, help="Reach the proxy by a base URL instead of HTTPS_PROXY.")
capture_option = click.option(
    "--capture",
    type=click.Path(path_type=Path, readable=False),
    metavar="DIR",
    help="Record the conversations in this folder, without credentials, for `ctxpager replay`.",
)
shadow_option = click.option(
    "--shadow", is_flag=True, help="Change no byte, and estimate what paging would have saved."
)
yes_option = click.option("--yes", "-y", is_flag=True, help="Don't ask.")
upstream_option = click.option(
    "--upstream",
    metavar="URL",
    help="Where API requests go.  [default: $ANTHROPIC_BASE_URL and $OPENAI_BASE_URL, else the public APIs]",
)


def store_options[F: Callable[..., None]](command: F) -> F:
    """Which store a command works on, and whose part of it."""
    return store_option(user_option(home_option(command)))
