"""The real proxy, `ctxpager serve`, in a process of its own and with a home that is thrown away."""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pager.core.errors import UserError
from pager.core.processes import python_command

_EXPORT = re.compile(r"ANTHROPIC_BASE_URL\W+(http://[\d.:]+)")
_USERS_OWN = re.compile(r"(ANTHROPIC|CLAUDE|CTXPAGER)_.*|.*_PROXY", re.IGNORECASE)


class Proxy:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process

    def wait_for_url(self) -> str:
        assert self._process.stdout
        line = ""
        for line in self._process.stdout:
            if found := _EXPORT.search(line):
                return found[1]
        raise UserError(f"The demo's proxy did not start: {line.strip()} Try `ctxpager serve` to see why.")


@contextmanager
def start_proxy(upstream: str) -> Iterator[Proxy]:
    """It returns at once, while the proxy is still starting."""
    environment = {name: value for name, value in os.environ.items() if not _USERS_OWN.fullmatch(name)}
    with TemporaryDirectory(prefix="ctxpager-demo-", ignore_cleanup_errors=True) as folder:  # Windows lets go late
        # -P: a package named `pager` in the user's working directory must not stand in for ours.
        command = [*python_command("pager.cli"), "serve", "--port", "0", "--replay-clock"]
        command += ["--upstream", upstream, "--home", str(Path(folder, "home"))]
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
        ) as process:
            try:
                yield Proxy(process)
            finally:
                process.kill()  # it holds nothing worth saving
