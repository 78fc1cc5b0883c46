"""The layering, checked on the source, so that imports inside functions count too."""

import ast
import re
from functools import cache
from graphlib import TopologicalSorter
from importlib import import_module
from inspect import getdoc
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = ["ctxpager", "replay", "traces", "pager", "policies"]
# Each may import only those before it.
FLOORS = {
    "pager": "core dialects search engine home store memory service proxy reports launch install doctor cli",
    "pager.engine": "plan render pages state planning passes accounts sending engine",
}
# All that a policy may import. None of them reads a file, a socket or a clock.
PURE = {
    *("__future__", "abc", "bisect", "collections", "dataclasses", "enum", "functools", "heapq", "itertools"),
    *("math", "msgspec", "operator", "policies", "random", "re", "statistics", "typing"),
}
# And all that the engine may, besides the folders under it. tests/pager/engine/test_purity.py watches it run.
ENGINES = (PURE - {"random"}) | {"contextlib", "difflib", "fnmatch", "hashlib", "json", "pager", "string", "sys"}


@cache
def modules():
    """The modules that each of ours imports, all by their full names."""
    paths = [path for package in LAYERS for path in (ROOT / package).rglob("*.py")]
    files = {".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path for path in paths}
    found = {name: set() for name in files}
    for name, path in files.items():
        for node in ast.walk(ast.parse(path.read_bytes())):
            match node:
                case ast.Import(names=aliases):
                    found[name] |= {alias.name for alias in aliases}
                case ast.ImportFrom(module=module, names=aliases, level=level):
                    assert not level, f"{path} has a relative import"
                    inner = [f"{module}.{alias.name}" for alias in aliases]
                    found[name] |= {each if each in files else module for each in inner}
    return found


def is_in(module, package):
    return f"{module}.".startswith(f"{package}.")


def imports(package):
    """Each (module of a package, top-level module that it imports)."""
    ours = [name for name in modules() if is_in(name, package)]
    return {(name, other.partition(".")[0]) for name in ours for other in modules()[name]}


def users(imported):
    return {name for name, others in modules().items() if any(is_in(other, imported) for other in others)}


@pytest.mark.parametrize("package", LAYERS[1:])
def test_a_package_imports_only_to_its_right(package):
    above = LAYERS[: LAYERS.index(package)]
    assert {(path, module) for path, module in imports(package) if module in above} == set()


def test_policies_import_nothing_that_does_io():
    assert {(path, module) for path, module in imports("policies") if module not in PURE} == set()


@pytest.mark.parametrize("package", FLOORS)
def test_every_module_is_on_a_floor_and_imports_from_no_higher_one(package):
    floors = FLOORS[package].split()

    def floor(module):
        return floors.index(module.removeprefix(f"{package}.").partition(".")[0])

    inside = {name for name in modules() if name.startswith(f"{package}.")}
    assert {floor(name) for name in inside} == set(range(len(floors)))
    assert {
        (name, other) for name in inside for other in modules()[name] & inside if floor(other) > floor(name)
    } == set()


def test_no_modules_import_each_other_in_a_circle():
    assert set(TopologicalSorter(modules()).static_order()) >= modules().keys()


def test_the_engine_imports_nothing_that_does_io_or_reads_a_clock():
    assert {(name, module) for name, module in imports("pager.engine") if module not in ENGINES} == set()


@pytest.mark.parametrize(
    ("imported", "folder"),
    [
        ("mitmproxy", "pager.proxy"),
        ("lmdb", "pager.store.lmdb"),
        ("pager.store.lmdb", "pager.store"),
        ("psycopg", "pager.store.postgres"),
        ("pager.store.postgres", "pager.store"),
        ("pager.store.tables", "pager.store"),
    ],
)
def test_only_one_folder_knows(imported, folder):
    assert users(imported) and {name for name in users(imported) if not is_in(name, folder)} == set()


@pytest.mark.parametrize(
    ("pattern", "within", "home"),
    [
        (r"\.(binds|sheds)_thinking", "pager/engine", "pager/engine/plan/thinking.py"),
        (r"\.tables\b", "pager", "pager/store"),
    ],
)
def test_only_one_place_reads(pattern, within, home):
    paths = [path for path in (ROOT / within).rglob("*.py") if re.search(pattern, path.read_text("utf-8"))]
    assert paths and all(path.is_relative_to(ROOT / home) for path in paths)


def test_the_stand_in_shares_only_the_record_of_usage_and_the_prices_with_the_engine():
    names = set()
    for path in (ROOT / "pager" / "doctor" / "standin").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            match node:
                case ast.Import(names=aliases):
                    names |= {alias.name for alias in aliases}
                case ast.ImportFrom(module=module, names=aliases, level=level):
                    assert not level, f"{path} has a relative import"
                    names |= {f"{module}.{alias.name}" for alias in aliases}
    ours = {name for name in names if name.partition(".")[0] in LAYERS and not name.startswith("pager.doctor.standin.")}
    assert ours == {
        *("pager.core.cache.Usage", "pager.core.models.Model", "pager.core.models.bundled_models"),
        *("pager.core.plain.Json", "pager.core.plain.Preamble"),
    }


def test_each_class_and_public_function_of_the_engine_the_service_and_the_store_says_what_it_is():
    """A method that implements one of its base class has that one's docstring."""
    silent = []
    for name in modules():
        if any(is_in(name, f"pager.{folder}") for folder in ("engine", "service", "store")):
            own = {
                key: each for key, each in vars(import_module(name)).items() if getattr(each, "__module__", "") == name
            }
            tree = ast.parse(Path(import_module(name).__file__).read_bytes())
            for node in tree.body:
                if isinstance(node, ast.ClassDef | ast.FunctionDef) and not ast.get_docstring(node):
                    silent += [node.name] if isinstance(node, ast.ClassDef) or not node.name.startswith("_") else []
                if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                    methods = [each.name for each in node.body if isinstance(each, ast.FunctionDef)]
                    public = [method for method in methods if not method.startswith("_")]
                    silent += [f"{node.name}.{each}" for each in public if not getdoc(getattr(own[node.name], each))]
    assert silent == []
