from dataclasses import dataclass

from policies.interface import Decision, Moment


@dataclass(frozen=True)
class NoPaging:
    """Nothing leaves."""

    def decide(self, moment: Moment) -> Decision:
        return Decision()
