"""Going on while a store that replicas share can't be read.

Any other replica may have changed a conversation's plan, and a view without its edits would lose the cache and the
model's thinking. But a plan changes only at a request. So a replica that served the request just before this one still
knows the plan, and any other must ask the client to try again.
"""

import dataclasses

from msgspec.structs import replace

from pager.core.history import Request
from pager.engine.accounts.step import Step
from pager.engine.engine import Engine
from pager.engine.state import summaries
from pager.home.switch import ALL, Off
from pager.service.branches import Cached, Last
from pager.store.store import Store

GOING_ON = "so nothing more is paged out until it can"


def knows_plan(last: Last | None, request: Request) -> bool:
    """Whether no other replica can have given this history a plan under which the model has replied."""
    newest = request.history[-1]
    if last and _follows(last, request):
        before = last.step.record.history
        if newest.replies == before[-1].replies:
            return True
        # If the user has said more before the reply, that answers a later request, which another replica served.
        comes_next = request.history[len(before)].message.role == "assistant"
        return last.was_answered and comes_next and newest.replies == before[-1].replies + 1
    return not newest.replies and not summaries.summary_in(request.history)


def step_from_memory(engine: Engine, store: Store, cached: Cached, request: Request, now: float) -> Step:
    """The request under the plan that we know, with only the edits that the conversation can't do without."""
    failure = f"{store.trouble}, {GOING_ON}"
    with store.doing_without():
        if cached.last:
            cached.last.note_again(store)
        step = engine.step(cached.branch, request, now, Off([ALL]))
    # Another replica may have recorded this history, and never got a reply to it.
    head = replace(step.record.head, revision=step.record.head.revision + 1)
    step.record = dataclasses.replace(step.record, head=head)
    if request.is_main:
        store.note(step.record)
    step.failures[:] = [failure]
    return step


def _follows(last: Last, request: Request) -> bool:
    before = last.step.record.history
    return len(before) <= len(request.history) and request.history[len(before) - 1].head == before[-1].head
