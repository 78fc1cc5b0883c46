"""Bytes in and bytes out: what keeps its spelling, what can't be read, and the limits."""

import gzip
import json
import threading
import tracemalloc

import brotli
import pytest
import zstandard

from pager.dialects import limits
from pager.engine.passes.answer_faults import MAX_ANSWERS
from tests.promises.checks import only_grows
from tests.support.messages import KEY, text
from tests.support.paging import Agent, listing
from tests.support.wire import Use

PACKERS = {"gzip": gzip.compress, "br": brotli.compress, "zstd": zstandard.compress}


def begin(agent, body, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return agent.proxy.service.begin(agent.wire.path, agent.wire.headers(agent.session) | headers, body)


def with_messages(*messages):
    return b'{"model":"m","tools":[{"name":"Read"}],"messages":[%b]}' % b",".join(messages)


def with_input(value):
    call = b'{"type":"tool_use","id":"a","name":"Read","input":{"a":%b}}' % value
    return with_messages(b'{"role":"assistant","content":[%b]}' % call)


@pytest.mark.parametrize(
    "block",
    [
        rb'{ "signature" : "a\/b\u003d" ,"thinking":"\u00E9 \ud83d\uDE00 \ud83d \\ud83d C:\\udir", "type":"thinking"}',
        b'{"type":"thinking","thinking":"","signature":"abc"}',
        b'{"type":"redacted_thinking",\r\n\t"data":"abc"}',
        b'{"type":"tool_use","id":"x","name":"Bash","input":{"z":1.0,"a":1E400,"a":-0,"n":%b}}' % (b"9" * 5000),
        '{"type":"novelty","text":"é\u2028😀"}'.encode(),
    ],
    ids=["escapes", "empty thinking", "white space", "numbers", "unknown"],
)
def test_untouched_blocks_and_fields_keep_their_bytes(agent, folded, block):
    field = b'{ "user_id" : "\\u0041", "n": 1.50 }'
    messages = b', {"role": "assistant", "content": [%b]}, {"role": "user", "content": "On."}], "system"' % block
    body = agent.last.body.replace(b'], "system"', messages)[:-1] + b', "metadata": %b}' % field
    view = begin(agent, body).body
    assert block in view and field in view and b"OUTPUT a l\\u00ednea\\/9" not in view


@pytest.mark.parametrize("encoding", PACKERS)
def test_a_compressed_request_gets_the_same_view_and_a_compressed_response_is_read(agent, folded, encoding):
    transit = begin(agent, PACKERS[encoding](agent.last.body), content_encoding=encoding)
    assert agent.wire.see(transit.body) == agent.last.view
    transit.respond(200, {"content-encoding": encoding})
    for byte in PACKERS[encoding](agent.last.response.body):
        transit.feed(bytes([byte]))
    transit.finish()
    assert transit.event.usage == agent.last.event.usage


UNREADABLE = {
    "empty": b"",
    "a list": b"[]",
    "cut short": with_messages(b'{"role":"user","content":"Hi"}')[:-1],
    "no messages": with_messages(),
    "no message": with_messages(b"7"),
    "no role": with_messages(b'{"role":["user"],"content":"Hi"}'),
    "no block": with_messages(b'{"role":"user","content":[7]}'),
    "not UTF-8": with_messages(b'{"role":"user","content":"\xe9"}'),
    "UTF-16": with_messages(b'{"role":"user","content":"Hi"}').decode().encode("utf-16"),
    "broken escape": with_input(b"1")[:-1] + rb',"metadata":"\udZZZ"}',
    "long name": with_input(b"1").replace(b'"m"', b'"%b"' % (b"[" * 999)),
    "nesting": with_input(b"[" * 100_000 + b"]" * 100_000),
    "messages": with_messages(*[b'{"role":"user","content":"a"}'] * (limits.MAX_MESSAGES + 1)),
    "objects": with_input(b"[%b{}]" % (b"{}," * limits.MAX_OBJECTS)),
    "values": with_input(b"[%b0]" % (b"0," * limits.MAX_VALUES)),
    "strings": with_input(b"[%b0]" % (b'",",' * limits.MAX_VALUES)),
}


@pytest.mark.parametrize("case", UNREADABLE)
def test_a_body_that_cannot_be_read_or_is_past_a_limit_goes_on_as_it_came(agent, folded, case):
    before, transit = agent.last.view, begin(agent, UNREADABLE[case])
    assert transit.body is None and "as it came, because" in transit.event.failures[0]
    agent.turn()
    only_grows(before, agent.last.view)


def test_punctuation_inside_strings_counts_towards_no_limit(agent):
    table = json.dumps('{"a\\\\",[1,2,3]}\\' * limits.MAX_OBJECTS * 2).encode()
    event = begin(agent, with_input(table)).event
    assert event.conversation and not event.untouched


def test_a_compression_bomb_is_given_up_at_the_limit(agent):
    bomb = zstandard.compress(bytes(16 << 20)) * 1000
    tracemalloc.start()
    transit = begin(agent, bomb, content_encoding="zstd")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert transit.body is None and "128 MB" in transit.event.untouched and peak < 2 * limits.MAX_BODY


@pytest.mark.parametrize(("depth", "leaves"), [(limits.MAX_DEPTH - 1, True), (limits.MAX_DEPTH, False), (400, False)])
def test_a_tool_input_that_is_nested_too_deeply_stays_and_paging_goes_on(agent, folded, depth, leaves):
    deep = json.loads("[" * depth + '"a\\nb"' + "]" * depth)
    [call] = agent.turn(Use("mcp__db__put", {"value": deep}, listing("d")))
    assert agent.collect().out & {*folded, call} == {*folded, *[call] * leaves}
    assert listing("d") in agent.recall(page=call) and not agent.last.event.failures


def test_recalls_past_the_limit_of_one_request_are_told_to_ask_again(agent, folded):
    agent.say("Work.")
    calls = agent.use(*[agent.wire.recall(page=folded[0])] * (MAX_ANSWERS + 1))
    agent.use()
    answers = [agent.last.view.results[call].text for call in calls]
    assert sum(listing("a") in answer for answer in answers) == MAX_ANSWERS
    assert sum("again" in answer for answer in answers) == 1


@pytest.mark.parametrize(("headers", "paged"), [({}, False), ({"x-ctxpager-session": "mine"}, True)])
def test_a_client_that_we_do_not_know_is_left_alone_unless_it_opts_in(agent, headers, paged):
    body = agent.wire.body(agent.model, agent.wire.prompt("Hello."))
    trip = agent.proxy.send(body, {"user-agent": "curl/8"} | headers, [text("OK.")])
    assert (bool(trip.event.conversation), bool(trip.event.untouched)) == (paged, not paged)


def test_no_credential_is_stored_and_an_event_holds_no_text(agent, folded):
    agent.recall(page=folded[0])
    agent.proxy.restart()
    assert not any(KEY.encode() in path.read_bytes() for path in agent.proxy.home.rglob("*") if path.is_file())
    assert not any(word in repr(agent.last.event) for word in (KEY, "OUTPUT", "a.py", "Go on"))


def test_a_slow_request_holds_up_no_other_conversation(agent):
    agent.turn(agent.wire.read("/a.py", listing("a")), agent.wire.run("true", "ok"))
    entered, released = threading.Event(), threading.Event()
    decide = agent.proxy.policy.decide
    agent.proxy.policy.decide = lambda moment: (entered.set(), released.wait(), decide(moment))[-1]
    slow = threading.Thread(target=agent.turn)
    slow.start()
    entered.wait()
    Agent(agent.proxy, "other").turn()
    released.set()
    slow.join()
    assert agent.last.event.failures == []


@pytest.mark.parametrize("where", ["session", "agent", "model", "id"])
def test_a_name_that_is_not_unicode_harms_no_other_conversation(agent, where):
    names = {"session": "odd", "agent": "", "model": agent.model, "id": "call"} | {where: "caf\udce9"}
    uses = {names["id"]: agent.wire.recall(query="a")}
    history = [*agent.wire.prompt("Hi."), {"role": "assistant", "content": agent.wire.reply("", "", uses)}]
    body = agent.wire.body(names["model"], history + agent.wire.results(uses))
    trip = agent.proxy.send(body, agent.wire.headers(names["session"], names["agent"]), [text("OK.")])
    assert not any("internal" in failure for failure in trip.event.failures)
    calls = agent.turn(agent.wire.read("/a.py", listing("a")))
    assert agent.collect().out == set(calls) and agent.last.event.failures == []
