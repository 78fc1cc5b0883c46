"""What replay says of how it played the traces, and of how far its simulation agrees with them."""

import json
from dataclasses import replace

import pytest

from pager.core.cache import Usage
from tests.support.recordings import PROSE, Recording, billed, cached, cached_briefly, ctxpager, figures, save
from traces.generate import generate


@pytest.fixture
def folder(tmp_path):
    subscriber = Recording().in_auto_mode().answer("One.", cached(12_000, 18_000)).wait(600)
    save(subscriber.answer("Two.", cached(30_000, 10)).trace, tmp_path / "subscriber.jsonl")
    save(Recording().answer("Three.", cached_briefly(0, 30_000)).trace, tmp_path / "key.jsonl")
    return tmp_path


def save_one_that_is_far_off(folder):
    """Its second call read most of what the first had cached, which the fit takes for a whole hit."""
    recording = Recording().answer("Four.", cached(50_000, 50_000)).answer("Five.", cached(85_000, 15_010))
    return save(recording.trace, folder / "odd.jsonl")


def test_the_report_counts_the_calls_of_each_mode_and_lifetime(folder):
    made = figures("replay", folder)
    assert (made["lifetime"], made["auto_mode"]) == (None, {"conversations": 1, "calls": 2})
    assert [(each["lifetime"], each["calls"]) for each in made["lifetimes"]] == [("1h", 2), ("5m", 1)]
    assert [(row["auto_mode_calls"], row["lifetime"]) for row in made["conversations"]] == [(0, "5m"), (2, "1h")]
    assert "2 of 3 calls in auto mode; lifetime 1h 67%, 5m 33%" in ctxpager("replay", folder).stdout


def test_a_supposed_mode_and_lifetime_change_the_bill_and_not_the_cache_check(folder):
    recorded, supposed = figures("replay", folder), figures("replay", folder, "--auto-mode", "--lifetime", "5m")
    assert supposed["auto_mode"] == {"conversations": 2, "calls": 3}
    assert supposed["lifetimes"] == [{"lifetime": "5m", "conversations": 2, "calls": 3}]
    assert supposed["bounds"]["unpaged"]["dollars"]["write_1h"] == 0
    assert (supposed["lifetime"], supposed["calibration"]) == ("5m", None)
    pair = {"pairs": 1, "predicted_hits": 1, "recorded_hits": 1, "agreed": 1}
    kind = {"first": "1h", "second": "1h", "apart": "under 1h"}
    assert supposed["cache_check"] == recorded["cache_check"] == [kind | pair]


def test_a_conversation_that_is_far_off_is_named_everywhere(folder):
    assert figures("replay", folder)["calibration"]["outliers"] == []
    save_one_that_is_far_off(folder)
    [outlier] = figures("replay", folder)["calibration"]["outliers"]
    assert outlier["conversation"] == "odd"
    assert outlier["error"] == pytest.approx(outlier["simulated"] / outlier["recorded"] - 1)
    result = ctxpager("replay", folder, "--html", folder / "page.html")
    page = (folder / "page.html").read_text("utf-8")
    assert "odd (-" in result.stderr and "odd (-" in page and "1 off by over 10%" in result.stdout
    assert "right on 1 of 2 pairs" in result.stdout and "hits predicted" in page


def test_the_fullest_report_fits_one_screen(tmp_path):
    save(billed(70, compact_every=25), tmp_path / "long.jsonl")
    for calls in (20, 100, 200):
        save(generate(calls, calls), tmp_path / f"{calls}.jsonl")
    save(replace(generate(4, 2), agent="a1"), tmp_path / "subagent.jsonl")
    save(Recording("acme-1").answer().trace, tmp_path / "unpriced.jsonl")
    save(Recording().answer(PROSE * 9, cached(0, 20_000, output=1)).trace, tmp_path / "uncounted.jsonl")
    save_one_that_is_far_off(tmp_path)
    lines = ctxpager("replay", tmp_path, "--policy", "pichay").stdout.splitlines()
    assert len(lines) == 24 and all(lines) and max(map(len, lines)) <= 80


def test_further_passes_are_in_every_bill_and_in_no_context(tmp_path):
    file = save(Recording().answer(usage=Usage(write_1h=10_000)).trace, tmp_path / "t.jsonl")
    prompt, answer = map(json.loads, file.read_text().splitlines())
    usage = answer["message"]["usage"]
    usage["iterations"] = [
        usage | {"type": "message"},
        {"type": "advisor_message", "model": "claude-fable-5", "input_tokens": 10_000},
        {"type": "compaction", "input_tokens": 50_000},
    ]
    file.write_text(f"{json.dumps(prompt)}\n{json.dumps(answer)}\n")
    dollars = pytest.approx(0.08 + 0.1 + 0.2)
    [row] = figures("replay", file, "--policy", "none")["conversations"]
    assert [row["dollars"], row["dollars_without"], row["dollars_recorded"]] == [dollars] * 3
    assert row["peak_tokens_without"] == 10_000
    assert figures("audit", file)["dollars"] == dollars
