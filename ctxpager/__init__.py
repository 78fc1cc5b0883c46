"""Where every process of ours starts.

A user's project may have a `pager` of its own and be on PYTHONPATH. No project has this name, so from here we can
make sure of ours. See `pager/__init__.py` for the other packages.
"""

import os
import sys

sys.path.insert(0, os.path.dirname(os.path.dirname(__file__)))  # noqa: PTH120 (`--help` does not wait for pathlib)
try:
    import pager  # noqa: F401
finally:
    del sys.path[0]
