from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pager.core.cache import Usage
from traces.generate import generate
from traces.read import parse
from traces.write import transcript


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(1, 60), st.integers(0, 999), st.none() | st.integers(1, 20), st.sampled_from(["", "a1"]))
def test_a_written_trace_reads_back_the_same(calls, seed, compact_every, agent):
    trace = generate(calls, seed, compact_every=compact_every, system_messages=False)
    recorded = [replace(call, preamble=None, usage=Usage(3, n, 0, 50, 9)) for n, call in enumerate(trace.calls)]
    trace = replace(trace, format="claude-code", agent=agent, folder=f"/{trace.project}", calls=recorded)
    assert parse(trace.name, transcript(trace)) == [trace]


def test_a_rewind_reads_back_as_one():
    trace = generate(60, system_messages=False)
    prompts = [call for call in trace.calls if call.added[0]["content"][0]["type"] == "text"]
    trace.calls.append(replace(prompts[1], id="msg_again"))
    [back] = parse("rewound", transcript(trace))
    assert [call.keep for call in back.calls] == [call.keep for call in trace.calls]


def test_system_messages_become_the_users_text():
    trace = generate(200)
    [back] = parse("reminded", transcript(trace))
    merged = [[block for message in call.added for block in message["content"]] for call in trace.calls]
    assert [call.added[0]["content"] for call in back.calls] == merged


@pytest.mark.parametrize(
    ("entrypoint", "headless"), [(b"sdk-cli", True), (b"sdk-py", True), (b"cli", False), (b"claude-desktop", False)]
)
def test_the_entrypoint_tells_a_headless_run(entrypoint, headless):
    written = transcript(replace(generate(3), headless=True))
    [trace] = parse("t", written.replace(b"sdk-cli", entrypoint))
    assert trace.headless is headless
