import gc

import pytest

from pager.service.garbage import HUGE, sparing_collector


def test_only_a_huge_request_holds_the_collector_back():
    with sparing_collector(HUGE - 1):
        assert gc.isenabled()
    with sparing_collector(HUGE):
        with sparing_collector(HUGE):
            pass
        assert not gc.isenabled()
    assert gc.isenabled()


def test_the_collector_runs_again_after_an_error():
    with pytest.raises(ZeroDivisionError), sparing_collector(HUGE):
        raise ZeroDivisionError
    assert gc.isenabled()
