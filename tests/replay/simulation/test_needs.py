"""Which of the names that a reply repeats from a page it could not have written without that page."""

import pytest

from tests.support.recordings import Recording, script_of


def needs(page, command):
    trace = Recording().use("Read", page, file_path="a").use("Bash", command=command).trace
    return set(script_of(trace).scenes[-1].needs)


@pytest.mark.parametrize(
    ("page", "command"),
    [
        ("Prices are checked server-side, twice.", "grep -r server-side ."),
        ("See docs/server-side/ for that.", "git commit -m 'Move the server-side check'"),
        ("New-Item $folder | Out-Null", "mkdir build | Out-Null"),
        ("Content-Type: text/plain", "curl -H 'Content-Type: text/html' $URL"),
        ("run: yarn install --frozen-lockfile", "yarn --frozen-lockfile"),
        ('run("git", "rev-parse", "HEAD")', "git rev-parse HEAD"),
        ("if strings.EqualFold(a, b) {", "echo 'strings.EqualFold(c, d)'"),
        ("from typing import NamedTuple\nclass Price(NamedTuple):", "echo 'class Tax(NamedTuple):'"),
        ("use std::collections::BTreeMap;\nlet prices = BTreeMap::new();", "echo 'BTreeMap::new()'"),
        ("title.toLowerCase(); setTimeout(close, 5)", "node -e 'setTimeout(() => name.toLowerCase())'"),
        ("raise NotImplementedError", "python -c 'raise NotImplementedError'"),
        ("node_modules\n__pycache__\npackage-lock.json", "rm -r node_modules __pycache__ package-lock.json"),
        ("[A-Za-z0-9_]+", "grep '[A-Za-z0-9_]'"),
    ],
)
def test_what_any_programmer_can_write_is_no_need(page, command):
    assert needs(page, command) == set()


@pytest.mark.parametrize(
    ("page", "command", "name"),
    [
        ("total = till.apply_voucher(code)", "grep apply_voucher", "apply_voucher"),
        ("    12\tdef read_file_list():", "grep read_file_list", "read_file_list"),
        ("    12\t  max_size: 4", "grep max_size", "max_size"),
        ("scripts/close-till.sh", "sh scripts/close-till.sh", "close-till"),
        ("  main\n* spring-menu", "git switch spring-menu", "spring-menu"),
        ('<div class="price-tag">', "grep 'price-tag'", "price-tag"),
        ("function Close-Till {", "Close-Till", "Close-Till"),
        ("Options:\n  --skip-vouchers  Leave them out", "till --skip-vouchers", "skip-vouchers"),
        ("commit fe12ab90 mends it", "git show fe12ab90", "fe12ab90"),
    ],
)
def test_a_name_of_the_project_is_a_need(page, command, name):
    assert needs(page, command) == {name}


def test_a_name_that_one_page_declares_is_needed_from_the_newest_that_has_it():
    recording = Recording().use("Read", "def read_file_list():").use("Read", "print(read_file_list())")
    script = script_of(recording.use("Bash", command="grep read_file_list").trace)
    assert script.scenes[-1].needs == {"read_file_list": "toolu_1"}
