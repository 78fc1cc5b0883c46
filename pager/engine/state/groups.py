"""Putting a new conversation into the control group, the paged group, or neither.

A session is drawn once, at its first request. The draw is kept in the conversation's record, which a resume, a fork
and a compaction all lead back to, and every later conversation of the session copies it. So a change of `holdout`
reaches new sessions only. The control group is frozen from its first request, so no optional pass ever runs in it.

Only a history that is just beginning gets a group. Any other may have been edited, and to send it untouched would
spoil its cache and its thinking. Nor would it be a fair sample, since it has already lasted.
"""

import dataclasses

from pager.core.experiment import Draw
from pager.core.history import Request, digest
from pager.engine.state.lineage import lane_key
from pager.engine.state.records import Conversation, Records
from pager.engine.state.summaries import summary_in


def draw_for(records: Records, request: Request, conversation: str, holdout: float) -> Draw | None:
    """The draw for a conversation that has no record yet. None leaves it out of the experiment."""
    if request.history[-1].replies or summary_in(request.history):
        return None
    if earlier := _of_same_session(records, request):
        return earlier.draw
    if not holdout or request.caller.agent:  # a subagent's session has begun before the experiment
        return None
    return Draw.of(request.caller.session or conversation, holdout)


def _of_same_session(records: Records, request: Request) -> Conversation | None:
    """The conversation of the session's own agent, if one is recorded."""
    if not request.caller.session:
        return None
    of_agent = dataclasses.replace(request, caller=dataclasses.replace(request.caller, agent=""))
    latest = records.latest(lane_key(of_agent)) or records.latest(drawn_lane(request))
    return records.known(latest.conversation, b"").conversation if latest else None


def drawn_lane(request: Request) -> bytes:
    """The lane that names the request at which a session was drawn.

    An agent's own lane begins only at its second request, and its first reply may already start subagents.
    """
    return digest("drawn", request.caller.session) if request.caller.session else b""
