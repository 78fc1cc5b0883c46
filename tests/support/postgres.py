"""A real PostgreSQL server of our own, on loopback, in a temporary folder."""

import hashlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import psycopg
from psycopg import sql

PASSWORD = "not-a-real-password-7f3a"


def programs():
    """The folder of the server's programs. Debian keeps them off the PATH."""
    debians = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = shutil.which("initdb") or (debians and debians[-1])
    return Path(initdb).resolve().parent if initdb else None


class Postgres:
    def __init__(self, *, durable=False):
        self._folder = Path(tempfile.mkdtemp(prefix="ctxpager-postgres-"))
        self._data, self._durable = self._folder / "data", durable
        self._user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"postgresql://ctxpager:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        self._server = None

    def __enter__(self):
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        options = ["-U", "ctxpager", "--pwfile=password", "--auth=password", "--no-sync", "--no-locale", "-E", "UTF8"]
        assert self._spawn("initdb", *options).wait() == 0
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        if self._server:
            return
        options = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", *([] if self._durable else ["-F"])]
        self._server = self._spawn("postgres", *options)
        while True:
            try:
                psycopg.connect(self.url).close()
                return
            except psycopg.OperationalError:
                assert self._server.poll() is None
                time.sleep(0.02)

    def stop(self, *, crash=False):
        if self._server:
            self._server.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self._server.wait()
            self._server = None

    @contextmanager
    def down(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Its connections stay open, and nothing is answered."""
        processes = self.processes()
        for process in processes:
            process.suspend()
        try:
            yield
        finally:
            for process in processes:
                process.resume()

    def processes(self):
        server = psutil.Process(self._server.pid)
        return [server, *server.children()]

    def store_for(self, home, like=None):
        """The URL of a schema that stands for a folder. It is made if need be, as a copy of the one for `like`."""
        schema = _schema(home)
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(sql.SQL("CREATE SCHEMA IF NOT EXISTS {}").format(sql.Identifier(schema)))
            for table in ("ctxpager_state", "ctxpager_rows") if like else ():
                copy = "CREATE TABLE {0} (LIKE {1} INCLUDING ALL); INSERT INTO {0} SELECT * FROM {1}"
                connection.execute(
                    sql.SQL(copy).format(sql.Identifier(schema, table), sql.Identifier(_schema(like), table))
                )
        return f"{self.url}?options=-csearch_path%3D{schema}"

    def _spawn(self, program, *options):
        command, quiet = [programs() / program, "-D", self._data, *options], subprocess.DEVNULL
        return subprocess.Popen(command, user=self._user, cwd=self._folder, stdout=quiet, stderr=quiet)


def query(url, statement, *values):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else None


def _schema(home):
    return f"test_{hashlib.sha256(str(home).encode()).hexdigest()[:16]}"
