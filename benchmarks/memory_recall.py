"""How often project recall finds a name that an earlier conversation saw.

python -m benchmarks.memory_recall FOLDER

The folder holds transcripts named <project>-<number>. They are imported in the order of time. Before each is, the
store is asked for code-like names that its tool calls use and that a page of an earlier one in its project holds.
"""

import sys
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from pager.dialects import rawjson
from pager.dialects.known import DIALECTS
from pager.memory.reading import Reader
from pager.memory.search import search
from pager.store.opening import open_storage
from replay.importing import import_trace
from traces.find import find
from traces.read import read

SAMPLE, TOP = 100, 5  # names for each conversation, and hits for each name
DIALECT = DIALECTS.all[0]


def names(trace):
    """Those in its calls, and those in its pages."""
    blocks = [block for call in trace.calls for message in call.added for block in message["content"]]
    blocks = [DIALECT.block(rawjson.dump(b)) for b in blocks + [b for call in trace.calls for b in call.reply]]
    answered = {block.call_id for block in blocks if block.call_id and not block.tool}
    used = set().union(*[block.names for block in blocks if block.tool])
    return used, set().union(*[block.names for block in blocks if block.call_id in answered])


def ask(storage, project, name):
    hits = storage.read(lambda transaction: search(Reader(transaction, DIALECTS.named), project, name, TOP, bool))
    found = any(hit.passage.tool_call and name in hit.passage.text for hit in hits)
    return found, [hit.passage.conversation for hit in hits]


def main(folder):
    files = sorted(find([folder]), key=lambda file: read(file)[0].calls[0].time)
    seen, projects, tally = defaultdict(set), {}, defaultdict(Counter)
    with TemporaryDirectory() as home, closing(open_storage(Path(home))) as storage:
        for file in files:
            project = "/" + file.name.rpartition("-")[0]
            for trace in read(file):
                used, held = names(trace)
                shared = sorted(used & seen[project])
                for name in Random(0).sample(shared, min(SAMPLE, len(shared))):
                    found, origins = ask(storage, project, name)
                    foreign = sum(projects[origin] != project for origin in origins)
                    tally[project].update(asked=1, found=found, foreign=foreign)
                projects[import_trace(storage, DIALECT, trace, project).conversation] = project
                seen[project] |= held
        database = storage.database
        database.rewrite(lambda tables: tables.rows())
        index = database.read(lambda tables: sum(len(key) + len(value) for key, value in tables.rows(b"I")))
        print(f"The packed store has {database.folder.size() / 1e6:.1f} MB, and its index {index / 1e6:.1f}.")
    for project, counts in [*tally.items(), ("all", sum(tally.values(), Counter()))]:
        share = counts["found"] / counts["asked"]
        print(f"{project:<28}{counts['asked']:>6} names, {share:6.1%} found, {counts['foreign']} hits from elsewhere")


if __name__ == "__main__":
    main(sys.argv[1])
