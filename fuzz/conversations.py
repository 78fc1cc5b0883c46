"""The stateful test of the promises, with new seeds, until the time is up: python -m fuzz.conversations [SECONDS]"""

import sys
import time

from hypothesis import settings
from hypothesis.stateful import run_state_machine_as_test

from tests.promises.machine import Conversations
from tests.promises.test_conversations import QUICK, WIRES

if __name__ == "__main__":
    end = time.monotonic() + float(sys.argv[1] if sys.argv[1:] else 600)
    long = settings(QUICK, derandomize=False, stateful_step_count=40, print_blob=True)
    while time.monotonic() < end:
        for wire in WIRES:
            run_state_machine_as_test(lambda wire=wire: Conversations(wire()), settings=long)
