import gzip
import os
from datetime import UTC, datetime

import pytest

from pager.core.errors import UserError
from traces.find import find


@pytest.fixture
def put(tmp_path, samples):
    def put(name, cwd="/home/sam/cafe", data=None):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        data = data or (samples / "claude-code.jsonl").read_bytes().replace(b"/home/sam/cafe", cwd.encode())
        path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return path

    return put


def test_a_folder_gives_its_traces_and_passes_over_their_companions(tmp_path, put):
    wanted = [put("a.jsonl"), put("broken.json", data=b"?"), put("saved.txt"), put("a/subagents/agent-1.jsonl.gz")]
    for name in ("a/subagents/agent-1.meta.json.gz", "a/tool-results/x.json", "sessions-index.json", "._a.jsonl"):
        put(name, data=b'{"a": 1}')
    put("memory/notes.md", data=b"# Notes")
    assert find([tmp_path]) == wanted


def test_a_file_named_twice_is_found_once(tmp_path, put):
    path = put("a.jsonl")
    assert find([path, tmp_path, str(path)]) == [path]


def test_without_paths_it_finds_claude_codes_projects(tmp_path, put, monkeypatch):
    usual, moved = put(".claude/projects/-cafe/a.jsonl"), put("elsewhere/projects/-cafe/b.jsonl")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    assert find() == [usual]
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "elsewhere"))
    assert find() == [moved]


def test_since_keeps_the_files_written_from_then_on(tmp_path, put):
    old, new = put("old.jsonl"), put("new.jsonl")
    os.utime(old, (0, 1_000_000_000))
    assert find([tmp_path], since=datetime(2010, 1, 1, tzinfo=UTC)) == [new]


def test_a_project_is_chosen_by_name_or_by_path(tmp_path, put, samples, monkeypatch):
    cafe, shop = put("a.jsonl"), put("b.jsonl", cwd=(tmp_path / "shop/.worktrees/fix").as_posix())
    events = put("c.jsonl", data=(samples / "openhands-output.jsonl").read_bytes())
    assert find([tmp_path], project="CAF") == [cafe, events]
    assert find([tmp_path], project="shop") == [shop]
    monkeypatch.chdir(tmp_path)
    assert find([tmp_path], project=".") == [shop]


def test_finding_nothing_says_why(tmp_path, put, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    with pytest.raises(UserError, match="Claude Code has no transcripts"):
        find()
    with pytest.raises(UserError, match=r"no file or folder .*typo"):
        find([tmp_path / "typo"])
    with pytest.raises(UserError, match="There are no traces"):
        find([tmp_path])
    put("a.jsonl")
    with pytest.raises(UserError, match="since 2999-01-01"):
        find([tmp_path], since=datetime(2999, 1, 1, tzinfo=UTC))
    with pytest.raises(UserError, match="of the project 'shop'"):
        find([tmp_path], project="shop")


def test_a_name_that_only_looks_like_a_users_home_is_a_path_like_any_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~old.jsonl").touch()
    assert [file.name for file in find(["~old.jsonl"])] == ["~old.jsonl"]
