import pytest

from tests.support.network import ManualUpstream
from tests.support.programs import Serving, log_of


@pytest.fixture(scope="module")
def upstream():
    """One that the test plays by hand. Some modules have a stand-in in its place."""
    upstream = ManualUpstream()
    with upstream.listener:
        yield upstream


@pytest.fixture(scope="module")
def proxy(upstream, tmp_path_factory):
    """One for a whole module, which must log no error."""
    with Serving(tmp_path_factory.mktemp("proxy"), upstream.url) as proxy:
        yield proxy
    assert [entry for entry in log_of(proxy.home) if entry["level"] == "error"] == []
