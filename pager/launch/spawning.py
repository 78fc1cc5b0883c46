"""Starting a process of ours that works out of sight."""

import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress

from pager.core.processes import python_command
from pager.home.settings import Settings


def spawn(
    module: str,
    settings: Settings,
    descriptors: Sequence[int],
    arguments: Sequence[str] = (),
    *,
    stdout: int = subprocess.DEVNULL,
    environ: Mapping[str, str] | None = None,
) -> subprocess.Popen[bytes]:
    """Run a module in a session of its own, out of reach of the terminal's signals.

    Its command line is the arguments and then the numbers of the descriptors, which it inherits. Its settings come on
    stdin, because a command line is public.
    """
    process = subprocess.Popen(
        [*python_command(module), *arguments, *map(str, descriptors)],
        stdin=subprocess.PIPE,
        stdout=stdout,
        stderr=subprocess.DEVNULL,  # the screen is the agent's
        pass_fds=descriptors,
        env=environ,
        start_new_session=True,
    )
    assert process.stdin
    with suppress(BrokenPipeError), process.stdin as pipe:
        pipe.write(settings.to_json())
    return process
