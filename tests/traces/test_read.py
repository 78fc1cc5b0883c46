"""What holds for every format, on files as they are found in the wild."""

import gzip
import json
from collections import Counter
from contextlib import suppress

import pytest

from traces.read import NotATrace, parse, read, repeats
from traces.records import records

LINES = [
    "chat.jsonl",
    "claude-code.jsonl",
    "copilot-cli.jsonl",
    "gemini-cli.jsonl",
    "messages.jsonl",
    "openhands-output.jsonl",
    "pi.jsonl",
]
DOCUMENTS = [
    "atif.json",
    "chat.har",
    "mini-swe-agent.traj.json",
    "opencode.json",
    "openhands-events.json",
    "swe-agent.traj",
]
SAMPLES = [*LINES, *DOCUMENTS]
HARMLESS = {
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "bom on a line of its own": lambda data: b"\xef\xbb\xbf\r\n" + data,
    "blank lines": lambda data: b"\n" + data.replace(b"\n", b"\n \n\n"),
    "no final newline": bytes.rstrip,
    "gzip": gzip.compress,
    "utf-16": lambda data: data.decode().encode("utf-16"),
}


def objects(path):
    with path.open("rb") as file:
        return [json.loads(record) for record in records(path.name, file, Counter())]


def without(value, keys):
    if isinstance(value, dict):
        return {key: without(item, keys) for key, item in value.items() if key not in keys}
    return [without(item, keys) for item in value] if isinstance(value, list) else value


def spoiled(value, wrong):
    """Each copy of `value` in which one part is `wrong`."""
    yield wrong
    if isinstance(value, dict):
        yield from (value | {key: bad} for key, item in value.items() for bad in spoiled(item, wrong))
    elif isinstance(value, list):
        yield from ([*value[:i], bad, *value[i + 1 :]] for i, item in enumerate(value) for bad in spoiled(item, wrong))


@pytest.fixture(params=SAMPLES)
def sample(request, samples):
    return samples / request.param


def test_the_format_is_recognised_by_content(sample, check):
    [trace] = parse("unnamed", sample.read_bytes())
    check(trace)
    assert sample.name.startswith(trace.format)
    assert [(call.keep, call.model) for call in trace.calls] == [(keep, "claude-opus-5-6") for keep in (0, 2, 4)]
    assert trace.calls[0].added[0]["content"] == [{"type": "text", "text": "Why is the café closed on Sundays?"}]


@pytest.mark.parametrize("change", HARMLESS)
def test_how_a_file_was_saved_changes_nothing(sample, change):
    assert parse(sample.name, HARMLESS[change](sample.read_bytes())) == read(sample)


@pytest.mark.parametrize("indent", [None, 2])
def test_lines_arrays_and_indented_documents_read_alike(sample, indent):
    found = objects(sample)
    for text in (json.dumps(found, indent=indent), "\n".join(json.dumps(item, indent=indent) for item in found)):
        assert parse(sample.name, text.encode()) == read(sample)


@pytest.mark.parametrize("name", LINES)
def test_torn_lines_are_counted(samples, name):
    data = (samples / name).read_bytes()
    [trace] = parse(name, data[:40] + b"\n" + data + data[:60])
    assert trace.calls == read(samples / name)[0].calls
    assert trace.warnings["broken lines skipped"] == 2


def test_a_torn_list_of_events_gives_those_before_the_tear(samples):
    [trace] = parse("events", (samples / "openhands-events.json").read_bytes()[:-30])
    assert (len(trace.calls), trace.warnings) == (2, {"broken documents read in part": 1})


def test_a_torn_gzip_file_gives_what_it_has(samples):
    [trace] = parse("torn", gzip.compress((samples / "claude-code.jsonl").read_bytes())[:-8])
    assert (len(trace.calls), trace.warnings) == (3, {"damaged gzip files read in part": 1})


def test_unknown_records_are_passed_over(sample, load):
    unknown, found = {"type": "weather", "message": "rain"}, objects(sample)
    assert load(unknown, *found, unknown)[0].calls == read(sample)[0].calls


def test_repeated_history_is_not_counted_twice(sample, load):
    found = objects(sample)
    assert [trace.calls for trace in load(*found, *found)] == [read(sample)[0].calls]


@pytest.mark.parametrize("name", [name for name in SAMPLES if name != "chat.har"])  # its bodies are strings
def test_missing_usage_and_times_are_counted(samples, name, load):
    sample = samples / name
    [trace] = load(*without(objects(sample), {"usage", "tokens", "metrics", "time", "timestamp"}))
    assert [call.reply for call in trace.calls] == [call.reply for call in read(sample)[0].calls]
    assert trace.warnings == {"calls without usage": 3, "calls without a time": 3}


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("atif.json", "observation"),
        ("copilot-cli.jsonl", "result"),
        ("gemini-cli.jsonl", "result"),
        ("opencode.json", "output"),
    ],
)
def test_a_trace_without_tool_results_is_refused_with_that_reason(samples, load, name, key):
    with pytest.raises(NotATrace, match="it has tool calls but no tool results"):
        load(*without(objects(samples / name), {key}))


def test_so_is_one_in_an_unknown_format(load):
    with pytest.raises(NotATrace, match="it has tool calls but no tool results"):
        load({"role": "assistant", "message": {"content": [{"type": "tool_use", "name": "Read", "input": {}}]}})


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("atif.json", "agent"),
        ("chat.jsonl", "assistant"),
        ("gemini-cli.jsonl", "gemini"),
        ("mini-swe-agent.traj.json", "assistant"),
        ("opencode.json", "assistant"),
        ("pi.jsonl", "assistant"),
    ],
)
def test_an_unknown_role_is_named(samples, name, role):
    data = (samples / name).read_text("utf-8")
    [trace, *_] = parse(name, data.replace(f'"{role}"', r'"Robot\u001b"', 2).encode())
    assert trace.warnings[r"messages with the unknown role 'Robot\x1b'"]


def test_what_opencode_prints_before_an_export_is_passed_over(samples):
    data = (samples / "opencode.json").read_bytes()
    for notice in (b"Exporting session: ses_cafe", b"Exporting session: ses_cafe\n"):
        assert parse("export", notice + data) == parse("export", data)


@pytest.mark.parametrize("bad", [rb"\ud83d", b"\xe9"])
def test_invalid_characters_are_replaced_and_counted(sample, bad):
    [trace] = parse("cut", sample.read_bytes().replace("é".encode(), bad))
    assert "caf\ufffd closed" in trace.calls[0].added[0]["content"][0]["text"]
    assert trace.warnings["records with invalid characters mended"]


@pytest.mark.parametrize("wrong", [None, 7, "x", [[]], {"a": {}}])
def test_a_wrong_value_anywhere_gives_a_valid_trace_or_a_reason(sample, load, wrong):
    for bad in spoiled(objects(sample), wrong):
        with suppress(NotATrace):
            load(*(bad if isinstance(bad, list) else [bad]))


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b" \n", "it is empty"),
        (b"# Notes\n", "it is not JSON"),
        (b"\x89PNG\r\n\x1a\n\0\0\xff", "it is not JSON"),
        (b"\x1f\x8b nonsense", "its gzip data is damaged"),
        (b'{\n "history": [\n  {"role": "us', "its JSON is broken or cut off"),
        (b'{"name": "left-pad"}', "its JSON is in none of the known formats"),
        (b'{"messages": [{"role": "system", "content": "Hi"}]}', "its JSON is in none of the known formats"),
        (b'{"type": "summary"}\n{"type": "us', "it holds no call that can be read"),
    ],
)
def test_a_file_that_is_no_trace_is_named_with_the_reason(data, reason):
    with pytest.raises(NotATrace, match=f"^odd.json is not a trace: {reason}"):
        parse("odd.json", data)


def test_a_file_that_cannot_be_opened_is_named(tmp_path):
    with pytest.raises(NotATrace, match=r"Can't read .*gone\.jsonl"):
        read(tmp_path / "gone.jsonl")


def test_calls_belong_to_the_first_file_that_has_them():
    assert list(repeats([["a", "b", ""], ["a", "b", "c", ""], ["c"]])) == [set(), {"a", "b"}, {"c"}]
