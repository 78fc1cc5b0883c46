"""The type of each table's values, for verifying them all. tables.py says what they mean."""

from typing import Any

from pager.core.events import Event
from pager.engine.pages.forgotten import Forgotten
from pager.engine.plan.plan import Change
from pager.engine.state.records import Conversation, Head, Latest
from pager.engine.state.tool_usage import ToolUsage
from pager.engine.state.upstreams import Upstream
from pager.store.messages import LinkRecord, MessageRecord
from pager.store.page_index import Reach, Shelf
from pager.store.summaries import Summary
from pager.store.turns import FileNote, Journal, Segment, Turn
from pager.store.users import User

KINDS: dict[str, Any] = {
    "heads": Head,
    "lanes": Latest,
    "meta": Summary | list[Any],
    "users": User,
    "off": list[str],
    "edited": bool,
    "upstreams": Upstream,
    "conversations": Conversation,
    "touched": float,
    "torn": bool,
    "changes": Change,
    "links": LinkRecord,
    "messages": MessageRecord,
    "events": Event,
    "summaries": Summary,
    "pins": list[str],
    "forgotten": Forgotten,
    "tools": ToolUsage,
    "filters": Shelf,
    "indexed": Reach,
    "journals": Journal,
    "projects": str,
    "turns": Turn,
    "segments": Segment,
    "postings": bytes,
    "files": FileNote,
    "faults": float,
}
