"""The stateful tests of the promises, with new seeds, until the time is up: python -m fuzz.conversations [SECONDS]"""

import sys
import time
from collections import Counter
from functools import partial
from itertools import cycle, product, takewhile

from hypothesis import settings
from hypothesis.stateful import run_state_machine_as_test

from pager.home.config import Config
from tests.promises.machine import Conversations
from tests.promises.odd import OddConversations
from tests.promises.test_conversations import QUICK, WIRES
from tests.support.paging import Proxy

LONG = settings(QUICK, derandomize=False, max_examples=6, stateful_step_count=40, print_blob=True)
calls: Counter[str] = Counter()


def counting(send):
    def counted(proxy, *request):
        calls[type(proxy.wire).__name__] += 1
        return send(proxy, *request)

    return counted


def ordinary(wire, fold):
    return Conversations(wire(), Config.of({"paging": {"fold": fold}}))


def odd(wire):
    return OddConversations(wire())


if __name__ == "__main__":
    Proxy.send = counting(Proxy.send)
    end = time.monotonic() + float(sys.argv[1] if sys.argv[1:] else 600)
    machines = (odd, partial(ordinary, fold="all"), odd, partial(ordinary, fold="large"))
    try:
        for machine, wire in takewhile(lambda _: time.monotonic() < end, cycle(product(machines, WIRES))):
            run_state_machine_as_test(partial(machine, wire), settings=LONG)
    finally:
        print(f"{calls.total():,} calls:", dict(calls))
