"""How near the simulated bill without paging comes to the recorded one. The simulation is fitted to that record."""

from collections.abc import Sequence

import msgspec

from replay.measures.conversation import Conversation

TOLERANCE = 0.1  # a conversation that is further off is named


class Outlier(msgspec.Struct):
    """A conversation whose simulation is far from its record, so that its figures deserve little trust."""

    conversation: str
    recorded: float
    simulated: float
    error: float  # simulated ÷ recorded, less 1


class Calibration(msgspec.Struct):
    """In dollars, over the conversations that recorded all their usage."""

    conversations: int
    recorded: float
    simulated: float
    uncounted_output: float  # in neither
    outliers: list[Outlier]  # the furthest first


def calibration(conversations: Sequence[Conversation]) -> Calibration | None:
    """None if no conversation has a recorded bill to compare with."""
    whole = [(each, each.recorded) for each in conversations if each.priced and each.recorded]
    if not whole:
        return None
    compared = [
        Outlier(each.name, recorded, each.unpaged.dollars, each.unpaged.dollars / recorded - 1)
        for each, recorded in whole
    ]
    return Calibration(
        len(whole),
        recorded=sum([each.recorded for each in compared]),
        simulated=sum([each.simulated for each in compared]),
        uncounted_output=sum([each.uncounted for each, _ in whole]),
        outliers=sorted([each for each in compared if abs(each.error) > TOLERANCE], key=lambda each: -abs(each.error)),
    )
