"""A saving or a loss by its causes, and the reasons for collections, in words that need no manual."""

from collections.abc import Sequence

from pager.core.effects import Effect
from pager.core.formatting import dollars
from pager.core.totals import Totals
from pager.store.summaries import Summary

_EFFECTS = {
    Effect.HISTORY: "Leaving out old results and thinking",
    Effect.REWRITES: "Writing the cache again at collections",
    Effect.TOOLS: "Leaving out unused tool definitions",
    Effect.LIFETIMES: "Choosing how long the cache is kept",
    Effect.EXTRA_CALLS: "Extra calls to fetch back what was left out",
    Effect.MISSES: "Cache misses that our edits caused",
}
_UNSPLIT = "Not split, such as calls through an earlier release"
_NEGLIGIBLE = 0.0005  # of the bill

_REASONS = {
    "rent": "Sending the old results with every call had come to cost more than taking them out",
    "cache expired": "The cache had expired, so the context had to be written again anyway",
    "ceiling": "The context was near your max_context",
    "window": "The context no longer fitted the model's window",
    "auto mode": "Auto mode must see every tool call, so those came back without their results",
    "age": "The results were older than the policy keeps",
    "idle": "The model had not used the results for a while",
    "full": "The results had outgrown the room that the policy gives them",
    "threshold": "The context had passed the policy's threshold",
    "policy": "The policy asked for it",
}


def effect_rows(summaries: Sequence[Summary]) -> list[list[str]]:
    """A table with its titles. Its shares are of the bill without paging, and add up to the whole saving."""
    totals = Totals.sum([day for summary in summaries for day in summary.days.values()])
    saved = {words: sum([each.effects.get(effect, 0) for each in summaries]) for effect, words in _EFFECTS.items()}
    unsplit = totals.cost_without - totals.cost - sum(saved.values())
    if abs(unsplit) > _NEGLIGIBLE * totals.cost_without:
        saved[_UNSPLIT] = unsplit

    def in_words(amount: float) -> str:
        if not (totals.cost_without and round(amount, 6)):
            return "-"
        money = f" ({dollars(abs(amount))})" if totals.dollars == totals.cost else ""
        return f"{'cost' if amount < 0 else 'saved'} {abs(amount) / totals.cost_without:.1%}{money}"

    return [["Cause", "Bill"], *[[words, in_words(amount)] for words, amount in saved.items()]]


def reason_in_words(reason: str) -> str:
    """Why a collection was made. A policy that someone has installed may give any reason."""
    return _REASONS.get(reason, f'The policy\'s reason was "{reason}"')
