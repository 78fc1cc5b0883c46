"""A study of a policy of your own, on recorded conversations. It needs no key, and every figure is simulated.

python examples/study.py ~/.claude/projects
"""

import sys
from collections import Counter
from dataclasses import dataclass

import ctxpager
from policies import Decision, Moment


@dataclass(frozen=True)
class LargeAndOld:
    """At the start of each turn, take out the large pages that have not been used for a while."""

    tokens: int = 500
    idle: int = 10  # calls

    def decide(self, moment: Moment) -> Decision:
        if not moment.turn_start:
            return Decision()
        large = [page for page in moment.pages if page.tokens >= self.tokens]
        return Decision([page for page in large if moment.call - max(page.born, page.used) >= self.idle])


result = ctxpager.replay(sys.argv[1:] or None, policy=[LargeAndOld(), LargeAndOld(idle=3), "balanced"], lifetime="5m")

for policy in result.policies:
    print(f"{policy.name:20} bill {policy.bill:.2f}, faults at {policy.fault_rate:.1%} of calls")
print(f"{result.best} has the lowest bill.")

# The rows also go into a data frame as they are: pandas.DataFrame(result.fault_rows).
missed = Counter(row.tool or "a search" for row in result.fault_rows if row.policy == "LargeAndOld:idle=3")
print("With idle=3, the faults were on:", dict(missed.most_common()))
