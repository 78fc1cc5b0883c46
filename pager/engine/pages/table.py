"""The page table: every page of one history, and what has become of each.

It is derived from the history and the plan, and never stored. It grows with the history, and is built again after
a fork or a rewind.
"""

from collections.abc import Iterator, Sequence

from pager.core.history import Block, Kind, Link, is_unique_id
from pager.dialects.base import Dialect
from pager.engine.pages import files
from pager.engine.pages.entry import Entry, Exchange
from pager.engine.pages.faults import Faults
from pager.engine.pages.forgotten import NOTHING_FORGOTTEN, Forgotten
from pager.engine.pages.handles import handle_of
from pager.engine.pages.hints import Hints, hint_in
from pager.engine.pages.never_evict import NeverEvict, is_ordinary
from pager.engine.plan.parts import PageKey
from pager.engine.plan.plan import NO_PLAN, Plan
from pager.engine.render.view import answered


class PageTable:
    """The pages of one history under one plan."""

    def __init__(self, dialect: Dialect, forgotten: Forgotten = NOTHING_FORGOTTEN) -> None:
        self.forgotten = forgotten
        self._dialect = dialect
        self._never_evict = NeverEvict()
        self._hints = Hints()
        self._plan = NO_PLAN
        self._end = 0  # the links read: up to the newest reply
        self._mark: tuple[bytes, ...] = ()
        self.entries: list[Entry] = []
        self.by_key: dict[PageKey, Entry] = {}
        self.by_name: dict[str, Entry] = {}  # by handle and by id
        self.resident: list[Entry] = []
        self.faults = Faults()
        self.turn = 1
        self.turn_began = 1  # the first call of the running turn
        self.reply_began = 0  # the first call of the newest reply, which a client may split over several messages

    def leads_to(self, history: Sequence[Link], plan: Plan) -> bool:
        """Whether `follow` can go on from here. If not, a new table is needed."""
        if not self._end:
            return True
        return len(history) >= self._end and _mark(history, self._end) == self._mark and self._is_behind(plan)

    def follow(self, history: Sequence[Link], plan: Plan) -> None:
        """Read what is new in this history and plan."""
        self._adopt(plan)
        # What follows the newest reply's results is left for later, since side requests end in words of their own.
        for index in range(self._end, len(history)):
            if history[index].message.role == "assistant":
                for link in history[self._end : index]:
                    self.faults.hear([block for block in link.message.blocks if block.kind is Kind.TEXT])
                self._read_reply(history, index)
                self._end = index + 1
        self._mark = _mark(history, self._end) if self._end else ()

    @property
    def anchor(self) -> PageKey:
        """The key of the newest page."""
        return self.entries[-1].key if self.entries else (0, "")

    def since(self, call: int) -> list[Entry]:
        """The pages made after `call`."""
        start = len(self.entries)
        while start and self.entries[start - 1].born > call:
            start -= 1
        return self.entries[start:]

    def _is_behind(self, plan: Plan) -> bool:
        """Faults depend on what was out at the time, so a change made before the newest call comes too late."""
        changes = plan.since(self._plan)
        newest = self.entries[-1].born if self.entries else 0
        return changes is not None and all(change.anchor[0] >= newest for change in changes)

    def _adopt(self, plan: Plan) -> None:
        changes, self._plan = plan.since(self._plan) or (), plan
        for change in changes:
            # Not a set, whose order differs from one process to the next: the last page with a name is its holder.
            for key in filter(self.by_key.__contains__, change.answers):
                self._show_answer(self.by_key[key])
                self.faults.index(self.by_key[key])
                self._hints.bound()
            if change.out:
                self.resident = [entry for entry in self.resident if entry.key not in plan.out]

    def _read_reply(self, history: Sequence[Link], index: int) -> None:
        link, reply = history[index], history[index].message
        if not reply.tool_calls:
            self.faults.hear([block for block in reply.blocks if block.kind is Kind.TEXT])
        if _is_reply(history, index + 1):
            return
        first = index
        while _is_reply(history, first - 1):
            first -= 1
        self.reply_began = history[first].replies
        tool_calls = [tool_call for part in history[first : index + 1] for tool_call in part.message.tool_calls]
        if not tool_calls:
            self.turn, self.turn_began = self.turn + 1, link.replies + 1
        if not tool_calls or index + 1 == len(history):
            return
        said = [b for b in reply.blocks if b.kind is Kind.TEXT and b.digest not in self.forgotten.blocks]
        exchange = Exchange(link.replies, index, said)
        answers: dict[str, list[Block]] = {}  # the calls of one reply may share an id
        for result in _results(history, index + 1):
            answers.setdefault(result.call_id, []).append(result)
        ordinary = is_ordinary(reply, history[index + 1].message)
        for tool_call in tool_calls:
            if results := answers.get(tool_call.call_id):
                is_shared = len([other for other in tool_calls if other.call_id == tool_call.call_id]) > 1
                result = results.pop(0) if is_shared else results[-1]
                exchange.add(self._add(exchange, tool_call, result, held=not ordinary))
        self.faults.see(exchange, self._plan)

    def _add(self, exchange: Exchange, tool_call: Block, result: Block, *, held: bool) -> Entry:
        if (namesake := self.by_name.get(tool_call.call_id)) and self._plan.earlier:
            self._rename(namesake)
        handle = self._handle(exchange, tool_call, result)
        entry = Entry.of(exchange, tool_call, result, handle, self.turn)
        entry.held, entry.forgotten = held, self.forgotten.covers(tool_call, result)
        self._show_answer(entry)
        self._never_evict.note(entry)
        if entry.action == "recall":
            self._follow_recall(entry)
        if result.references and set(result.references).issubset(self._plan.listed):
            self.faults.repeats.add(entry.key)
        self.entries.append(entry)
        self.by_key[entry.key] = self.by_name[handle] = self.by_name[tool_call.call_id] = entry
        if entry.key not in self._plan.out:
            self.resident.append(entry)
        return entry

    def _handle(self, exchange: Exchange, tool_call: Block, result: Block) -> str:
        """A page keeps the one under which it left. Else its id gives one, unless another page may have that id."""
        call_id = tool_call.call_id
        if out := self._plan.out.get((exchange.call, call_id)):
            return out.handle
        handle = handle_of(call_id)
        if self._plan.earlier and (call_id in self.by_name or not is_unique_id(call_id)):
            handle = _by_content(tool_call, result)
        if handle not in self.by_name:
            return handle
        return handle_of(handle if self._plan.earlier else call_id, str(len(self.entries)))

    def _rename(self, entry: Entry) -> None:
        """Its id only looked unique. Unless a ledger has shown its handle, it gives that up to earlier histories."""
        if entry.handle == handle_of(entry.key[1]) and entry.key not in self._plan.out:
            del self.by_name[entry.handle]
            entry.handle = _by_content(entry.tool_call, entry.result)
            self.by_name[entry.handle] = entry

    def _follow_recall(self, recall: Entry) -> None:
        """Note which page it named, and pass its hint to the copies of that page which were in view."""
        arguments = recall.tool_call.arguments
        if page := self._meant_by(files.name_in(arguments)):
            recall.recalled = page.recalled or page
        if not (hint := hint_in(arguments)):
            return
        copies = self.copies_in_view(recall.recalled, recall.born) if recall.recalled else []
        if copies or hint == "release":
            recall.recalled = None  # it brings nothing back
        self._hints.note(copies or [recall], hint, recall.born)

    def _meant_by(self, name: str) -> Entry | None:
        if page := self.by_name.get(name) or self.by_name.get(name.lower()):
            return page
        by_file = list(files.pages_by_file(name, self.entries[::-1]).values()) if name else []
        return files.best_page(by_file[0]) if len(by_file) == 1 else None

    def copies_in_view(self, page: Entry, call: int) -> list[Entry]:
        """The page itself and its recalls, as far as they were in view when the model made this call."""
        copies = [entry for entry in self.entries if page in (entry, entry.recalled) and entry.born < call]
        return [entry for entry in copies if not (out := self._plan.out.get(entry.key)) or out.left >= call]

    def _show_answer(self, entry: Entry) -> None:
        if (answer := self._plan.answers.get(entry.key)) and answer.fits(entry.result):
            entry.shown, _ = answered(self._dialect, entry.result, answer)
            entry.error = answer.error
            entry.held |= entry.shown.opaque


def _by_content(tool_call: Block, result: Block) -> str:
    return handle_of(tool_call.call_id, tool_call.digest.hex(), result.digest.hex())


def _is_reply(history: Sequence[Link], index: int) -> bool:
    return 0 <= index < len(history) and history[index].message.role == "assistant"


def _mark(history: Sequence[Link], end: int) -> tuple[bytes, ...]:
    return history[end - 1].head, bytes(_is_reply(history, end)), *[result.digest for result in _results(history, end)]


def _results(history: Sequence[Link], start: int) -> Iterator[Block]:
    """From `start` to the next reply. A client may spread them over several messages."""
    for index in range(start, len(history)):
        if history[index].message.role == "assistant":
            break
        yield from history[index].message.results
