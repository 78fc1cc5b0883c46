"""The store as a command sees it: never made by looking, and with conversations by the names that people give."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pager.core.errors import UserError
from pager.core.projects import project_folder, project_name
from pager.core.totals import Totals
from pager.engine.state.records import Conversation
from pager.home.config import FILE_NAME
from pager.home.folder import locate_home, users_folder
from pager.home.store_url import store_url
from pager.home.switch import Off, switch_off, switch_on, switched_off
from pager.store import switches
from pager.store.opening import open_storage
from pager.store.summaries import Summary
from pager.store.transaction import Transaction
from pager.store.users import User, all_users

BEGIN = "To begin, run: ctxpager run -- claude"


class NotFound(UserError):
    """A name that stands for nothing in the store."""


class Listed(NamedTuple):
    conversation: Conversation
    summary: Summary
    title: str = ""  # only once `titles.titled` has looked for it

    @property
    def id(self) -> str:
        return self.conversation.id

    @property
    def sessions(self) -> list[str]:
        """Those that it has been in, the latest first."""
        return list(filter(None, dict.fromkeys([*self.summary.sessions, self.conversation.session])))

    @property
    def used(self) -> float:
        return self.summary.used or self.conversation.used

    @property
    def totals(self) -> Totals:
        return Totals.sum(self.summary.days.values())


class Inventory:
    def __init__(self, home: Path | None, store: str | None = None, user: str = "") -> None:
        """Without a `store`, it is that of the environment or the config, or else the one in the home."""
        self.home, self.user = locate_home(home), user
        self.storage = open_storage(self.home, store_url(store, self.home / FILE_NAME)).for_user(user)
        try:
            if user and user not in (names := {each.name for each in self.users()}):
                raise not_found("user", user, names, f"`ctxpager users list` lists all in {self.storage.location}.")
        except UserError:
            self.close()
            raise

    def close(self) -> None:
        self.storage.close()

    def read[T](self, work: Callable[[Transaction], T]) -> T | None:
        """None if there is no store."""
        return self.storage.read(work) if self.storage.exists() else None

    def users(self) -> list[User]:
        """All that there have been."""
        return self.storage.for_user("").look_up(all_users) if self.storage.exists() else []

    def without_other_users(self, files: list[Path]) -> list[Path]:
        """These files, but for those in another user's folder of an archive or of captures."""
        others = {users_folder(Path(), each.name).name for each in self.users() if each.name != self.user}
        if own := [file for file in files if file.resolve().parent.name not in others]:
            return own
        raise UserError("These files are in the folders of other users. Say whose to take with --user.")

    def switched_off(self) -> Off:
        """What is off for this user."""
        if not self._switches_in_store or not self.storage.exists():
            return switched_off(self.home)
        stored = self.storage.for_user("").look_up(partial(switches.switched_off, user=self.user))
        return Off(switched_off(self.home) | stored)

    def switch_off(self, names: list[str]) -> None:
        if self._switches_in_store:
            self._switch(lambda before: before.union(names))
        else:
            switch_off(self.home, names)

    def switch_on(self, names: list[str] | None) -> None:
        """Without names, all that is off."""
        if self._switches_in_store:
            self._switch(lambda before: set() if names is None else before.difference(names))
        if not self.user:
            switch_on(self.home, switched_off(self.home) if names is None else names)

    @property
    def _switches_in_store(self) -> bool:
        """Otherwise they are files in the home, which work whatever is wrong with the store."""
        return bool(self.user) or self.storage.is_shared

    def _switch(self, change: Callable[[set[str]], set[str]]) -> None:
        self.storage.for_user("").write(partial(switches.switch, user=self.user, change=change), durable=True)

    def conversations(self) -> list[Listed]:
        """The latest first."""
        return sorted(self.read(_listed) or (), key=lambda each: -each.used)

    def select(
        self, conversation: str | None = None, project: str | None = None, besides: Iterable[Listed] = ()
    ) -> list[Listed]:
        """One by the start of its id or of its session's, or a project's by its folder or that folder's name."""
        found = self.conversations() + list(besides)
        if project is not None:
            found = _of_project(found, project) if found else self._empty()
        if conversation is not None:
            found = _named(found, conversation) if found else self._empty()
        return found

    def _empty(self) -> list[Listed]:
        raise UserError(self.emptiness)

    @property
    def emptiness(self) -> str:
        where = self.storage.location if self.storage.is_shared else self.home
        if self.user:
            return f"Nothing of {self.user}'s is stored in {where} yet."
        if self.users():
            return f"All that is stored in {where} is some user's. Name one with --user."
        return f"Nothing is stored in {where} yet. {BEGIN}"


def not_found(kind: str, name: str, valid: set[str], remedy: str) -> NotFound:
    nearest = get_close_matches(name, valid, 3, cutoff=0.4) or get_close_matches(name, valid, 3, cutoff=0)
    return NotFound(f"There is no {kind} {name!r}.{f' Nearest: {", ".join(nearest)}.' if nearest else ''} {remedy}")


def _listed(transaction: Transaction) -> list[Listed]:
    summaries = transaction.summaries()
    return [Listed(each, summaries.get(each.id) or Summary()) for each in transaction.conversations()]


def _named(listed: list[Listed], name: str) -> list[Listed]:
    """A session stands for all its conversations: the agent's and its subagents'."""
    if in_session := [each for each in listed if name in each.sessions]:
        return in_session
    found = [each for each in listed if name and each.id.startswith(name.lower())]
    if len({each.id for each in found}) > 1:
        raise UserError(
            f"Several conversations start with {name}: {', '.join(each.id for each in found[:4])}. Give more."
        )
    if found:
        return found
    sessions = sorted(
        {each for other in listed for each in other.sessions if name and each.lower().startswith(name.lower())}
    )
    meant = [[each for each in listed if session in each.sessions] for session in sessions]
    if any(conversations != meant[0] for conversations in meant):
        raise UserError(f"Several sessions start with {name}: {', '.join(sessions[:4])}. Give more.")
    if not sessions:
        raise not_found("conversation", name, {each.id for each in listed}, "`ctxpager pages conversations` lists all.")
    return meant[0]


def _of_project(listed: list[Listed], name: str) -> list[Listed]:
    known = {each.conversation.project for each in listed} - {""}
    spellings = (project_folder(name), project_folder(str(Path(name).resolve()))) if name else ()
    meant = known.intersection(spellings) or {folder for folder in known if name and project_name(folder) == name}
    if len(meant) > 1:
        raise UserError(f"Several projects are named {name}: {', '.join(sorted(meant))}. Give the whole folder.")
    if not meant:
        raise not_found("project", name, known, "`ctxpager status` lists them.")
    return [each for each in listed if each.conversation.project in meant]
