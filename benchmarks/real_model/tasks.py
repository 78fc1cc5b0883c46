"""Small generated projects, and tasks that can be done only by knowing what is in their files."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

FILES = 8
_MODULES = (
    "accounts archive billing catalog checkout coupons delivery exports gateway imports invoices labels mailer "
    "orders payments pricing refunds reports returns reviews search sessions shipping stock uploads vendors"
)
_SUBJECTS = "BATCH BUFFER CACHE CHUNK DRAFT EVENT FRAME LEASE LOCK POLL POOL QUEUE RETRY SHARD TOKEN WORKER"
_MEASURES = "BUDGET CAP COUNT DELAY LIMIT QUOTA SIZE TIMEOUT"
_SETTINGS = 4  # in each file
_QUESTIONS = (
    "What is the value of {name} in {path}?",
    "In {path}, what is {name} set to?",
    "Which number does {path} give {name}?",
    "Remind me of {name} from {path}.",
    "How large is {name} in {path}?",
)
_EDITS = ("In {path}, change {name} to {new}.", "Edit {path} so that {name} is {new}.")
_EDIT_EVERY = 4  # tasks
# They are read last, since the newest pages always stay.
_LAST_FILES = {"README.md": "# Shop", ".gitignore": "build/"}


@dataclass(frozen=True)
class Task:
    """A question about one setting, or with `new_value` the request to change it."""

    prompt: str
    path: str
    name: str
    value: int
    new_value: int | None = None


@dataclass(frozen=True)
class Project:
    """Files by path, in the order in which they are read, and the tasks that concern them."""

    seed: int
    files: dict[str, str]
    tasks: list[Task]


def generate(seed: int, tasks: int) -> Project:
    """The project of a seed. No value comes twice in it, and none can be guessed."""
    chance = random.Random(seed)
    every_name = [f"{subject}_{measure}" for subject in _SUBJECTS.split() for measure in _MEASURES.split()]
    names = iter(chance.sample(every_name, FILES * _SETTINGS))
    values = iter(chance.sample([value for value in range(101, 1000) if value % 10], 2 * FILES * _SETTINGS))
    files, settings = {}, []
    for module in chance.sample(_MODULES.split(), FILES):
        path = f"shop/{module}.py"
        own = {next(names): next(values) for _ in range(_SETTINGS)}
        files[path] = _source(module, own)
        settings += [(path, name, value) for name, value in own.items()]
    chosen = chance.sample(settings, tasks)
    return Project(seed, files | _LAST_FILES, list(_tasks(chosen, values, chance)))


def _source(module: str, settings: dict[str, int]) -> str:
    first, second, *_ = settings
    return "\n".join(
        [
            f'"""Limits of the {module} service."""',
            *[f"{name} = {value}" for name, value in settings.items()],
            "",
            f"def check_{module}(items, waited):",
            f"    if len(items) > {first}:",
            '        raise ValueError("too many items")',
            f"    return waited < {second}",
        ]
    )


def _tasks(settings: list[tuple[str, str, int]], unused: Iterator[int], chance: random.Random) -> Iterator[Task]:
    for number, (path, name, value) in enumerate(settings, 1):
        if number % _EDIT_EVERY:
            yield Task(chance.choice(_QUESTIONS).format(path=path, name=name), path, name, value)
        else:
            new = next(unused)
            yield Task(chance.choice(_EDITS).format(path=path, name=name, new=new), path, name, value, new)
