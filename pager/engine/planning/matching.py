"""Finding the pages of a replaced history in the one that follows it. An id alone may be another page's by now."""

from collections import Counter
from collections.abc import Callable, Collection
from difflib import SequenceMatcher

from pager.core.history import is_unique_id
from pager.engine.pages.table import PageTable
from pager.engine.plan.parts import PageKey


def matching(keys: Collection[PageKey], replaced: Callable[[], PageTable], table: PageTable) -> dict[PageKey, PageKey]:
    """For those of the replaced history's pages that `table` has, their keys in it."""
    uses = Counter([entry.key[1] for entry in table.entries])
    by_id = {key: table.by_name[key[1]].key for key in keys if uses[key[1]] == 1}
    if not uses or (uses.total() == len(uses) and all(is_unique_id(name) for _, name in keys if name)):
        return by_id
    # By their tool calls, in order, since the client may have cleared the results and made one call many times.
    old_table = replaced()
    before, after = old_table.entries, table.entries
    old_calls, new_calls = [[entry.tool_call.digest for entry in entries] for entries in (before, after)]
    same = next((n for n, (old, new) in enumerate(zip(old_calls, new_calls, strict=False)) if old != new), None)
    same = min(len(before), len(after)) if same is None else same  # the matcher is slow, so it gets only the rest
    rest = SequenceMatcher(None, old_calls[same:], new_calls[same:], autojunk=False).get_matching_blocks()
    runs = [(0, 0, same), *[(same + old, same + new, size) for old, new, size in rest]]
    # Of a page that was erased nothing is left but its id.
    erased = {key: new for key, new in by_id.items() if key not in old_table.by_key and table.by_key[new].forgotten}
    return erased | {before[old + n].key: after[new + n].key for old, new, size in runs for n in range(size)}
