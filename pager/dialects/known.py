"""The dialects that there are, and which one a request or a stored block is in."""

from pager.core.models import Models, bundled_models
from pager.dialects.base import Dialect
from pager.dialects.messages import Messages
from pager.dialects.openai import Chat, Responses
from pager.dialects.providers.envelopes import envelope_of


class Dialects:
    def __init__(self, models: Models) -> None:
        self.all: tuple[Dialect, ...] = (Messages(models), Responses(models), Chat(models))

    def serving(self, path: str) -> tuple[Dialect, str] | None:
        """With the end of the path that names the endpoint. Gateways put their own beginnings before it."""
        envelope = envelope_of(path)
        path = envelope.endpoint if envelope else path.partition("?")[0]
        return next(((dialect, end) for dialect in self.all for end in dialect.paths if path.endswith(end)), None)

    def at(self, path: str) -> Dialect:
        """That of a stored event. The first, if the event is lost."""
        return (self.serving(path) or self.all)[0]

    def named(self, name: str) -> Dialect:
        return next((dialect for dialect in self.all if dialect.name == name), self.all[0])


DIALECTS = Dialects(bundled_models())
"""For reading what is stored, to which the user's own prices make no difference."""
