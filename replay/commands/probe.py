import math
import sys
from pathlib import Path

import click

from pager.cli.options import home_option, json_option, yes_option
from pager.cli.output import INTERRUPTED, confirm, say
from pager.core.errors import UserError
from replay.commands.options import warn
from replay.extras import require


@click.command()
@click.argument(
    "captures", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False), metavar="CAPTURE..."
)
@click.option(
    "--samples", type=click.IntRange(1), default=20, show_default=True, metavar="N", help="Calls to ask about."
)
@click.option(
    "--max-cost",
    type=click.FloatRange(0, min_open=True),
    default=10,
    show_default=True,
    metavar="DOLLARS",
    help="Stop before a request that could pass this.",
)
@yes_option
@json_option
@home_option
def probe(
    captures: tuple[Path, ...], samples: int, max_cost: float, yes: bool, as_json: bool, home: Path | None
) -> None:
    """Ask the real model whether paging changes its next step. This costs money.

    At sampled calls of a capture, the model is asked twice with the full history and once with the view. Recalls are
    served, and no other tool is run. It needs ANTHROPIC_API_KEY, or your login to the provider that the capture was
    made with, and states the cost before it sends anything.
    """
    if not math.isfinite(max_cost):
        raise click.UsageError("--max-cost must be a number of dollars.")
    require("api", "`ctxpager probe`")
    from pager.core.formatting import count, dollars
    from pager.home.prices import users_models
    from replay.probe import result as results
    from replay.probe.asking import connect, expected_cost
    from replay.probe.samples import Sampler
    from replay.reports.tables import json_text
    from traces.find import find

    sampler, files = Sampler(users_models(home)), find(captures)
    chosen = sampler.draw(files, samples)
    if len(sampler.skipped) == len(files):
        raise UserError(sampler.skipped[0])
    warn(sampler.skipped, sampler.warnings)
    if not chosen:
        raise UserError("These captures have no call to probe. Capture a longer session, in which pages leave.")
    cost = sum(map(expected_cost, chosen))
    say(
        f"Asking about {len(chosen)} of {count(sampler.eligible, 'paged call')} costs about {dollars(cost)} "
        "at list prices, and more with recalls. "
        f"It stops at {dollars(max_cost)}{', so before the end' if cost > max_cost else ''}."
    )
    with connect(chosen, max_cost) as asker:
        confirm(f"Send them to {asker.client.base_url.host}?", yes, "sent")
        result = results.probe(
            asker, chosen, lambda done: say(f"{done} of {len(chosen)}, {dollars(asker.spent)} spent")
        )
    warn([], result.unusable)
    if as_json:
        print(json_text(result))
    elif result.compared:
        results.brief(result).show()
    if result.stopped == results.INTERRUPTED:
        sys.exit(INTERRUPTED)
    if result.stopped and result.stopped != results.CAP:
        raise UserError(result.stopped)
    if result.stopped:
        say(f"Stopped at {dollars(result.dollars)}: {results.CAP}, with its longest reply. Raise --max-cost for more.")
    elif not result.compared:
        say(f"No call could be compared, for {dollars(result.dollars)}. Try another capture.")
    if not result.compared:
        sys.exit(1)
