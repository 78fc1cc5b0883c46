"""Options that several commands share."""

from pathlib import Path

import click

home_option = click.option(
    "--home",
    type=click.Path(path_type=Path, readable=False),
    metavar="DIR",
    help="Where pages, logs and the CA are kept.  [default: the platform's data folder]",
)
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
