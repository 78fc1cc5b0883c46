import pickle
from types import SimpleNamespace

import pytest

from pager.core.errors import PolicyError
from pager.engine.pages.handles import handle_of
from pager.engine.planning.options import Options
from pager.home.config import Config
from policies import Decision
from replay.simulation.bounds import bounds
from replay.simulation.compactions import spared
from replay.simulation.play import Play
from replay.simulation.runs import Fault
from tests.support.recordings import PROSE, FoldAll, Recording, played, script_of
from traces.generate import generate

LINE = "return total * discount"
SOURCE = f"{PROSE}    41\t    {LINE}\n    42\t    till.apply_voucher()\n{PROSE}"


def after_reading():
    """The reading is folded before the next call, which is number 3."""
    return Recording().use("Read", SOURCE, file_path="a.py").use("Bash", command="ls").answer()


def test_a_reply_that_needs_a_folded_page_recalls_it_and_pays():
    _, free = played(after_reading().use("Bash", command="grep something").trace)
    _, run = played(after_reading().use("Bash", command="grep apply_voucher").trace)
    assert (free.faults, free.recalls, free.evictions) == ([], 0, 1)
    tokens, page = pytest.approx(len(SOURCE) / 3, rel=0.02), handle_of("toolu_0")
    assert run.faults == [Fault(3, "Read", age=3, tokens=tokens, needed=("apply_voucher",), page=page, target="a.py")]
    page, round_trip = run.faults[0].tokens * 8 / 1e6, run.contexts[-1] * 0.2 / 1e6
    assert run.recalls == pytest.approx(page + round_trip, rel=0.1)
    assert run.bill.total - free.bill.total == pytest.approx(run.recalls, rel=0.01)


def test_a_recalled_page_stays_for_the_next_call():
    _, run = played(after_reading().use("Bash", command="grep apply_voucher").use("Edit", old_string=LINE).trace)
    assert [fault.call for fault in run.faults] == [3]


def test_of_pages_recalled_together_the_last_is_credited_with_a_name_that_all_have():
    """Were it any of them, two runs of one replay would give different bills."""
    names, recording, moments = [f"apply_voucher_{number:02}" for number in range(20)], Recording(), []
    for name in names:
        recording.use("Read", f"{PROSE}def {name}(): shared_total\n", file_path=f"{name[-2:]}.py")
    recording.use("Bash", command="ls").answer().use("Bash", command=" ".join(names))
    recording.use("Bash", command="grep shared_total").answer().answer()

    def decide(moment):
        moments.append(moment)
        return Decision(moment.pages if moment.call == 23 else ())

    Play(script_of(recording.trace), SimpleNamespace(decide=decide), Options()).run()
    assert [page.uses for page in moments[-1].pages if page.action == "recall"] == [1] * 19 + [2]


def test_what_is_still_in_the_view_elsewhere_is_no_fault():
    recording = Recording().prompt("Mend apply_voucher.").use("Read", SOURCE, file_path="a.py").use("Bash").answer()
    _, run = played(recording.use("Bash", command="grep apply_voucher").trace)
    assert (run.evictions, run.faults) == (1, [])


@pytest.mark.parametrize(
    ("reply", "faults"),
    [
        pytest.param(lambda r: r.use("Edit", old_string=f"  {LINE}"), [1, 1, 1], id="a line that it replaces"),
        pytest.param(lambda r: r.use("Bash", command="grep apply_voucher"), [0, 1, 1], id="a name in a call"),
        pytest.param(lambda r: r.answer("See apply_voucher."), [0, 0, 1], id="a name in what it says"),
        pytest.param(
            lambda r: r.use("Bash", command="grep discount new_name_here"), [0, 0, 0], id="a word, a new name"
        ),
    ],
)
def test_each_reading_needs_more_than_the_last(reply, faults):
    trace = reply(after_reading()).trace
    assert [played(trace, reading=each)[1].faulted_calls for each in ("lenient", "default", "strict")] == faults


def test_only_the_strict_reading_distrusts_a_ledger():
    recording = Recording().use("Read", PROSE, file_path="tax_tables.py").use("Bash").answer()
    trace = recording.use("Bash", command="wc tax_tables.py").trace
    assert [played(trace, reading=each)[1].faulted_calls for each in ("default", "strict")] == [0, 1]


def test_reading_a_folded_file_again_is_counted_apart_and_needs_no_recall():
    _, run = played(after_reading().use("Read", SOURCE, file_path="a.py").answer().trace)
    assert ([fault.repeat for fault in run.faults], run.faulted_calls, run.recalls) == ([True], 0, 0)
    assert run.page_calls == 2


def test_what_a_rewind_took_back_is_no_need_and_what_a_compaction_dropped_is_lost():
    def script(change):
        recording = Recording().answer().use("Read", SOURCE, file_path="a.py").answer()
        return script_of(change(recording).use("Bash", command="grep apply_voucher").trace)

    kept, rewound, compacted = script(lambda r: r), script(lambda r: r.rewind(2)), script(Recording.compact)
    assert [each.scenes[-1].needs for each in (kept, rewound, compacted)] == [{"apply_voucher": "toolu_1"}, {}, {}]
    assert [each.needs_lost for each in (kept, rewound, compacted)] == [0, 0, 1]


def test_the_policy_none_costs_exactly_what_no_paging_does():
    script, config = script_of(generate(60, compact_every=25)), Config().choosing("none")
    unpaged, _ = bounds(script)
    run = Play(script, config.make_policy(), config.options()).run(unpaged)
    assert (run.bill, run.contexts, run.faults, run.compactions_spared) == (unpaged.bill, unpaged.contexts, [], 0)
    assert unpaged.compactions


def test_runs_that_share_a_script_do_not_affect_each_other():
    script = script_of(generate(150), reading="strict")
    first = Play(script, FoldAll(), Options(fold="all")).run()
    assert first.faults
    assert Play(script, FoldAll(), Options(fold="all")).run() == first


@pytest.mark.parametrize(
    ("decide", "error"), [(lambda moment: {}["page"], "KeyError"), (lambda moment: None, "AttributeError")]
)
def test_a_policy_that_raises_or_gives_no_decision_ends_the_play(decide, error):
    with pytest.raises(PolicyError, match=f"raised {error} at call 3") as raised:
        played(after_reading().answer().trace, SimpleNamespace(decide=decide))
    assert pickle.loads(pickle.dumps(raised.value)).traceback.startswith("Traceback")


@pytest.mark.parametrize(
    ("paged", "count"),
    [
        pytest.param([40, 60, 30, 40, 30, 40], 2, id="room for both"),
        pytest.param([40, 60, 30, 65, 30, 40], 1, id="what the first would have dropped leaves no room for the second"),
        pytest.param([40, 60, 30, 75, 30, 70], 0, id="both only put off"),
    ],
)
def test_a_compaction_is_spared_if_the_view_never_gets_as_large(paged, count):
    trace = Recording().answer().answer().compact().answer().answer().compact().answer().answer().trace
    assert spared(script_of(trace).scenes, [50, 100, 30, 100, 30, 80], paged) == count
