"""Which project a conversation belongs to: the folder that its agent works in."""

import posixpath
import re
from itertools import takewhile

from pager.core import traits
from pager.core.history import Request

_WORKTREE = re.compile(r"/(?:\.claude/|\.)worktrees/.*")
_WORKTREE_STEP = re.compile(r"/(?:\.claude/|\.)worktrees/[^/]+(?=/)")


def project_of(request: Request) -> str:
    """By what the client tells the model before its first reply, and else by its launcher. Empty if neither knows."""
    opening = [link.message for link in takewhile(lambda link: not link.replies, request.history)]
    opening.sort(key=lambda message: message.role != "system")  # a prompt may quote another environment
    texts = [block.text for block in (*request.system, *[block for message in opening for block in message.blocks])]
    found = (match[1] for pattern in traits.FOLDER for text in texts if (match := pattern.search(text)))
    return project_folder(next(found, request.caller.folder))


def project_folder(directory: str) -> str:
    """In one spelling, on any system. A worktree counts as the repository that holds it."""
    path = _WORKTREE.sub("", directory.strip().replace("\\", "/"))
    return path.rstrip("/") or path


def full_path(path: str, folder: str) -> str:
    """One spelling of a file's path, which may be relative to this folder. Here too a worktree is its repository."""
    return _WORKTREE_STEP.sub("", posixpath.normpath(posixpath.join(folder, path).replace("\\", "/")))


def project_name(directory: str) -> str:
    return project_folder(directory).rpartition("/")[2]
