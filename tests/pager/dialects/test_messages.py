import json

import pytest

from pager.core.cache import Usage
from pager.core.history import Caller
from pager.core.models import bundled_models
from pager.dialects.base import Reply
from pager.dialects.messages import Messages
from pager.dialects.reading import text_of_page
from tests.support.messages import TOOLS, picture, text

DIALECT = Messages(bundled_models())
STREAM = b"""event: message_start
data: {"message":{"model":"m","usage":{"input_tokens":3,"cache_read_input_tokens":50,"output_tokens":1}}}

: a comment
data: {"type":"ping"}

data: {"type":"content_block_delta","delta":{"text":"data: {\\"usage\\": {\\"output_tokens\\": 999}}"}}

data:{"type":"content_block_start","content_block":{"type":"tool_use","name":"Read"}}

data: {"type":"message_delta","usage":{"input_tokens":4,"cache_read_input_tokens":null,"output_tokens":20}}

"""


def decode(*content, model="claude-opus-5-6"):
    messages = [{"role": "user", "content": blocks} for blocks in content]
    body = json.dumps({"model": model, "tools": TOOLS, "messages": messages}).encode()
    return DIALECT.decode(body, Caller(), None).history[-1]


def result(content, **more):
    return [{"type": "tool_result", "tool_use_id": "a", "content": content} | more]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Hello.", [text("Hello.") | {"cache_control": {"type": "ephemeral"}}]),
        ("Hello.", [{"text": "Hello.", "citations": None, "type": "text"}]),
        ("Hello.", [{"type": "redacted_thinking", "data": "x"}, text("Hello.")]),
        (result("ok"), result([text("ok") | {"cache_control": {"type": "ephemeral"}}], is_error=False)),
    ],
)
def test_the_chain_is_blind_to_markers_spelling_and_thinking(one, other):
    assert decode(one).head == decode(other).head


def test_the_chain_tells_apart_what_differs_in_meaning():
    contents = [["ab"], ["a", "b"], [[text("a"), text("b")]], [result("ab")], [result("ab", is_error=True)]]
    contents += [[result([picture(1, 1)])], [result([picture(1, 2)])], ["\ud83d"], ["\ud83e"]]
    assert len({decode(*content).head for content in contents}) == len(contents)


@pytest.mark.parametrize(
    ("image", "model", "tokens"),
    [
        (picture(280, 560), "claude-opus-5-6", 200),
        (picture(280, 560, padding=900_000), "claude-opus-5-6", 200),
        (picture(8000, 8000), "claude-opus-5-6", 4784),
        (picture(8000, 8000), "claude-opus-4-6", 1568),
    ],
    ids=["small", "heavy", "scaled down", "scaled down further"],
)
def test_an_image_is_sized_by_its_pixels(image, model, tokens):
    alone, inside, empty = (decode(c, model=model).message.blocks[0] for c in ([image], result([image]), result([])))
    assert alone.tokens == inside.tokens - empty.tokens == tokens


@pytest.mark.parametrize(
    "source",
    [
        {"type": "url", "url": "https://example.com/a"},
        {"data": "é"},
        {"data": "/9j/4AAA"},
        {"data": "iVBORw0KGgo="},
    ],
)
def test_an_image_that_cannot_be_measured_is_not_taken_for_nothing(source):
    assert decode([{"type": "image", "source": source}]).message.blocks[0].tokens > 1000


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_later_events_of_a_stream_restate_the_usage(ending):
    assert DIALECT.reply(STREAM.replace(b"\n", ending)) == Reply(Usage(4, 50, 0, 0, 20), "m", "", ("Read",))


def test_a_stream_cut_anywhere_gives_the_usage_so_far():
    usages = [DIALECT.reply(STREAM[:end]).usage for end in range(len(STREAM))]
    assert list(dict.fromkeys(usages)) == [None, Usage(3, 50, 0, 0, 1), Usage(4, 50, 0, 0, 20)]


def test_a_plain_response_splits_its_writes_by_their_time_to_live():
    usage = {"cache_creation_input_tokens": 9, "cache_creation": {"ephemeral_1h_input_tokens": 7}, "input_tokens": -1}
    assert DIALECT.reply(json.dumps({"usage": usage}, indent=1).encode()).usage == Usage(0, 0, 2, 7, 0)


def test_an_error_after_a_200_is_read():
    assert DIALECT.reply(STREAM + b'data: {"type":"error","error":{"message":"Overloaded"}}\n\n').error == "Overloaded"


def test_counts_of_progress_are_no_part_of_a_thinking_block():
    events = [
        {"type": "message_start", "message": {}},
        {"type": "content_block_start", "content_block": {"type": "thinking", "thinking": ""}},
        {"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "", "estimated_tokens": 50}},
        {"type": "message_stop"},
    ]
    whole = DIALECT.whole_reply("".join(f"data: {json.dumps(event)}\n\n" for event in events).encode())
    assert json.loads(whole)["content"] == [{"type": "thinking", "thinking": ""}]


@pytest.mark.parametrize(
    "block",
    [
        text("Hello."),
        *result("ok \ud83d"),
        *result([text("one"), text("two")]),
        *result(None),
        *result("ok", tool_use_id=None),
        {"type": "tool_use", "id": "a", "name": "Edit", "input": {"path": "a.py", "edits": [{"old": "x"}, 1]}},
        {"type": "tool_use", "id": "\n", "name": "Read", "input": {"path": "a.py"}},
        {"type": ["unknown"]},
    ],
)
def test_the_text_of_a_page_is_that_of_its_block(block):
    wire = json.dumps(block).encode()
    assert DIALECT.page_text(wire) == text_of_page(DIALECT.block(wire))
