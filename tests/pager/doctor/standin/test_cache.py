"""Each rule of the Messages stand-in's cache, both ways, and the diagnosis of a miss."""

import pytest

from pager.doctor.standin import Api, CacheRules, diagnostics

MODEL = "claude-opus-5-6"
READ = {"name": "Read", "description": "Reads a file. " * 400, "input_schema": {"type": "object"}}
EXTRA = READ | {"name": "Extra"}
DEFERRED = EXTRA | {"defer_loading": True}


def text(words):
    return {"type": "text", "text": words}


def mark(lifetime, **more):
    return {"cache_control": {"type": "ephemeral", "ttl": lifetime, **more}} if lifetime else {}


def request(length, markers, system=None, scope=None, **fields):
    """A message of `length` blocks. `markers` has lifetimes by block, from 1, and `system` is the system prompt's."""
    content = [text(f"Block {n}. " * 20) | mark(markers.get(n)) for n in range(1, length + 1)]
    prompt = text("Be brief.") | (mark(system, scope=scope) if scope else mark(system))
    return {"model": MODEL, "tools": [READ], "system": [prompt], "messages": [user(*content)]} | fields


def user(*content):
    return {"role": "user", "content": list(content)}


def size(length):
    """The tokens up to block `length`. At 0, those of the tools and the system prompt."""
    if length == 0:
        return Api().answer(request(1, {}, system="5m")).usage.write_5m
    return Api().count_tokens(request(length, {}))


def bill(api, body, now=0):
    """The kinds of input that are billed, with their tokens."""
    usage = api.answer(body, now).usage
    assert usage.context == api.count_tokens(body)
    return {kind: tokens for kind in ("uncached", "read", "write_5m", "write_1h") if (tokens := getattr(usage, kind))}


def read(api, body, now=0):
    return bill(api, body, now).get("read", 0)


def after(body, **rules):
    """An API that has answered `body`."""
    api = Api(rules=CacheRules(**rules))
    api.answer(body)
    return api


def test_each_stretch_is_billed_by_the_marker_that_ends_it():
    api = after(request(1, {1: "1h"}))
    assert bill(api, request(7, {3: "1h", 6: "5m"})) == {
        "read": size(1),
        "write_1h": size(3) - size(1),
        "write_5m": size(6) - size(3),
        "uncached": size(7) - size(6),
    }


def test_entries_are_written_only_at_markers():
    api = after(request(5, {2: "5m", 5: "5m"}))
    assert read(api, request(4, {4: "5m"})) == size(2)


def test_a_marker_behind_the_hit_makes_an_entry_for_nothing():
    api = after(request(5, {5: "1h"}))
    assert bill(api, request(5, {2: "1h", 5: "5m"})) == {"read": size(5)}
    assert read(api, request(3, {3: "1h"}), 3000) == size(2)


def test_the_top_level_marker_follows_the_last_block():
    api = after(request(2, {}, **mark("1h")))
    assert bill(api, request(3, {}, **mark("1h"))) == {"read": size(2), "write_1h": size(3) - size(2)}


def test_a_prefix_under_the_minimum_is_not_cached():
    body = request(1, {1: "5m"}, tools=[])
    assert bill(after(body), body).keys() == {"uncached"}


def test_each_model_has_its_own_entries():
    assert read(after(request(1, {1: "5m"})), request(1, {1: "5m"}, model="claude-sonnet-5-6")) == 0


def test_an_upstream_that_caches_nothing_neither_reads_nor_writes():
    api = after(request(1, {1: "1h"}))
    api.rules = CacheRules(caches=False)
    assert bill(api, request(2, {2: "1h"})) == {"uncached": size(2)}
    api.rules = CacheRules()
    assert read(api, request(2, {2: "1h"})) == size(1)


@pytest.mark.parametrize(("hits", "kind"), [(True, "read"), (False, "write_1h")])
def test_an_upstream_that_never_hits_bills_each_write_again(hits, kind):
    body = request(1, {1: "1h"})
    assert bill(after(body, hits=hits), body) == {kind: size(1)}


@pytest.mark.parametrize(
    ("lifetime", "rules", "seconds"),
    [("1h", {}, 3600), ("5m", {}, 300), ("1h", {"hour": 300}, 300), ("5m", {"five_minutes": 60}, 60)],
)
def test_an_entry_lasts_for_its_lifetime_from_its_last_hit(lifetime, rules, seconds):
    body = request(1, {1: lifetime})
    api = after(body, **rules)
    assert [read(api, body, now) for now in (seconds, 2 * seconds, 3 * seconds + 1)] == [size(1), size(1), 0]


def test_a_hit_renews_an_entry_for_its_own_lifetime_and_not_those_before_it():
    api = after(request(3, {1: "1h", 3: "1h"}))
    assert read(api, request(4, {4: "5m"}), 3000) == size(3)
    assert read(api, request(2, {2: "1h"}), 6000) == 0
    assert read(api, request(4, {4: "5m"}), 6000) == size(3)


def test_new_rules_apply_to_the_entries_that_exist():
    body = request(1, {1: "1h"})
    api = after(body)
    api.rules = CacheRules(hour=300)
    assert read(api, body, 301) == 0


def test_an_hour_that_is_not_reported_is_billed_as_five_minutes_and_still_lasts():
    body, api = request(1, {1: "1h"}), Api(rules=CacheRules(reports_hour=False))
    answer, five_minutes = api.answer(body), Api().answer(request(1, {1: "5m"}))
    assert (answer.message["usage"], answer.cost) == (five_minutes.message["usage"], five_minutes.cost)
    assert answer.cost < Api().answer(body).cost
    assert read(api, body, 3000) == size(1)


@pytest.mark.parametrize(
    ("first", "second", "rules", "hits"),
    [
        ("5m", "1h", {}, False),
        ("5m", "1h", {"hour_finds_five_minutes": True}, True),
        ("1h", "5m", {}, True),
        ("1h", "5m", {"five_minutes_finds_hour": False}, False),
    ],
)
def test_a_change_of_lifetime_hits_only_on_the_way_down(first, second, rules, hits):
    api = after(request(1, {1: first}), **rules)
    expected = {"read": size(1), f"write_{second}": size(2) - size(1)} if hits else {f"write_{second}": size(2)}
    assert bill(api, request(2, {2: second})) == expected


@pytest.mark.parametrize(("length", "last_hour_entry"), [(15, 5), (40, 0)])
def test_a_return_to_the_hour_reads_the_last_hour_entry_in_reach_or_else_the_system_prompt(length, last_hour_entry):
    """As in recorded usage."""
    api = after(request(5, {5: "1h"}, system="1h"))
    for end in range(10, length, 5):
        assert read(api, request(end, {end: "5m"}, system="5m"), now=end) == size(end - 5)
    assert bill(api, request(length, {length: "1h"}, system="1h"), now=length) == {
        "read": size(last_hour_entry),
        "write_1h": size(length) - size(last_hour_entry),
    }


@pytest.mark.parametrize("warm", [2, 5])
def test_a_later_five_minute_marker_does_not_win_the_hour_for_nothing(warm):
    api = after(request(warm, {warm: "5m"}, system="1h"))
    assert bill(api, request(6, {3: "1h", 6: "5m"}, system="1h"))["write_1h"] == size(3) - size(0)


@pytest.mark.parametrize("mixes", [True, False])
def test_an_upstream_may_miss_on_mixed_lifetimes(mixes):
    mixed = request(2, {2: "5m"}, system="1h")
    api = after(mixed, mixes_lifetimes=mixes)
    assert read(api, mixed) == (size(2) if mixes else 0)
    assert read(api, request(2, {2: "5m"}, system="5m")) == size(2)


@pytest.mark.parametrize(("rules", "reach"), [({}, 20), ({"lookback": 3}, 3)])
def test_a_marker_looks_back_a_number_of_positions_that_includes_its_own(rules, reach):
    first = request(1, {1: "5m"})
    assert read(after(first, **rules), request(reach, {reach: "5m"})) == size(1)
    assert read(after(first, **rules), request(reach + 1, {reach + 1: "5m"})) == 0


@pytest.mark.parametrize(("lookback", "hits"), [(3, True), (2, False)])
def test_a_run_of_calls_is_one_position_and_so_is_a_run_of_results(lookback, hits):
    calls = [{"type": "tool_use", "id": f"c{n}", "name": "Read", "input": {}} for n in range(30)]
    results = [{"type": "tool_result", "tool_use_id": call["id"], "content": "done"} for call in calls]
    body = request(1, {}, **mark("5m"))
    api = after(body, lookback=lookback)
    body["messages"] += [{"role": "assistant", "content": calls}, user(*results)]
    assert read(api, body) == (size(1) if hits else 0)


def test_a_lost_cache_is_written_again():
    body = request(1, {1: "1h"})
    api = after(body)
    api.lose_cache()
    assert [read(api, body), read(api, body)] == [0, size(1)]


def opening(lifetime="1h", scope="global", **fields):
    return request(1, {1: lifetime}, system=lifetime, scope=scope, **fields)


def sharing(**rules):
    api = Api()
    api.share(opening())
    api.rules = CacheRules(**rules)
    return api


@pytest.mark.parametrize("lifetime", ["5m", "1h"])
def test_the_shared_prefix_is_always_warm(lifetime):
    api, expected = sharing(), {"read": size(0), f"write_{lifetime}": size(1) - size(0)}
    assert bill(api, opening(lifetime)) == expected
    assert bill(api, opening(lifetime), 100_000) == expected
    api.lose_cache()
    assert bill(api, opening(lifetime), 100_000) == expected


def test_nothing_is_shared_until_other_users_send_it():
    assert read(Api(), opening()) == 0
    with pytest.raises(ValueError, match="global"):
        Api().share(opening(scope=None))


@pytest.mark.parametrize(
    ("body", "rules"),
    [
        (opening(), {"shares_prefix": False}),
        (opening(), {"hits": False}),
        (opening(scope=None), {}),
        (opening(model="claude-sonnet-5-6"), {}),
        (opening(tools=[READ, EXTRA]), {}),
        (opening(tools=[READ | {"description": "Reads. " * 900}]), {}),
        (opening() | {"system": [text("Be thorough.") | mark("1h", scope="global")]}, {}),
        (opening(tools=[READ, DEFERRED]), {"defers_tools": False}),
    ],
)
def test_the_shared_prefix_is_given_up(body, rules):
    assert read(sharing(**rules), body) == 0


def test_a_deferred_tool_is_free_and_keeps_the_shared_prefix():
    assert bill(sharing(), opening(tools=[READ, DEFERRED])) == bill(sharing(), opening())


def test_where_deferral_is_ignored_a_deferred_tool_is_like_any_other():
    api = after(opening(tools=[READ, EXTRA]), defers_tools=False)
    assert bill(api, opening(tools=[READ, DEFERRED])) == {"read": Api().count_tokens(opening(tools=[READ, EXTRA]))}


@pytest.mark.parametrize("defers", [True, False])
def test_a_deferred_tool_that_is_referred_to_is_billed_once(defers):
    call = {"type": "tool_use", "id": "a", "name": "Read", "input": {}}
    found = {"type": "tool_result", "tool_use_id": "a", "content": [{"type": "tool_reference", "tool_name": "Extra"}]}
    messages = [user(text("hi")), {"role": "assistant", "content": [call]}, user(found)]
    deferred = Api(rules=CacheRules(defers_tools=defers)).count_tokens(
        opening(tools=[READ, DEFERRED], messages=messages)
    )
    assert deferred == pytest.approx(Api().count_tokens(opening(tools=[READ, EXTRA], messages=messages)), abs=5)


def test_a_change_of_rules_does_not_invalidate_thinking():
    api, body = Api(), opening(tools=[READ, DEFERRED])
    reply = api.answer(body, reply=[{"type": "thinking", "thinking": "Hm."}, text("Yes.")]).content
    body["messages"] += [{"role": "assistant", "content": reply}, user(text("Go on."))]
    api.rules = CacheRules(defers_tools=False)
    assert api.answer(body).content


def naming(previous, body):
    return body | {"diagnostics": {"previous_message_id": previous}}


FIRST = request(3, {3: "5m"}, system="5m")
NOT_FOUND = {"cache_miss_reason": {"type": "previous_message_not_found"}}


def diagnosis(second, now=0):
    api = Api()
    first = api.answer(naming(None, FIRST)).message
    assert first["diagnostics"] is None
    return api.answer(naming(first["id"], second), now).message["diagnostics"]


@pytest.mark.parametrize(
    ("change", "reason", "still_read"),
    [
        ({"model": "claude-sonnet-5-6", "tools": [EXTRA]}, "model_changed", 0),
        ({"tools": [READ, EXTRA], "system": "Be thorough."}, "tools_changed", 0),
        ({"system": "Be thorough.", "messages": [user(text("Other."))]}, "system_changed", 0),
        ({"messages": [user(text("Other."), text("And."), text("More.") | mark("5m"))]}, "messages_changed", size(0)),
        ({"messages": request(2, {2: "5m"})["messages"]}, "messages_changed", size(0)),
    ],
)
def test_a_diagnosis_names_the_first_level_that_changed(change, reason, still_read):
    missed = size(3) - still_read
    assert diagnosis(FIRST | change) == {"cache_miss_reason": {"type": reason, "cache_missed_input_tokens": missed}}


def test_a_changed_setting_has_no_diagnosis():
    assert diagnosis(FIRST | {"thinking": {"type": "adaptive"}}) == {"cache_miss_reason": {"type": "unavailable"}}


@pytest.mark.parametrize(
    ("second", "now"),
    [
        (request(4, {4: "5m"}), 0),
        (FIRST | {"tools": [READ, DEFERRED]}, 0),
        (request(4, {4: "1h"}), 0),
        (request(40, {40: "5m"}), 0),
        (FIRST, 301),
    ],
    ids=["appended", "a deferred tool", "another lifetime", "out of reach", "expired"],
)
def test_a_prompt_that_only_grew_has_no_reason_whether_it_hits_or_not(second, now):
    assert diagnosis(second, now) is None


def test_a_message_is_not_found_if_it_is_old_or_did_not_ask():
    assert diagnosis(FIRST, 3601) == NOT_FOUND
    api = Api()
    silent = api.answer(FIRST).message
    assert "diagnostics" not in silent
    assert api.answer(naming(silent["id"], FIRST)).message["diagnostics"] == NOT_FOUND


def test_ids_are_unique_and_only_the_latest_are_remembered(monkeypatch):
    monkeypatch.setattr(diagnostics, "MAX_REQUESTS", 2)
    api = Api()
    ids = [api.answer(naming(None, FIRST)).message["id"] for _ in range(3)]
    assert len(set(ids)) == 3
    assert api.answer(naming(ids[2], FIRST)).message["diagnostics"] is None
    assert api.answer(naming(ids[1], FIRST)).message["diagnostics"] == NOT_FOUND
