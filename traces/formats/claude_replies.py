"""Which of a Claude Code transcript's assistant lines form one reply.

As a rule those that share a message id do, even with tool results between them. But some relays give every reply the
same id, or count from 1 again after a restart, or give none. So an id is first put to a test, and the lines of one that
fails it are told apart by what they follow and by the size of their prompt.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

_SIZES_OF_ONE_REPLY = 2  # its first lines may have an estimate of the prompt's size, and its last the true count


class ReplyLine(NamedTuple):
    """What tells of the reply to which an assistant line belongs."""

    id: str  # the message's
    request: str  # the id of the request
    time: str
    prompt: int  # tokens, by its usage; 0 if it has none
    content: int  # a digest
    calls_tool: bool
    follows_user: bool  # the client has added something since the last assistant line


def name_replies(lines: Sequence[ReplyLine], warnings: Counter[str]) -> list[str]:
    """For each line, a name that only its reply has. The name is the same in a file that copies the reply."""
    if len({line.prompt for line in lines} - {0}) == 1:  # a relay may make up the usage too
        lines = [line._replace(prompt=0) for line in lines]
    doubtful = _doubtful_ids(lines)
    names: list[str] = []
    by_line: dict[tuple[str, int, int | str], str] = {}  # finds the reply of a line that is repeated
    ids: dict[str, str] = {}  # by the names that were made up
    for number, line in enumerate(lines):
        if line.id not in doubtful:
            names.append(line.id)
            continue
        mark = line.id, line.content, line.prompt or line.time or f"line {number}"
        if mark not in by_line and number and _goes_on(lines[number - 1], line):
            by_line[mark] = names[-1]
        elif mark not in by_line:
            name = f"{line.id} {line.time} {line.prompt}"
            by_line[mark] = f"{name} {number}" if name in ids else name
            ids[by_line[mark]] = line.id
        names.append(by_line[mark])
    replies = Counter(ids.values())
    if shared := sum([count for each, count in replies.items() if each and count > 1]):
        warnings["replies that share a message id, told apart"] += shared
    cleared = {name: each for name, each in ids.items() if replies[each] == 1}  # the id was one reply's after all
    return [cleared.get(name, name) for name in names]


def _doubtful_ids(lines: Sequence[ReplyLine]) -> set[str]:
    """Those that may stand for more than one reply."""
    doubtful = {""}
    sizes: defaultdict[str, set[int]] = defaultdict(set)
    requests: defaultdict[str, set[str]] = defaultdict(set)
    contents: defaultdict[str, set[int]] = defaultdict(set)
    last_id = ""
    for line in lines:
        adds_to_earlier = line.id in contents and line.content not in contents[line.id]
        # Only further tool calls come after the first results, and nothing does after another reply.
        if adds_to_earlier and (line.id != last_id or (line.follows_user and not line.calls_tool)):
            doubtful.add(line.id)
        sizes[line.id].add(line.prompt)
        requests[line.id].add(line.request)
        contents[line.id].add(line.content)
        last_id = line.id
    doubtful.update([each for each in sizes if len(sizes[each] - {0}) > _SIZES_OF_ONE_REPLY])
    doubtful.update([each for each in requests if len(requests[each] - {""}) > 1])
    return doubtful


def _goes_on(last: ReplyLine, line: ReplyLine) -> bool:
    """Whether a line with a doubtful id belongs to the reply of the line before it."""
    if line.id != last.id:
        return False
    return not line.follows_user or (line.prompt > 0 and line.prompt == last.prompt and line.request == last.request)
