import pytest

from replay import executor


@pytest.fixture(autouse=True)
def _nothing_of_the_testers(tmp_path_factory, monkeypatch):
    """Nor a pool, which takes long to start, unless a test asks for one."""
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("user")))
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    for name in ("XDG_DATA_HOME", "CLAUDE_CONFIG_DIR", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(executor, "_cores", lambda: 1)
