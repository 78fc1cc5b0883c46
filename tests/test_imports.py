"""The layering, checked on the source, so that imports inside functions count too."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = ["replay", "traces", "pager", "policies"]
# All that a policy may import. None of them reads a file, a socket or a clock.
PURE = {
    *("__future__", "abc", "bisect", "collections", "dataclasses", "enum", "functools", "heapq", "itertools"),
    *("math", "msgspec", "operator", "policies", "random", "re", "statistics", "typing"),
}


def imports(package):
    """Each (file, top-level module that it imports) in a package."""
    found = set()
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            match node:
                case ast.Import(names=aliases):
                    modules = [alias.name for alias in aliases]
                case ast.ImportFrom(module=module, level=level):
                    modules = [package if level else module]
                case _:
                    continue
            found |= {(path.relative_to(ROOT).as_posix(), module.partition(".")[0]) for module in modules}
    return found


@pytest.mark.parametrize("package", LAYERS[1:])
def test_a_package_imports_only_to_its_right(package):
    above = LAYERS[: LAYERS.index(package)]
    assert {(path, module) for path, module in imports(package) if module in above} == set()


def test_policies_import_nothing_that_does_io():
    assert {(path, module) for path, module in imports("policies") if module not in PURE} == set()


def test_only_the_proxy_knows_mitmproxy():
    users = {path for package in LAYERS for path, module in imports(package) if module.startswith("mitmproxy")}
    assert {path for path in users if not path.startswith("pager/proxy/")} == set()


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
