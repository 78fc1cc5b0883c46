"""The `openai` SDK through a real proxy."""

import json
from contextlib import closing

import openai
import pytest

from pager.doctor.standin import StandIn
from tests.support.programs import CTXPAGER, Serving, execute
from traces.read import read

SECRET = "mcp-secret-0123456789abcdef"
FUNCTION = {"name": "look", "parameters": {"type": "object"}}
PROMPT = [{"role": "user", "content": "Hello, café."}]


def model(request):
    call = {"type": "tool_use", "id": "call_1", "name": "look", "input": {"at": "é"}}
    return [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Looking."}, call]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("openai")
    with StandIn(model) as upstream, Serving(folder, upstream.url + "/v1") as proxy:
        yield upstream, proxy


def client(url, session="one"):
    return openai.OpenAI(base_url=url, api_key="fake", max_retries=0, default_headers={"x-ctxpager-session": session})


def ask(client, api, stream, history=PROMPT, tools=()):
    if api == "responses":
        tools = [{"type": "function", **FUNCTION}, *tools]
        answer = client.responses.create(model="gpt-5.5", input=history, tools=tools, stream=stream)
    else:
        tools = [{"type": "function", "function": FUNCTION}]
        answer = client.chat.completions.create(model="gpt-5.5", messages=history, tools=tools, stream=stream)
    return [event.to_dict() for event in (answer if stream else [answer])]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", ["responses", "chat"])
def test_the_sdk_gets_the_same_answers_as_directly(running, api, stream):
    upstream, proxy = running
    upstream.openai = type(upstream.openai)()
    with StandIn(model) as other:
        direct = ask(client(other.url + "/v1"), api, stream)
    assert ask(client(proxy.exports["OPENAI_BASE_URL"]), api, stream) == direct
    assert upstream.calls[-1].raw == other.calls[-1].raw
    assert upstream.calls[-1].path.count("/v1/") == 1


def test_errors_and_unknown_endpoints_are_relayed(running):
    upstream, proxy = running
    sdk = client(proxy.exports["OPENAI_BASE_URL"])
    with pytest.raises(openai.BadRequestError, match="No tool call found"):
        ask(sdk, "responses", False, [*PROMPT, {"type": "function_call_output", "call_id": "x", "output": ""}])
    upstream.pages["/v1/embeddings"] = {"data": [{"embedding": [1.0]}]}
    assert sdk.embeddings.create(model="any", input="text").data[0].embedding == [1.0]


@pytest.mark.parametrize(("agent", "status"), [("codex_exec/0.177.3", 426), ("a stranger", 404)])
def test_only_an_agent_that_we_page_is_refused_its_websocket(running, agent, status):
    with closing(running[1].connect()) as connection:
        headers = {"connection": "Upgrade", "upgrade": "websocket", "user-agent": agent}
        connection.request("GET", "/v1/responses", headers=headers)
        assert connection.getresponse().status == status


def test_captures_are_replayed_without_credentials_and_status_names_a_history_on_the_server(tmp_path):
    server = {"type": "mcp", "server_label": "own", "authorization": SECRET, "headers": {"x-key": SECRET}}
    with StandIn(model) as upstream, Serving(tmp_path, upstream.url, "--capture", tmp_path / "captures") as proxy:
        sdk = client(proxy.url + "/v1", "responses")
        [first] = ask(sdk, "responses", False, tools=[server])
        result = {"type": "function_call_output", "call_id": "call_1", "output": "Seen."}
        ask(sdk, "responses", True, [*PROMPT, *first["output"], result], [server])
        sdk.responses.create(model="gpt-5.5", input="More.", previous_response_id="resp_1")

        sdk = client(proxy.url + "/v1", "chat")
        [first] = ask(sdk, "chat", False)
        result = {"role": "tool", "tool_call_id": "call_1", "content": "Seen."}
        ask(sdk, "chat", True, [*PROMPT, first["choices"][0]["message"], result])
    files = sorted((tmp_path / "captures").iterdir())
    assert len(files) == 2 and SECRET.encode() in upstream.calls[0].raw
    for file in files:
        assert SECRET.encode() not in file.read_bytes()
        [trace] = read(file)
        assert [block["type"] for block in trace.calls[0].reply] == ["thinking", "text", "tool_use"]
        assert (len(trace.calls), trace.calls[1].keep) == (2, 2) and "Seen." in json.dumps(trace.calls[1].added)
    assert "history is on the server" in execute(*CTXPAGER, "status", "--home", proxy.home, folder=tmp_path).stdout
