"""Finding the pages of a replaced history in the one that follows it. An id alone may be another page's by now."""

from collections.abc import Callable, Collection
from difflib import SequenceMatcher

from pager.core.history import is_unique_id
from pager.engine.pages.table import PageTable
from pager.engine.plan.parts import PageKey


def matching(keys: Collection[PageKey], replaced: Callable[[], PageTable], table: PageTable) -> dict[PageKey, PageKey]:
    """For those of the replaced history's pages that `table` has, their keys in it."""
    names = [name for _, name in keys if name]
    is_each_once = len({entry.key[1] for entry in table.entries}) == len(table.entries)
    if not table.entries or (is_each_once and all(map(is_unique_id, names))):
        return {key: table.by_name[key[1]].key for key in keys if key[1] in table.by_name}
    # By their tool calls, in order, since the client may have cleared the results and made one call many times.
    before, after = replaced().entries, table.entries
    old_calls, new_calls = [[entry.tool_call.digest for entry in entries] for entries in (before, after)]
    runs = SequenceMatcher(None, old_calls, new_calls, autojunk=False).get_matching_blocks()
    return {before[old + n].key: after[new + n].key for old, new, size in runs for n in range(size)}
