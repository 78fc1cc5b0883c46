"""What each user of a gateway has saved."""

from collections.abc import Iterator, Sequence

from pager.core.formatting import columns, dollars
from pager.reports.inventory import Inventory
from pager.reports.screen import bill
from pager.reports.status import Periods, periods
from pager.store.transaction import Transaction


class Member(Periods):
    user: str
    conversations: int


def members_of(inventory: Inventory, now: float) -> list[Member]:
    """Every user who has a token or a conversation. Nobody, if the inventory is one user's."""
    members = []
    for user in () if inventory.user else inventory.users():
        summaries = inventory.storage.for_user(user.name).look_up(Transaction.summaries)
        if user.token_hash or summaries:
            members.append(Member(*periods(summaries.values(), now), user.name, len(summaries)))
    return members


def lines(members: Sequence[Member]) -> Iterator[str]:
    rows = [["User", "Today", "30 days", "All time", "Paid in 30 days", "Requests"]]
    for each in members:
        paid = each.last_30_days.dollars
        bills = map(bill, (each.today, each.last_30_days, each.total))
        rows.append([each.user, *bills, dollars(paid.cost if paid else None), f"{each.total.requests:,}"])
    if members:
        yield from ["", *columns(rows), "Give --user NAME for one user's projects and failures."]
