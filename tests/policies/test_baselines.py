import pytest

from policies import Page
from policies.lru import LeastRecentlyUsed
from policies.mask import SlidingMask
from policies.none import NoPaging
from policies.pichay import Pichay
from policies.threshold import Threshold
from policies.working_set import WorkingSet
from tests.support.moments import moment

PAGES = {
    "reused": Page("Read", "read", "/a", 20_000, 1, 1, size=60_000, used=48),
    "error": Page("Bash", "run", "make", 20_000, 2, 1, size=60_000, error=True),
    "faulted": Page("Read", "read", "/b", 20_000, 3, 1, size=60_000, faulted=3),
    "small": Page("Bash", "run", "ls", 100, 35, 1, size=300),
    "recent": Page("Read", "read", "/c", 1000, 45, 1, size=3000),
    "newest": Page("Read", "read", "/d", 1000, 47, 1, size=3000),
}


@pytest.mark.parametrize(
    ("policy", "leaving"),
    [
        (NoPaging(), ""),
        (Pichay(), "reused recent"),
        (SlidingMask(), "reused error faulted small"),
        (Threshold(), "reused error faulted small recent"),
        (Threshold(trigger=200_000), ""),
        (LeastRecentlyUsed(), "error faulted"),
        (LeastRecentlyUsed(room=70_000), ""),
        (WorkingSet(), "error faulted"),
    ],
)
def test_each_takes_the_pages_that_its_rule_names(policy, leaving):
    assert list(policy.decide(moment(list(PAGES.values()))).fold) == [PAGES[name] for name in leaving.split()]
