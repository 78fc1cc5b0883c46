"""The real Claude Code in tmux, under `ctxpager run`. Only an interactive one has Artifact, its largest tool."""

import json
from collections import Counter
from itertools import pairwise

import pytest

from pager.doctor.standin.api import say_ok
from pager.doctor.standin.reading import encode
from pager.doctor.standin.shape import inner_blocks, referenced_tools
from pager.engine.passes.tools import wording
from pager.service.capture.format import Unpacker
from tests.support.claude_code import call
from tests.support.programs import log_of
from tests.support.stores import eventually
from traces.formats.capture import lines

PROMPT, ERRAND, ANSWER = "Show what I have put online.", "Look around the project.", "Marmalade."
LOAD = call("ToolSearch", "toolu_load", query="select:Artifact")


@pytest.fixture
def subscriber(user):
    """Claude Code has no Artifact behind a base URL, or with all its inessential traffic off. So only parts are off."""
    del user.variables["ANTHROPIC_API_KEY"], user.variables["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"]
    user.variables |= {
        "CLAUDE_CODE_OAUTH_TOKEN": "fake",
        "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": 1,
        "DISABLE_AUTOUPDATER": 1,
        "DISABLE_ERROR_REPORTING": 1,
        "DISABLE_TELEMETRY": 1,
    }
    user.options = ["--set", "paging.defer=all", "--capture", user.folder / "capture"]
    return user


def thinking_before(scripts):
    """A model with steps for each first prompt. It goes by the history alone, since requests come in any order."""

    def model(request):
        if not request.get("tools"):
            return say_ok(request)
        [steps] = [steps for prompt, steps in scripts.items() if prompt in str(request["messages"][0])]
        done = sum(message["role"] == "assistant" for message in request["messages"])
        step = steps[done] if done < len(steps) else {"type": "text", "text": ANSWER}
        return [{"type": "thinking", "thinking": "Next."}, step]

    return model


def calls_of(user, kind):
    return [each for each in user.standin.calls if each.headers["x-claude-code-request-class"] == kind and each.usage]


def first_sent(user, kind):
    """The first request of a kind, as the client sent it."""
    [path], unpacker = (user.folder / "capture").iterdir(), Unpacker()
    found = lines(path.name, path.read_bytes().splitlines(), unpacker, Counter())
    return next(
        json.loads(unpacker.body(each)) for each in found if each.headers["x-claude-code-request-class"] == kind
    )


def in_prompt(request):
    return {tool["name"]: tool for tool in request["tools"] if not tool.get("defer_loading")}


def preamble(request):
    return len(encode([*in_prompt(request).values(), *request["system"]]))


def results(received):
    contents = [message["content"] for message in received.json["messages"] if isinstance(message["content"], list)]
    return {block["tool_use_id"]: block for content in contents for block in content if block["type"] == "tool_result"}


def test_the_preamble_is_halved_and_artifact_is_loaded_and_run_without_a_miss(subscriber):
    standin = subscriber.standin
    standin.model = thinking_before({PROMPT: [LOAD, call("Artifact", "toolu_run", action="list")]})
    with subscriber.in_tmux(PROMPT) as screen:
        eventually(lambda: ANSWER in screen())

    calls, sent = calls_of(subscriber, "main"), first_sent(subscriber, "main")
    assert len(calls) == 3 and "Artifact" in in_prompt(sent)
    assert all(preamble(each.json) <= preamble(sent) / 2 for each in calls)
    listing = in_prompt(calls[0].json)["ToolSearch"]["description"]
    assert "\n- Artifact: " in listing and listing.count("(") == listing.count(")")
    assert in_prompt(sent)["Artifact"] | {"defer_loading": True} in calls[-1].json["tools"]

    loading, running = results(calls[-1]).values()
    assert list(referenced_tools(loading)) == ["Artifact"]
    assert "404" in inner_blocks(running)[0]["text"]  # the tool has asked the stand-in, which keeps no artifacts
    assert any("/artifacts?" in each.path for each in standin.received)

    assert all(after.usage.read == before.usage.context for before, after in pairwise(calls))
    assert calls[-1].raw.count(b'"standin/') == 2 and standin.rejections == []  # all its thinking was accepted
    assert not any("missed" in entry or "failures" in entry for entry in log_of(subscriber.home))


def test_keywords_load_artifact_once_and_only_when_they_mean_it_and_it_is_deferred_for_a_subagent_too(subscriber):
    queries = ("fetch a web page", "+github artifact", "publish a web page", "host a web page", "+artifact html")
    steps = [call("ToolSearch", f"toolu_search{n}", query=query) for n, query in enumerate(queries)]
    steps.append(call("Agent", "toolu_agent", description="Look", prompt=ERRAND, subagent_type="general-purpose"))
    subscriber.standin.model = thinking_before({PROMPT: steps, ERRAND: [LOAD]})
    with subscriber.in_tmux("--permission-mode", "manual", PROMPT) as screen:
        eventually(lambda: ANSWER in screen() and len(calls_of(subscriber, "subagent")) > 1)

    calls = calls_of(subscriber, "main")
    searches = list(results(calls[-1]).values())[: len(queries)]
    assert ["Artifact" in referenced_tools(each) for each in searches] == [False, False, True, False, False]
    assert searches[-1]["content"] == wording.already_loaded(["Artifact"])  # the client itself found nothing
    assert all(after.usage.read == before.usage.context for before, after in pairwise(calls))

    sent, (first, second, *_) = first_sent(subscriber, "subagent"), calls_of(subscriber, "subagent")
    assert "Artifact" in in_prompt(sent) and preamble(first.json) <= preamble(sent) / 2
    assert list(referenced_tools(results(second)["toolu_load"])) == ["Artifact"]
    assert second.usage.read == first.usage.context
