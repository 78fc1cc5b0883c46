"""The promises that can be read off a request, in no particular wire format."""

from pager.engine.plan.wording import WORDING
from tests.support.wire import FIND_TOOLS, RECALL

_AFTER_SUMMARY = f"[{WORDING.after_summary}]"


def only_grows(before, after):
    assert after.loaded_tools == before.loaded_tools
    assert after.everything[: len(before.everything)] == before.everything


def keeps_what_never_leaves(trip, lasting):
    """`lasting` are the ids of the calls that carry a person's words, instructions or something unknown."""
    history, view = trip.history, trip.view
    kept = [
        part
        for part, after in zip(history.parts, [*history.parts[1:], None], strict=True)
        if part.call in lasting
        or (part.role != "assistant" and part.kind != "result")
        or (part.kind == "text" and (not after or after.role != "assistant"))  # a turn's final answer
    ]
    assert _is_subsequence(kept, view.parts)
    if FIND_TOOLS in view.tools:
        assert all(name.startswith("mcp__") or view.tools[name] == tool for name, tool in history.tools.items())
        assert view.tools.keys() >= history.tools.keys()
    else:
        assert {name: tool for name, tool in view.tools.items() if name != RECALL} == history.tools


def keeps_what_the_model_said(trip):
    said, shown = ([part.text for part in seen.parts if part.kind == "text"] for seen in (trip.history, trip.view))
    assert _is_subsequence(said, shown)


def keeps_the_newest_exchange(trip, may_lose_thinking):
    newest = []
    for part in reversed(trip.history.parts):
        if part.role == "assistant":
            newest.insert(0, part)
        elif newest:
            break
    if any(part.kind == "call" for part in newest):
        assert _is_subsequence([p for p in newest if p.kind != "thinking" or not may_lose_thinking], trip.view.parts)
        assert not trip.out & {part.call for part in newest}


def keeps_trust_levels(trip):
    """All that we add is recalls, results and one fixed notice. Whenever a page is out, the model can see the tool."""
    said = {(part.role, part.text) for part in trip.history.of("text")}  # before a ledger, it may be spelt anew
    added = [part for part in set(trip.view.parts) - set(trip.history.parts) if (part.role, part.text) not in said]
    ours = [part for part in added if part.kind != "result"]
    assert all((part.tool == RECALL or part.text == _AFTER_SUMMARY) and "OUTPUT" not in part.text for part in ours)
    assert not trip.out or trip.view.offers_recall


def edits_nothing_unlisted(trip):
    """With no edit listed, the very bytes go on."""
    assert trip.event.edits or trip.forwarded == trip.body
    assert "pages" in trip.event.edits or not trip.out


def weakens_no_check(trip, guarded):
    assert trip.view.settings == trip.history.settings
    assert _is_subsequence(trip.view.of("thinking"), trip.history.parts)
    if guarded:
        calls, theirs = trip.view.of("call"), trip.history.of("call")
        assert [call for call in calls if call in theirs or call.tool != RECALL] == theirs


def _is_subsequence(parts, whole):
    rest = iter(whole)
    return all(part in rest for part in parts)
