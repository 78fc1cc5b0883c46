import pytest

from replay.standin import StandIn

pytest.register_assert_rewrite("tests.promises.checks", "tests.promises.machine", "tests.support.paging")


@pytest.fixture(params=["base-url", "https"])
def mode(request):
    """How a client reaches the proxy."""
    return request.param


@pytest.fixture
def standin():
    with StandIn() as standin:
        yield standin
