"""What a store in PostgreSQL adds to a request, and how many requests one core serves. It needs Linux.

    python -m benchmarks.team_speed [--calls N]

The conversation of benchmarks/proxy.py, at 0.4 MB, goes call by call through a proxy on LMDB and through a replica.
Then the replica gets more conversations in turn than it can remember, so that it reads each one's plan and parses its
whole history again. The database is on the same machine.
"""

import argparse
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.proxy import bodies, steady
from benchmarks.proxy_rig import Sink, commands, started
from pager.service.branches import FOR_A_TEAM
from pager.store.opening import open_storage
from pager.store.users import add_user
from tests.support.postgres import Postgres
from traces.generate import generate

MEGABYTES = 0.4
ROUNDS = 3


def database_ms(postgres):
    times = [process.cpu_times() for process in postgres.processes()]
    return 1000 * sum(each.user + each.system + each.children_user + each.children_system for each in times)


def spent(replica, postgres):
    """The CPU of both so far, once the replica has done the work that it puts off."""
    replica.wait_until_idle()
    return replica.cpu_ms(), database_ms(postgres)


def report(title, before, after, requests):
    replica, database = [(end - start) / requests for start, end in zip(before, after, strict=True)]
    print(f"{title}: {replica:.1f} ms of CPU ({1000 / replica:.0f} a second), and {database:.1f} ms in the database")


def main(calls):
    sink, serve = Sink(), commands(None)["ctxpager"]
    requests = bodies(generate(600 + calls), MEGABYTES, calls + 1)
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres(durable=True))
        with closing(open_storage(Path(), postgres.url)) as storage:
            token = add_user(storage, "someone")
        replica = stack.enter_context(started(serve, sink, {"CTXPAGER_STORE": postgres.url}))
        replica.login |= {"x-ctxpager-token": token}
        others = {"direct": started([], sink), "LMDB": started(serve, sink)}
        contenders = {name: stack.enter_context(each) for name, each in others.items()} | {"PostgreSQL": replica}

        replica.delay(requests[0], "steady")
        before = spent(replica, postgres)
        for title, values in steady(contenders, "steady", requests):
            print(f"{title}: {values['LMDB']:.1f} on LMDB, {values['PostgreSQL']:.1f} on PostgreSQL", flush=True)
        report("A conversation that the replica remembers", before, spent(replica, postgres), len(requests))

        sessions = [f"session {number}" for number in range(FOR_A_TEAM.bytes // len(requests[0]) + 2)]
        for session in sessions:
            replica.delay(requests[0], session)
        before = spent(replica, postgres)
        for body in requests[1 : 1 + ROUNDS]:
            for session in sessions:
                replica.delay(body, session)
        report("One that it has forgotten", before, spent(replica, postgres), ROUNDS * len(sessions))

        before = replica.cpu_ms()
        chunks = len(replica.chunk_delays(*bodies(generate(1, seed=1), 0, 1), 10))
        print(f"A streamed chunk: {(replica.cpu_ms() - before) / chunks:.2f} ms of CPU")
        print(f"The replica's peak memory: {replica.peak_mb():.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--calls", type=int, default=100)
    main(parser.parse_args().calls)
