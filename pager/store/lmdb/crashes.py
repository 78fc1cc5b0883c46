"""Some damage makes LMDB kill the process. Unless the next one looks for it, that one dies too."""

import faulthandler
import os
from contextlib import suppress
from pathlib import Path

from pager.home.folder import private_directory
from pager.store.lmdb.database import FAILURES
from pager.store.lmdb.folder import Folder, store_path
from pager.store.lmdb.salvage import check


def watch(home: Path) -> None:
    """Check the store if a proxy has crashed, and leave a trace if this one does. Call it before opening the store."""
    trace = home / "logs" / "crash.log"  # files and lines of our code, and no values
    with suppress(*FAILURES):
        private_directory(trace.parent)
        descriptor = os.open(trace, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        if os.fstat(descriptor).st_size:
            check(Folder(store_path(home)))
            trace.with_suffix(".log.1").write_bytes(trace.read_bytes())
            os.ftruncate(descriptor, 0)  # the same file, because other proxies have it open
        faulthandler.enable(descriptor)
