"""Which of the client's own compactions paging would have spared it.

The client compacts when the reported context reaches some size, which is taken to be the one at which it did. A
compaction is spared if the view, with all that the compaction dropped still in it, stays below that size until the
next recorded compaction or the end. What is carried over in this way is never paged further, so the count errs low.
"""

from collections.abc import Sequence
from itertools import pairwise

from replay.simulation.scene import Scene


def spared(scenes: Sequence[Scene], unpaged: Sequence[int], paged: Sequence[int]) -> int:
    """The contexts are those of the billed scenes."""
    billed = [scene for scene in scenes if scene.billed]
    starts = [call for call, scene in enumerate(billed) if scene.compacted and call]
    count = carried = 0
    for start, end in pairwise([*starts, len(billed)]):
        carried = max(carried + paged[start - 1] - paged[start], 0)
        if max(paged[start:end]) + carried < unpaged[start - 1]:
            count += 1
        else:
            carried = 0
    return count
