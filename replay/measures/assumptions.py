"""What was assumed of the traces, for every report to say."""

from collections import Counter
from collections.abc import Iterable, Sequence

import msgspec

from replay.simulation.assumed_tools import CLIENT


class AssumedTool(msgspec.Struct):
    """One tool, and how many conversations were given it."""

    name: str
    conversations: int


class AssumedTools(msgspec.Struct):
    """The conversations that record no tools, and were given some of this client's."""

    client: str
    conversations: int
    tools: list[AssumedTool]  # the commonest first


def assumed_tools(conversations: Iterable[Sequence[str]]) -> AssumedTools:
    """The sum over conversations, from the names of the tools that each was given."""
    given = [names for names in conversations if names]
    counts = Counter(sorted([name for names in given for name in names]))
    return AssumedTools(CLIENT.name, len(given), [AssumedTool(*each) for each in counts.most_common()])
