from contextlib import closing

import pytest

from pager.store.store import Store


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path)) as store:
        yield store
