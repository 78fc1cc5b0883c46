import json
from pathlib import Path

import pytest

from pager.doctor.standin.shape import check_shape
from traces.read import parse


@pytest.fixture(scope="session")
def samples():
    """One short conversation of three calls, in each format."""
    return Path(__file__).with_name("samples")


@pytest.fixture(scope="session")
def check():
    """Raises unless the API would accept the shape of every history of a trace."""

    def check(trace):
        for _, history in trace.histories():
            check_shape({"messages": history, "tools": [{"name": "Deferred"}]})

    return check


@pytest.fixture(scope="session")
def load(check):
    """The traces of a file with these records, checked."""

    def load(*records):
        traces = parse("file.jsonl", "\n".join(map(json.dumps, records)).encode())
        for trace in traces:
            check(trace)
        return traces

    return load


@pytest.fixture(scope="session")
def sent():
    """What each call of a trace sent: its texts, its tools' names and their results, with spaces between."""

    def words(content):
        if isinstance(content, str):
            return content
        return " ".join(words(b.get("text") or b.get("name") or b.get("content") or b["type"]) for b in content)

    def sent(trace):
        return [" ".join(words(message["content"]) for message in history) for _, history in trace.histories()]

    return sent
