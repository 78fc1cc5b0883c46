import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from click.testing import CliRunner

from pager.cli.main import main
from pager.core.errors import UserError
from pager.engine.state.records import Unwritable
from pager.home.config import StoreLimits
from pager.home.store_url import without_password
from pager.store.kinds import KINDS
from pager.store.opening import open_for_proxy, open_storage
from pager.store.postgres import schema, tables
from pager.store.tables import TABLES, encode
from pager.store.users import add_user
from tests.promises.checks import only_grows
from tests.support.commands import ctxpager, reported
from tests.support.paging import listing
from tests.support.postgres import PASSWORD, query
from tests.support.programs import CTXPAGER, execute
from tests.support.stores import holds, name, on_postgres, opened, record

UNUSED = f"postgresql://ctxpager:{PASSWORD}@127.0.0.1/absent"  # no test that has it gets as far as to connect


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@on_postgres
def test_replicas_that_start_together_make_one_schema_and_a_command_that_looks_makes_none(tmp_path, store_url):
    def start(number):
        with opened(tmp_path) as store:
            return store.storage.write(lambda transaction: transaction.set_pinned(name(number), ["page"]))

    assert "Nothing is stored in postgresql://ctxpager@127.0.0.1" in run("status", "--home", tmp_path).output
    assert query(store_url, "SELECT to_regclass('ctxpager_state')") == [(None,)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(start, range(4)))
    assert query(store_url, "SELECT version, (SELECT count(*) FROM ctxpager_rows) FROM ctxpager_state") == [(1, 4)]


@on_postgres
def test_an_older_schema_is_migrated_and_a_newer_one_is_refused(tmp_path, store_url, monkeypatch):
    with opened(tmp_path) as store:
        store.commit(made := record(1, "a"))
    with monkeypatch.context() as later_release:
        later_release.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, "ALTER TABLE ctxpager_rows ADD note text"])
        with opened(tmp_path) as store:
            assert holds(store, made)
    assert query(store_url, "SELECT DISTINCT version, note FROM ctxpager_state, ctxpager_rows") == [(2, None)]
    with pytest.raises(UserError, match="newer ctxpager"), opened(tmp_path):
        pass


@on_postgres
def test_a_proxy_takes_no_server_that_is_read_only_but_a_report_does(store, tmp_path, store_url):
    store.commit(record(1, "a"))
    standby = f"{store_url}%20-cdefault_transaction_read_only%3Don"
    with pytest.raises(UserError, match="read-only"):
        open_for_proxy(tmp_path, standby)
    assert run("status", "--home", tmp_path, "--store", standby).exit_code == 0


def test_a_role_that_may_not_make_the_tables_is_told_what_it_needs(postgres, tmp_path):
    query(postgres.url, "CREATE ROLE guest LOGIN PASSWORD 'guest'; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    url = f"postgresql://guest:guest@127.0.0.1:{postgres.port}/postgres"
    assert "the database's owner" in run("users", "add", "ann", "--home", tmp_path, "--store", url).output


@on_postgres
def test_one_persons_proxy_does_not_expire_a_teams_database_by_their_own_limits(tmp_path, store_url, standin):
    with opened(tmp_path, StoreLimits(keep_days=0), "bob") as store:
        store.commit(kept := record(1, "a"))
    query(store_url, "UPDATE ctxpager_rows SET payload = %s WHERE table_name = 'touched'", encode("touched", 0.0))
    options = ["--home", tmp_path / "anns home", "--upstream", standin.url, "--base-url"]
    agent = "import os, urllib.request as web; web.urlopen(os.environ['ANTHROPIC_BASE_URL'] + '/healthz')"
    command = [*CTXPAGER, "run", *options, "--", sys.executable, "-c", agent]
    assert execute(*command, folder=tmp_path, CTXPAGER_STORE=store_url).returncode == 0
    with opened(tmp_path, StoreLimits(keep_days=0), "bob") as store:
        assert holds(store, kept)


@on_postgres
def test_a_scan_goes_on_past_one_round_trip_and_sees_its_own_writes(store, monkeypatch):
    def write(transaction):
        for key in keys:
            transaction.tables.store("meta", key, b"payload " + key)
        return list(transaction.tables.keys("meta", b"a")), list(transaction.tables.payloads("meta", b"", b"d a\xff"))

    monkeypatch.setattr(tables, "_SCANNED", 2)
    keys = [b"a", b"a\0", b"a\0\0", b"a%", b"a\xff", b"b"]
    assert store.storage.write(write) == (keys[:-1], [(b"a\xff", b"payload a\xff")])


@on_postgres
def test_one_users_long_write_holds_up_only_that_user(tmp_path):
    with opened(tmp_path, user="ann") as ann, opened(tmp_path, user="bob") as bob:

        def hold(_):
            bob.commit(record(1, "a"))
            with pytest.raises(Unwritable, match="holding it"):
                ann.commit(record(1, "a"))

        bob.storage.for_user("ann").write(hold)
        assert holds(bob, record(1, "a")) and not holds(ann, record(1, "a"))


@on_postgres
def test_check_finds_a_damaged_row_and_the_next_request_mends_the_gap(agent, folded, store_url):
    assert reported(agent, "check")["ok"]
    query(store_url, "UPDATE ctxpager_rows SET payload = 'x' WHERE table_name = 'messages'")
    report = reported(agent, "check")
    assert not report["ok"] and report["incomplete"] == [agent.last.event.conversation]
    agent.turn()
    assert reported(agent, "check")["incomplete"] == []


@on_postgres
def test_check_mends_whatever_row_keeps_requests_from_being_served(agent, configure, store_url):
    configure(memory={"project_recall": True})
    agent.settings = {"system": "Primary working directory: /work/shop\n" + "Write code. " * 400}
    [page] = agent.turn(agent.wire.read("/work/shop/a.py", listing("a")))
    agent.collect()
    assert ctxpager(agent, "pin", agent.handle("a.py")).exit_code == 0
    assert reported(agent, "check")["ok"] and KINDS.keys() == set(TABLES)
    query(store_url, "UPDATE ctxpager_rows SET payload = '' WHERE table_name NOT IN ('heads', 'changes')")
    assert "ctxpager check" in ctxpager(agent, "status").output
    assert not reported(agent, "check")["ok"]
    assert agent.recall(page=page).endswith(listing("a")) and page in agent.last.out
    assert reported(agent, "check")["ok"]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ctxpager:{}x@127.0.0.1:{}/postgres",
        "postgresql://ctxpager@127.0.0.1:{1}/absent?password={0}",
        "postgresql://ctxpager:a@{}@127.0.0.1:{}/postgres",
        "postgresql://ctxpager:a/{}@127.0.0.1:{}/postgres",
        "postgresql://ctxpager:%zz{}@127.0.0.1:{}/postgres",
        "postgresql://ctxpager:{}@127.0.0.1:{}/postgres?no_such_option=1",
        "postgresql://127.0.0.1:{0}/postgres",
        "postgresql://ctxpager@127.0.0.1:{1}/postgres&password={0}",
        "postgresql://ctxpager:{}@127.0.0..1:{}/postgres",
        "mysql://ctxpager:{}@127.0.0.1:{}/postgres",
    ],
)
def test_a_url_that_does_not_work_is_explained_without_its_password(postgres, tmp_path, url):
    result = run("users", "add", "ann", "--home", tmp_path, "--store", url.format(PASSWORD, postgres.port))
    assert result.exit_code == 1 and len(result.output.splitlines()) == 1 and PASSWORD not in result.output


@pytest.mark.parametrize("place", ["", "/db", "db_1.internal:5432/a b", "[::1]:5432,[::1]:5433/db", "%2Frun%2Fpg/db"])
def test_every_way_to_name_a_server_is_taken(place):
    assert without_password(f"postgres://ann:{PASSWORD}@{place}?sslmode=require") == f"postgres://ann@{place}"


def test_a_url_without_its_flag_is_not_quoted(tmp_path):
    result = run("copy", UNUSED, "--home", tmp_path)
    assert result.exit_code == 2 and "--store" in result.output and PASSWORD not in result.output


@pytest.mark.parametrize("config", ['store = "{}"', 'url = "{}"', "[store]\nurl = {}", '[store]\nurl = "{}"\n[pins'])
def test_a_mistake_in_a_config_with_a_database_neither_shows_it_nor_leads_to_the_local_store(tmp_path, config):
    (tmp_path / "config.toml").write_text(config.format(UNUSED))
    for command in (["config"], ["off"], ["users", "add", "ann"]):
        result = run(*command, "--home", tmp_path)
        assert result.exit_code == 1 and "config.toml" in result.output and PASSWORD not in result.output
    (tmp_path / "config.toml").write_text(f'# url = "{UNUSED}"\n[pins')
    assert run("off", "--home", tmp_path).exit_code == 0


def test_the_config_can_name_the_store_and_never_shows_its_password(postgres, tmp_path):
    url = postgres.store_for(tmp_path)
    (tmp_path / "config.toml").write_text(f"[store]\nurl = {json.dumps(url)}")
    assert run("users", "add", "ann", "--home", tmp_path).exit_code == 0
    assert query(url, "SELECT key FROM ctxpager_rows") == [(b"ann",)]
    shown = run("config", "--home", tmp_path).output
    assert f"ctxpager@127.0.0.1:{postgres.port}/postgres" in shown and PASSWORD not in shown


@pytest.mark.parametrize("user", ["", "ann"])
def test_a_conversation_that_was_copied_in_goes_on_with_the_same_view(agent, folded, postgres, tmp_path, user):
    url, before = postgres.store_for(tmp_path), agent.last
    with closing(open_storage(tmp_path, url)) as storage:
        add_user(storage, "ann")
    token = reported(agent, "users", "add", "bob")["token"]
    pages, target = reported(agent, "pages", "list"), ("--store", url, "--user", user)
    assert reported(agent, "copy", *target) == {"format": 1, "copied": 1, "present": 0}
    assert reported(agent, "copy", *target) == {"format": 1, "copied": 0, "present": 1}
    assert reported(agent, "pages", "list", *target) == pages
    agent.proxy.store_url, agent.proxy.user = url, user
    agent.proxy.restart()
    assert agent.recall(page=folded[0]).endswith(listing("a"))
    only_grows(before.view, agent.last.view)
    agent.proxy.service.team.refresh()
    assert agent.proxy.service.team.holder_of(token.encode()) == (None if user else "bob")
    assert "Say where" in ctxpager(agent, "copy").output
