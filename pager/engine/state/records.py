"""What the engine remembers between requests, and the interface of whatever keeps it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import msgspec

from pager.core.cache import Timed
from pager.core.experiment import Draw
from pager.core.history import Block, Kind, Link, Message, Role, chain
from pager.dialects.base import Dialect
from pager.engine.pages.forgotten import Forgotten
from pager.engine.plan.edits import Edit
from pager.engine.plan.plan import Change, Plan
from pager.engine.render.baseline import Compaction
from pager.engine.state.breaker import Breaker
from pager.engine.state.outlook import Outlook, Pauses
from pager.engine.state.tool_usage import ToolUsage
from pager.engine.state.trial import Trial
from pager.engine.state.upstreams import Upstream

type StoredMessage = tuple[Role, Sequence[bytes]]
"""A role, and blocks as they were on the wire. Thinking is not kept."""


def stored(message: Message) -> StoredMessage:
    """A message as it is kept."""
    return message.role, [bytes(block.wire) for block in message.blocks if block.kind is not Kind.THINKING]


def read_back(
    dialect: Dialect, messages: Iterable[StoredMessage], read: dict[bytes, Block] | None = None
) -> list[Link]:
    """The history that these stored messages make. `read` has the blocks read so far, and gains the others."""
    history: list[Link] = []
    read = {} if read is None else read
    for role, wires in messages:
        read |= {wire: dialect.block(wire) for wire in wires if wire not in read}
        chain(history, dialect.message(role, [read[wire] for wire in wires]))
    return history


class Unwritable(Exception):
    """The failure to make a record durable. Its message says why."""


class Unreadable(Exception):
    """The failure to read records that others may have changed. To go on as if they were missing could undo an edit."""


class Undecided(Unreadable):
    """The failure to learn whether a record was made durable. Neither its plan nor the one before may be sent."""


class Head(msgspec.Struct, frozen=True, array_like=True):
    """Which plan a history was sent with."""

    conversation: str
    plan: bytes
    fallback: bytes  # the last plan on this line that the API accepted; `plan` itself once it has
    revision: int = 0  # of two records for one history, the higher revision wins, and else the first
    history: bytes = b""  # its head, for the keys that don't tell it

    def yields_to(self, other: "Head") -> bool:
        """Whether a later record of the same history replaces this one."""
        return other.revision > self.revision or (other.revision == self.revision and other.plan == self.plan)


class Latest(msgspec.Struct, frozen=True, array_like=True):
    """The newest request of one agent in one session."""

    conversation: str
    head: bytes
    plan: bytes


class Conversation(msgspec.Struct, frozen=True, omit_defaults=True):
    """What all lines of a conversation share. Losing it can cost money, but undoes no edit."""

    id: str
    started: float
    used: float
    session: str = ""
    agent: str = ""
    project: str = ""  # the folder that its agent works in; empty if unknown
    strikes: int = 0  # new plans that the API rejected for no known reason, since the breaker last opened for that
    scale: float = 1.0  # reported tokens for each estimated one
    pauses: Pauses = Pauses()
    kind: bytes = b""  # see `kind_of_run`
    outlook: Outlook = Outlook()
    breaker: Breaker = Breaker()
    cache: Timed | None = None  # what we believe the prompt cache to have; None if we have no idea
    baseline_cache: Timed | None = None  # and what it would have without us
    sizes: dict[int, int] = {}  # the reported tokens of those entries of `cache` for which the API has told them
    compaction: Compaction | None = None  # the last that the client would have made without us
    edits: frozenset[str] = frozenset()  # of its last call
    ttl: int = 0  # of that call's last marker
    settings: bytes = b""  # of that call
    suspected: dict[str, bytes] = {}  # the quirks that its trials have found, with the head of the rejected history
    learnt: tuple[str, ...] = ()  # the quirks of its upstream that it proved, and so tells its user of
    guess: str = ""  # the last of `suspected`, if another risk may have been the cause
    trial: Trial | None = None
    draw: Draw | None = None  # None if it is in neither group of the experiment

    @property
    def is_control(self) -> bool:
        """Whether it was drawn into the control group."""
        return self.draw is not None and self.draw.is_control

    @property
    def was_retimed(self) -> bool:
        """Whether its last call may have had a lifetime of our choosing. Release 0.1.0 chose them, and noted none."""
        is_inherited = self.pauses.calls > 0 and not self.ttl
        return is_inherited or Edit.LIFETIME in self.edits


@dataclass(frozen=True, slots=True)
class Record:
    """All that one request leaves behind."""

    keys: Sequence[bytes]
    head: Head
    plan: Plan
    history: Sequence[Link]
    lane: bytes  # the key under which it is the latest; empty if it is not


class Known(NamedTuple):
    """What is recorded around one request, besides its plan."""

    conversation: Conversation | None
    upstream: Upstream | None
    latest: Latest | None  # in its lane
    pinned: Sequence[str] = ()  # the handles of the pages that the user pinned


type Noted = Record | Conversation | Upstream | ToolUsage


class Changes(Protocol):
    """Whatever plans can be read from."""

    def changes(self, conversation: str) -> Mapping[bytes, Change]:
        """The changes of all a conversation's plans, by the id of the plan that each makes."""


class Records(Changes, Protocol):
    """All that the engine reads and writes, for one user.

    What can't be read is given as missing, unless other replicas share it: then any method may raise `Unreadable`.
    """

    def heads(self, keys: Sequence[bytes]) -> Mapping[bytes, Head]:
        """The heads that are recorded under any of these keys, in one lookup."""

    def latest(self, lane: bytes) -> Latest | None:
        """The newest request in a lane."""

    def known(self, conversation: str, upstream: bytes, lane: bytes = b"") -> Known:
        """What is recorded of a conversation, of the upstream with this key and of a lane, in one lookup."""

    def recent(self, most: int) -> list[Conversation]:
        """The conversations that started last."""

    def history(self, conversation: str, head: bytes) -> list[StoredMessage]:
        """As much of a history as is known."""

    def tool_usage(self, conversation: str) -> ToolUsage | None:
        """The tools that a conversation was offered, and those that it called."""

    def tool_usages(self, most: int) -> list[ToolUsage]:
        """The same for the conversations that started last."""

    def forgotten(self, conversation: str) -> Forgotten:
        """What the user has erased of a conversation."""

    def was_edited(self, first_head: bytes) -> bool:
        """Whether a plan was ever committed for a history that begins so, be all else of it gone."""

    def commit(self, record: Record) -> Head:
        """Make the record durable with its plan and its history, or raise `Unwritable`. Returns the head that won."""

    def note(self, record: Noted) -> None:
        """Keep it. It can be read at once, and is written when that is possible."""
