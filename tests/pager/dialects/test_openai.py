"""The two OpenAI dialects, by what reaches the upstream."""

import gzip
import json
from contextlib import closing

import pytest
import zstandard

from pager.core.cache import Usage
from pager.core.history import Caller
from pager.core.models import bundled_models
from pager.dialects.openai import Chat as ChatDialect
from pager.dialects.openai import Responses as ResponsesDialect
from pager.doctor.standin.openai import OpenAiApi, stream
from pager.home.config import Config
from tests.support.messages import picture
from tests.support.openai import Chat, Responses, ToolsAsAnItem
from tests.support.paging import Agent, Proxy, Told, listing
from tests.support.wire import RECALL, Use

DIALECTS = {"responses": ResponsesDialect(bundled_models()), "chat": ChatDialect(bundled_models())}
only_responses = pytest.mark.parametrize("agent", [Responses], indirect=True)
only_chat = pytest.mark.parametrize("agent", [Chat], indirect=True)


@pytest.fixture(params=[Responses, ToolsAsAnItem, Chat])
def agent(request, tmp_path):
    with closing(Proxy(tmp_path / "home", request.param(), Told())) as proxy:
        yield Agent(proxy)


def dialect_of(agent):
    return DIALECTS["chat" if isinstance(agent.wire, Chat) else "responses"]


def test_a_folded_page_is_recalled_exactly(agent, folded):
    assert listing("b") in agent.recall(page=agent.handle("b.py"))
    assert next(iter(agent.last.view.tools)) == RECALL
    assert agent.last.view.settings == agent.last.history.settings


def test_reasoning_leaves_only_with_its_calls(agent, folded):
    history, view = agent.last.history, agent.last.view
    assert len(view.of("thinking")) == len(history.of("thinking")) - len(folded)


@only_responses
def test_each_kind_of_output_is_masked_in_its_own_shape(agent, configure):
    configure(paging={"keep_calls": True})
    uses = [agent.wire.run(f"make {number}", listing(number)) for number in range(5)]
    calls = agent.turn(*uses)
    assert len({use.tool for use in uses}) == 5
    assert agent.collect().out == set(calls)
    for number, call in enumerate(calls):
        assert listing(number) in agent.recall(page=call)


@only_responses
def test_an_image_in_a_result_comes_back(agent):
    image = {"type": "input_image", "image_url": "data:image/png;base64," + picture(800, 600)["source"]["data"]}
    [call] = agent.turn(Use("view_image", {"path": "a.png"}, [image]))
    assert agent.collect().out == {call}
    agent.recall(page=call)
    assert image in json.loads(agent.last.forwarded)["input"][-1]["output"]


@only_responses
@pytest.mark.parametrize("place", range(1, 5))
def test_an_unknown_item_keeps_its_exchange_resident(agent, place):
    agent.say("Go.")
    [kept] = agent.use(agent.wire.read("/a.py", listing("a")))
    agent.history.insert(place, {"type": "hologram", "depth": 3})
    if place == 2:  # the API would refuse reasoning that its message doesn't follow
        agent.history[2:4] = agent.history[3], agent.history[2]
    agent.use()
    agent.turn(agent.wire.read("/b.py", listing("b")))
    assert len(agent.collect().out) == 1 and kept not in agent.last.out
    assert b'{"type": "hologram", "depth": 3}' in agent.last.forwarded


@only_chat
def test_an_unknown_field_of_a_reply_keeps_its_exchange_resident(agent):
    agent.say("Go.")
    agent.use(agent.wire.read("/a.py", listing("a")))
    agent.history[1]["audio"] = {"id": "audio_1"}
    agent.use()
    assert agent.collect().out == set()


@only_chat
def test_claude_behind_a_gateway_loses_the_thinking_that_an_edit_unbinds(agent):
    agent.model = "anthropic/claude-opus-5.6"
    agent.turn(agent.wire.read("/a.py", listing("a")))
    assert agent.collect().out and agent.last.view.of("thinking") == []


@only_responses
@pytest.mark.parametrize("member", ["previous_response_id", "conversation"])
def test_a_history_on_the_server_is_passed_through(agent, member):
    agent.settings = {member: "id_1"}
    agent.turn()
    assert agent.last.forwarded == agent.last.body
    assert agent.last.event.untouched == f"the history is on the server, by {member}"


@pytest.mark.parametrize(("coding", "pack"), [("zstd", zstandard.compress), ("gzip", gzip.compress)])
def test_a_compressed_body_gets_the_same_view(agent, folded, coding, pack):
    headers = agent.wire.headers(agent.session) | {"content-encoding": coding}
    assert agent.proxy.service.begin(agent.wire.path, headers, pack(agent.last.body)).body == agent.last.forwarded


@pytest.mark.parametrize("headers", [{"user-agent": "OpenAI/Python 3"}, {"x-opencode-session-id": "one"}])
def test_a_client_that_could_not_recall_is_left_alone(agent, headers):
    body = agent.wire.body(agent.model, agent.wire.prompt("Hello."))
    transit = agent.proxy.service.begin(agent.wire.path, headers, body)
    assert transit.body is None and transit.event.untouched


def test_an_unknown_model_gets_its_providers_ratios(agent):
    agent.model = "gpt-9"
    agent.turn(agent.wire.read("/a.py", listing("a")))
    event = agent.last.event
    assert event.assumed_prices and event.usage.read
    assert event.cost * 1e6 == pytest.approx(
        0.1 * event.usage.read + 1.25 * event.usage.write_5m + 5 * event.usage.output
    )


def test_a_local_models_window_is_kept_even_if_it_reports_no_usage(tmp_path):
    with closing(Proxy(tmp_path / "home", Chat(window=8000), None)) as proxy:
        proxy.config = Config.of({"policy": "none", "max_context": 8000})
        proxy.restart()
        agent = Agent(proxy)
        agent.model, agent.settings = "qwen3-coder", {"stream_options": None}
        agent.turn(*[agent.wire.read(f"/{number}.py", listing(number, 100)) for number in range(40)])
        assert agent.last.event.usage is None and len(agent.last.out) > 30


def test_mcp_tools_become_stubs(tmp_path):
    tools = [
        {
            "type": "function",
            "name": f"mcp__shop__tool{n}",
            "description": "Sells. " * 400,
            "parameters": {"type": "object"},
        }
        for n in range(30)
    ]
    with closing(Proxy(tmp_path / "home", Responses(tools), Told())) as proxy:
        agent = Agent(proxy)
        agent.turn()
        assert len(agent.last.forwarded) < len(agent.last.body) / 4
        assert "Sells. " * 399 in agent.shown(Use("mcp__ctxpager__find_tools", {"query": "mcp__shop__tool7"}, "?")).text


def test_a_body_is_read_alike_whatever_was_read_before_it(agent):
    agent.history = agent.wire.instruction("First.")
    agent.say("Go.")
    agent.use(*[agent.wire.read(f"/{name}.py", name) for name in "ab"], said="Also.")
    agent.use()
    dialect = dialect_of(agent)
    histories = [agent.history[:end] for end in range(2, len(agent.history) + 1)] + [agent.history[1:]]
    bodies = [agent.wire.body(agent.model, history) for history in histories]

    def read(body, earlier=None):
        request = dialect.decode(body, Caller(), earlier and dialect.decode(earlier, Caller(), None))
        assert json.loads(
            dialect.encode(request, request.tools, [link.message for link in request.history])
        ) == json.loads(body)
        return [link.head for link in request.history], [block.digest for block in (*request.tools, *request.system)]

    assert all(read(body, earlier) == read(body) for body in bodies for earlier in bodies)


@pytest.mark.parametrize("name", DIALECTS)
def test_a_stream_says_what_the_plain_response_does(name):
    api, dialect = OpenAiApi(), DIALECTS[name]
    request = {
        "model": "gpt-5.6",
        "messages" if name == "chat" else "input": [{"role": "user", "content": "Hi. " * 2000}],
    }
    request["stream_options"] = {"include_usage": True}
    reply = [
        {"type": "text", "text": 'data: {"error": "no"}'},
        {"type": "tool_use", "name": RECALL, "input": {"page": "a"}},
    ]
    answer = api.respond(api.accept(request), reply, 0)
    events = b"".join(stream(request, answer.message))
    assert dialect.reply(events) == dialect.reply(json.dumps(answer.message).encode())
    assert (dialect.reply(events).usage, dialect.reply(events).tools) == (answer.usage, (RECALL,))
    assert b'{\\"page\\":\\"a\\"}' in dialect.whole_reply(events) and not dialect.whole_reply(events[:300])


def test_cached_and_written_tokens_are_part_of_the_input():
    details = {"cached_tokens": 70, "cache_write_tokens": 20, "cache_write_tokens_details": {"ttl_12h_tokens": 5}}
    body = json.dumps({"usage": {"input_tokens": 100, "input_tokens_details": details, "output_tokens": 3}})
    assert DIALECTS["responses"].reply(body.encode()).usage == Usage(10, 70, 15, 5, 3)


def test_a_tool_that_the_server_ran_is_told_from_one_that_the_client_is_to_run():
    items = [{"type": "web_search_call", "id": "ws"}, {"type": "function_call", "call_id": "a", "name": "f"}]
    replies = [DIALECTS["responses"].reply(json.dumps({"output": [item]}).encode()) for item in items]
    assert [reply.looped for reply in replies] == [True, False]
