import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pager.dialects import rawjson
from pager.dialects.base import Undecodable
from pager.dialects.prefix import members_after, members_beside

A, B, C = b'{"a":1}', b'{"b":"\\ud83d"}', b'{"c":[{"a":1}]}'


def read(body, known):
    try:
        members, count = members_after(body, "list", known)
        items = [*known[:count], *map(bytes, rawjson.items(members.pop("list", b"[]")))]
    except Undecodable:
        return None
    return items, {key: bytes(value) for key, value in members.items()}


@pytest.mark.parametrize("comma", [b",", b" ,\n  "])
@pytest.mark.parametrize(("items", "skipped"), [([A, B, C], 2), ([A, B], 2), ([A], 1), ([A, C], 1), ([B, A], 0)])
def test_known_items_are_left_out(comma, items, skipped):
    members, count = members_after(b'{"x":0,"list":[ %b ]}' % comma.join(items), "list", [A, B])
    assert (count, json.loads(bytes(members["list"]))) == (skipped, list(map(json.loads, items[skipped:])))


PIECES = st.sampled_from([A, B, C, b",", b",", b" ", b"\x0c", b"[", b"]", b'"', b'],"list":[', b'],"other":['])
SOUND = st.lists(st.sampled_from([A, B, C]), max_size=3).map(b",".join)


@settings(derandomize=True, max_examples=500, deadline=None)
@given(SOUND, st.lists(PIECES | SOUND, max_size=5), st.sampled_from([b"list", b"other"]))
def test_what_is_known_never_changes_what_is_read(start, rest, key):
    body = b'{"%b":[%b%b]}' % (key, start, b"".join(rest))
    assert read(body, [A, B, A]) == read(body, [])


@pytest.mark.parametrize("body", [b'{"list":[],"big":%b}', b'{"list":[%b],"big":0}', b'{"big":[%b],"list":[]}'])
def test_a_known_member_is_reused_only_in_its_own_place(body):
    big = b"[%b]" % b",".join([b"1"] * 50)
    members, _ = members_beside(body % big, "list", [], "big", big)
    assert {key: json.loads(bytes(value)) for key, value in members.items()} == json.loads(body % big)
    assert (members["big"] is big) == body.endswith(b"%b}")
