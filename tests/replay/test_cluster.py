"""With a real scheduler and real workers, on loopback. They run in a folder where the traces' paths lead nowhere."""

import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from distributed import Client

from pager.core.errors import UserError
from replay import cluster
from replay.executor import Source
from tests.support.programs import environment
from tests.support.recordings import ctxpager, figures, save
from traces.generate import generate

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


@contextmanager
def running(folder, workers):
    with ExitStack() as stack:

        def dask(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK, "--scheduler-file", "scheduler.json"]
            variables = environment(folder, TMPDIR=folder)
            process = stack.enter_context(
                subprocess.Popen(command, cwd=folder, env=variables, stderr=subprocess.DEVNULL)
            )
            stack.callback(process.kill)
            return process

        scheduler = dask("scheduler", "--port", "0")
        started = [dask("worker", "--no-nanny", "--nthreads", "1") for _ in range(workers)]
        with Client(scheduler_file=str(folder / "scheduler.json"), timeout=120, set_as_default=False) as client:
            if workers:
                client.wait_for_workers(workers)
        address = json.loads((folder / "scheduler.json").read_text())["address"]
        yield SimpleNamespace(address=address, scheduler=scheduler, workers=started)


def test_a_cluster_gives_the_local_figures_and_survives_the_loss_of_a_busy_worker(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.mktemp("here"))
    for seed, project in enumerate("aabb"):
        save(replace(generate(25, seed), project=project), Path("traces", f"{seed}.jsonl"))
    Path("traces", "broken.jsonl").write_text("No trace.")
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    with running(elsewhere, workers=2) as dask:
        remote = "--scheduler", dask.address
        assert figures("replay", "traces", *remote) == figures("replay", "traces")

        def work(source):
            (elsewhere / f"{os.getpid()}-{source.path.stem}.begun").touch()
            while not (elsewhere / "go").exists():
                time.sleep(0.05)
            return source.traces()[0].name

        sources = [Source(Path("traces", f"{seed}.jsonl")) for seed in range(4)]
        with ThreadPoolExecutor() as threads, cluster.Cluster(dask.address) as executor:
            names = threads.submit(list, executor.map(work, sources))
            while not names.done() and len(list(elsewhere.glob("*.begun"))) < 2:
                time.sleep(0.05)
            dask.workers[0].kill()
            (elsewhere / "go").touch()
            assert names.result() == ["0", "1", "2", "3"]
        assert len(list(elsewhere.glob("*.begun"))) == 5
        tuning = "tune", "traces", "--trials", 3
        assert figures(*tuning, "--home", "one", *remote)["trials"] == figures(*tuning, "--home", "two")["trials"]

        monkeypatch.setattr(cluster, "DESERTED", 1)
        with cluster.Cluster(dask.address) as executor:
            dask.workers[1].kill()
            with pytest.raises(UserError, match="no workers"):
                list(executor.map(work, sources))
            dask.scheduler.kill()
            with pytest.raises(UserError, match="has gone"):
                list(executor.map(work, sources))


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{}", "nonsense://127.0.0.1:{}", "127.0.0.1:port", ""])
def test_an_address_with_no_scheduler_gets_one_line(tmp_path, monkeypatch, address):
    monkeypatch.setattr(cluster, "CONNECTING", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = address.format(closed.getsockname()[1])
        result = ctxpager("replay", save(generate(2), tmp_path / "one.jsonl"), "--scheduler", address)
    assert result.exit_code == 1 and "dask scheduler" in result.stderr and result.stderr.count("\n") == 1
