from copy import deepcopy

import pytest

from pager.doctor.standin import Api, Rejected

ONE_HOUR = 3600
BOUND = "The block is bound to a different conversation"
MARK = {"cache_control": {"type": "ephemeral"}}
MARK_1H = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
READ = {"name": "Read", "description": "Reads a file. " * 400, "input_schema": {"type": "object"}}
LAZY = {"name": "Lazy", "input_schema": {"type": "object"}, "defer_loading": True}
REFERENCE = {"type": "tool_reference", "tool_name": "Lazy"}
THOUGHT = {"type": "thinking", "thinking": "Hm."}


def text(words="hi"):
    return {"type": "text", "text": words}


def call(id="a"):
    return {"type": "tool_use", "id": id, "name": "Read", "input": {"path": "x", "limit": 1}}


def result(id="a", content="done"):
    return {"type": "tool_result", "tool_use_id": id, "content": content}


def user(*content):
    return {"role": "user", "content": list(content)}


def assistant(*content):
    return {"role": "assistant", "content": list(content)}


def system(*content):
    return {"role": "system", "content": list(content)}


def request(*messages, **fields):
    body = {"model": "claude-opus-5-6", "max_tokens": 9, "tools": [READ], "system": [text("Be brief.")]}
    return deepcopy(body | {"messages": list(messages)} | fields)


HI = user(text())
OPEN = (HI, assistant(call()))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"model": "x"}, "missing or malformed"),
        (request(), "first message"),
        (request(assistant(text()), HI), "first message"),
        (request(HI, assistant(text())), "prefill"),
        (request(HI, {"role": "tool", "content": "x"}), "unexpected role"),
        (request(user()), "non-empty"),
        (request(HI, system()), "non-empty"),
        (request(user(text(" \n"))), "non-whitespace"),
        (request(user(call())), "only be in `assistant`"),
        (request(*OPEN, HI), "without `tool_result`"),
        (request(*OPEN, user(text(), result())), "without `tool_result`"),
        (request(HI, assistant(call(), call("b")), user(result())), "immediately after: b"),
        (request(*OPEN, user(result(), result())), "unexpected `tool_use_id`"),
        (request(*OPEN, user(result("b"))), "unexpected `tool_use_id`"),
        (request(*OPEN, user(result()), assistant(call()), user(result())), "unique"),
        (request(HI, assistant(call("a b")), user(result("a b"))), "an id that matches"),
        (request(*OPEN, user(result(content="") | {"is_error": True})), "cannot be empty"),
        (request(HI, assistant(text()), system(text())), "`system` message"),
        (request(HI, system(text()), HI), "`system` message"),
        (request(HI, tools=[READ, READ]), "unique"),
        (request(HI, tools=[READ | {"name": "a.b"}]), "pattern"),
        (request(HI, tools=[LAZY]), "cannot be deferred"),
        (request(HI, tools=[READ, LAZY | MARK]), "cannot have cache_control"),
        (request(*OPEN, user(result(content=[REFERENCE]))), "'Lazy' not found"),
        (request(*OPEN, user(result(content=[REFERENCE, text()])), tools=[READ, LAZY]), "mixed"),
        (request(user(*[text() | MARK] * 5)), "Found 5"),
        (request(user(*[text() | MARK] * 4, text()), **MARK), "Found 5"),
        (request(user(text() | MARK, text() | MARK_1H)), "must not come after"),
        (request(user(text() | MARK_1H), **MARK), "conflicts"),
        (request(user(text() | {"cache_control": {"type": "ephemeral", "ttl": "2h"}})), "missing or malformed"),
        (request(HI, diagnostics="yes"), "missing or malformed"),
        (request(HI, diagnostics={"previous_message_id": []}), "valid string"),
        (request(HI, assistant(THOUGHT | MARK, text()), HI), "cannot be set"),
        (request(HI, assistant(THOUGHT, text()), HI), "Invalid `signature`"),
    ],
)
def test_a_malformed_request_is_rejected(body, cause):
    with pytest.raises(Rejected, match=cause):
        Api().answer(body)


@pytest.mark.parametrize(
    "body",
    [
        request({"role": "user", "content": "half an emoji: \ud83d"}, system="Be brief."),
        request(HI, system(text()), assistant(call(), call("b")), user(result("b")), user(result(), text())),
        request(HI, assistant(text()), system() | {"output_config": {"effort": "low"}}, HI),
        request(
            *OPEN, user(result() | {"status": "running"}), assistant(text()), user(result() | {"status": "failed"})
        ),
        request(*OPEN, user(result(content=[REFERENCE])), tools=[READ, LAZY]),
        request(user(text() | MARK_1H, *[text() | MARK] * 3)),
        request(HI, assistant(THOUGHT | {"signature": "another organisation's"}, text()), HI),
    ],
)
def test_an_unusual_but_valid_request_is_answered(body):
    assert Api().answer(body).content == [text("OK.")]


def test_a_prompt_past_the_window_is_rejected_but_can_be_counted():
    tokens = Api(window=1).count_tokens(request(HI))
    assert Api(window=tokens).answer(request(HI)).usage.context == tokens
    with pytest.raises(Rejected, match=f"prompt is too long: {tokens} tokens > {tokens - 1} maximum"):
        Api(window=tokens - 1).answer(request(HI))


def test_an_images_size_does_not_depend_on_its_bytes():
    def size(data):
        image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}
        return Api().count_tokens(request(*OPEN, user(result(content=[image]))))

    assert size("AAAA") == size("AAAA" * 100_000)


def extend(body, id):
    """Add an exchange whose thinking the stand-in has signed."""
    body["messages"] += [assistant(*Api().answer(body, reply=[THOUGHT, call(id)]).content), user(result(id))]
    return body


@pytest.fixture
def body():
    """Messages 1, 3 and 5 open with thinking."""
    return extend(extend(extend(request(HI), "a"), "b"), "c")


def content(body, index):
    return body["messages"][index]["content"]


EDITS = {
    "a shortened result": lambda body: content(body, 2)[0].update(content="…"),
    "a new tool": lambda body: body["tools"].append(READ | {"name": "Other"}),
    "a new system prompt": lambda body: body.update(system="Be thorough."),
    "an inserted block": lambda body: content(body, 0).append(text()),
    "a dropped exchange": lambda body: body["messages"].__delitem__(slice(1, 3)),
    "thinking dropped from the middle": lambda body: content(body, 3).pop(0),
}
NOT_EDITS = {
    "a marker": lambda body: content(body, 2)[0].update(MARK),
    "a string for a list": lambda body: body["messages"][0].update(content="hi"),
    "key order": lambda body: content(body, 1)[-1].update(input={"limit": 1, "path": "x"}),
    "the attribution block": lambda body: body["system"].insert(0, text("x-anthropic-billing-header: cch=1;")),
    "an unused deferred tool": lambda body: body["tools"].append(LAZY),
    "the oldest thinking dropped": lambda body: content(body, 1).pop(0),
    "the newest thinking dropped": lambda body: content(body, 5).pop(0),
    "a normalised input after the newest thinking": lambda body: content(body, 5)[1]["input"].update(all=False),
    "a result shortened before it is first sent": lambda body: content(body, 6)[0].update(content="…"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_invalidates_later_thinking_only_on_models_that_bind_it(body, edit):
    EDITS[edit](body)
    with pytest.raises(Rejected, match=BOUND):
        Api().answer(body)
    assert Api().answer(body | {"model": "claude-opus-4-6"}).content


@pytest.mark.parametrize("change", NOT_EDITS)
def test_thinking_survives_what_is_no_edit(body, change):
    NOT_EDITS[change](body)
    assert Api().answer(extend(body, "d")).content


def test_thinking_that_was_left_out_cannot_come_back(body):
    oldest = content(body, 1).pop(0)
    content(extend(body, "d"), 1).insert(0, oldest)
    with pytest.raises(Rejected, match=BOUND):
        Api().answer(body)


def test_undoing_an_edit_invalidates_the_thinking_made_under_it():
    body = extend(request(*OPEN, user(result(content="…"))), "b")
    content(body, 2)[0] = result()
    with pytest.raises(Rejected, match=BOUND):
        Api().answer(body)


def test_a_deferred_tool_is_bound_once_it_is_referred_to():
    body = extend(request(*OPEN, user(result(content=[REFERENCE])), tools=[READ, LAZY]), "b")
    body["tools"][1]["description"] = "Reworded."
    with pytest.raises(Rejected, match=BOUND):
        Api().answer(body)


def test_thinking_can_be_neither_reworded_nor_parted_from_its_neighbour():
    first, second, answer = Api().answer(request(HI), reply=[THOUGHT, THOUGHT, text()]).content
    assert Api().answer(request(HI, assistant(first, second, answer), HI)).content
    for altered in ([first | {"thinking": "No."}, second], [second]):
        with pytest.raises(Rejected, match="cannot be modified"):
            Api().answer(request(HI, assistant(*altered, answer), HI))


@pytest.mark.parametrize(("model", "kept"), [("claude-opus-5-6", True), ("claude-sonnet-4-5", False)])
def test_a_finished_turns_thinking_is_billed_where_the_model_keeps_it(model, kept):
    thought, answer = Api().answer(request(HI), reply=[THOUGHT, text()]).content
    sizes = {Api().count_tokens(request(HI, assistant(*a, answer), HI, model=model)) for a in ([], [thought])}
    assert (len(sizes) == 2) == kept


def test_the_cache_follows_the_clock_and_ignores_attribution():
    api = Api()

    def usage(now):
        attribution = text(f"x-anthropic-billing-header: cch={now};")
        return api.answer(request(user(text() | MARK_1H), system=[attribution]), now).usage

    written = usage(0).write_1h
    assert usage(ONE_HOUR).read == written > 0
    assert usage(3 * ONE_HOUR).write_1h == written


def test_reordered_tool_input_misses_the_cache():
    api, body = Api(), request(*OPEN, user(result() | MARK))
    api.answer(body)
    assert api.answer(body).usage.read
    NOT_EDITS["key order"](body)
    assert not api.answer(body).usage.read
