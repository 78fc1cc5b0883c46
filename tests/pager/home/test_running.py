from pager.home.running import running
from tests.support.programs import Serving


def test_a_proxy_is_listed_while_it_lives_and_without_its_credentials(tmp_path):
    with Serving(tmp_path, "http://me:secret@127.0.0.1:9/secret") as killed:
        [(entry, proxy)] = running(killed.home).items()
        assert (proxy.pid, proxy.url, proxy.command) == (killed.process.pid, killed.url, "serve")
        assert "secret" not in entry.read_text()
        killed.process.kill()
    assert entry.exists() and running(killed.home) == {}
    with Serving(tmp_path, "http://127.0.0.1:9") as second:
        assert [proxy.pid for proxy in running(second.home).values()] == [second.process.pid]
    assert list(entry.parent.iterdir()) == []
