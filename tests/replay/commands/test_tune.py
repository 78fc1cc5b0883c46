import signal
import stat
import subprocess
import sys
from dataclasses import replace

import pytest

from pager.home.config import read_config
from replay.tuning import scores
from tests.support.programs import CTXPAGER, PATIENCE, environment
from tests.support.recordings import PROSE, Recording, ctxpager, figures, save, sharing
from traces.generate import generate

# So high that nothing is ever collected. Any sound setting beats it.
TIMID = "# Mine.\nmax_context = 900_000  # why not\n\n[parameters]\n# Never.\nleast_gain = 500_000 # huge\n"


def corpus(folder, projects="aabb", calls=40):
    for seed, project in enumerate(projects):
        save(replace(generate(calls, seed, model="claude-opus-4-6"), project=project), folder / f"{seed}.jsonl")
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return corpus(tmp_path_factory.mktemp("traces"))


@pytest.fixture
def config(tmp_path):
    (tmp_path / "config.toml").write_text(TIMID)
    return tmp_path / "config.toml"


def tune(folder, home, *options, trials=3):
    return figures("tune", folder, "--home", home, "--trials", trials, *options)


def test_a_better_setting_is_written_and_replay_confirms_its_figures(folder, config):
    config.chmod(0o640)
    made = tune(folder, config.parent, "--max-fault-rate", 0.5)
    held = made["validation"]
    assert made["written"] == str(config) and made["by_project"]
    assert sorted(made["tuning"]["projects"] + held["projects"]) == ["a", "b"]
    again = figures("replay", folder, "--config", config, "--project", f"/{held['projects'][0]}")
    assert (again["bill"], again["fault_rate"]) == pytest.approx((held["best"]["bill"], held["best"]["fault_rate"]))
    assert again["bill"] < held["present"]["bill"] - 0.01
    assert config.read_text().startswith(TIMID.partition("500_000")[0]) and " # huge\n" in config.read_text()
    assert stat.S_IMODE(config.stat().st_mode) == 0o640


def test_a_setting_that_wins_only_where_it_was_tuned_is_not_written(tmp_path, config):
    corpus(tmp_path / "traces")
    for seed in (2, 3):  # too short for any setting to matter
        save(replace(generate(3, seed), project="b"), tmp_path / "traces" / f"{seed}.jsonl")
    made = tune(tmp_path / "traces", tmp_path, "--max-fault-rate", 0.5)
    assert made["tuning"]["best"]["bill"] < made["tuning"]["present"]["bill"]
    assert (made["better"], made["written"], config.read_text()) == (False, None, TIMID)


def test_by_default_it_accepts_no_more_faults_than_there_are_now(tmp_path):
    line = "a line in the middle of the file"
    for name in "abcd":
        recording = Recording().use("Read", f"{PROSE}{line}\n{PROSE}", file_path=f"/{name}.py")
        for number in range(15):
            recording.use("Bash", command=f"true {name}{number}")
        trace = recording.use("Edit", file_path=f"/{name}.py", old_string=line).answer().trace
        trace.session, trace.calls = name, [replace(call, id="") for call in trace.calls]
        save(trace, tmp_path / "traces" / f"{name}.jsonl")
    made = tune(tmp_path / "traces", tmp_path, "--policy", "mask", "--set", "keep=100")
    assert max(trial["fault_rate"] for trial in made["trials"]) > 0
    assert made["tuning"]["max_fault_rate"] == made["tuning"]["best"]["fault_rate"] == 0


def test_the_held_out_project_has_no_effect_on_what_is_tried_or_chosen(tmp_path):
    traces = corpus(tmp_path / "traces", calls=20)
    first = tune(traces, tmp_path / "one", trials=22)
    for seed in (2, 3):
        save(replace(generate(12, seed + 10), project="b"), traces / f"{seed}.jsonl")
    second = tune(traces, tmp_path / "two", trials=22)
    assert first["validation"]["projects"] == ["b"] and first["validation"] != second["validation"]
    assert (first["trials"], first["parameters"]) == (second["trials"], second["parameters"])


def test_what_flags_changed_goes_into_a_copy_and_not_into_the_config(folder, config):
    made = tune(folder, config.parent, "--max-fault-rate", 0.5, "--pin-tool", "Nothing")
    copy = read_config(config.with_name("tuned.toml"))
    assert (made["written"], config.read_text()) == (str(config.with_name("tuned.toml")), TIMID)
    assert (copy.pins.tools, copy.max_context) == (("Nothing",), 900_000)
    assert copy.make_policy().least_gain == made["parameters"]["least_gain"]


def test_the_screen_and_the_page_show_the_plot(folder, tmp_path):
    result = ctxpager("tune", folder, "--home", tmp_path, "--trials", 3, "--html", tmp_path / "page.html")
    assert "3 of 3 trials" in result.stderr
    assert any("|" in line and "P" in line for line in result.stdout.splitlines())
    assert "Bill against faults" in (tmp_path / "page.html").read_text()


def test_after_ctrl_c_it_resumes_to_the_same_result_though_a_transcript_has_grown(tmp_path, monkeypatch):
    traces = corpus(tmp_path / "traces", calls=20)
    whole = tune(traces, tmp_path / "whole", trials=23)
    played, run = [], scores.Play.run

    def counted(play, *unpaged):
        played.extend([play] * (not unpaged))  # not those of the survey
        if len(played) == 2 * 15 + 1 and not (traces / "4.jsonl").exists():
            raise KeyboardInterrupt
        return run(play, *unpaged)

    monkeypatch.setattr(scores.Play, "run", counted)
    stopped = ctxpager("tune", traces, "--home", tmp_path / "home", "--trials", 23)
    assert stopped.exit_code == 130 and "resumes" in stopped.stderr
    corpus(traces, "aabbc", calls=25)
    played.clear()
    assert tune(traces, tmp_path / "home", trials=23)["trials"] == whole["trials"]
    assert len(played) <= 2 * 13 + 2
    assert tune(traces, tmp_path / "home", trials=1)["trials"] != whole["trials"][:1]  # a finished one takes in the new


def test_a_real_ctrl_c_leaves_no_traceback(folder, tmp_path):
    command = [*CTXPAGER, "tune", folder, "--home", tmp_path, "--trials", "100000"]
    with subprocess.Popen(
        command,
        env=environment(tmp_path),
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        first = next(line for line in process.stderr if "trials" in line)
        process.send_signal(signal.SIGINT)
        rest = process.communicate(timeout=PATIENCE)[1]
    assert "10 of 100000 trials" in first and process.returncode == 130 and "Traceback" not in rest
    assert "Resuming" in ctxpager("tune", folder, "--home", tmp_path, "--trials", 2).stderr


def test_a_damaged_journal_costs_only_time(folder, tmp_path):
    (tmp_path / "tuning.json").write_text('{"format": 1, "purp')
    assert len(tune(folder, tmp_path, trials=1)["trials"]) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--project", "/a"], "Too few traces to validate on: 2 sessions"),
        (["--policy", "none"], "no parameters to tune"),
        (["--policy", "lru", "--policy", "mask"], "Give --policy once"),
        (["--policy", "lur"], "Did you mean 'lru'"),
        (["--max-fault-rate", "5"], "--max-fault-rate"),
        (["--max-fault-rate", "nan"], "--max-fault-rate"),
        (["--trials", "0"], "--trials"),
    ],
)
def test_bad_input_gets_one_line(folder, tmp_path, options, cause):
    result = ctxpager("tune", folder, "--home", tmp_path, *options)
    assert result.exit_code and cause in result.stderr and result.stderr.count("\n") == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("module", "extra"), [("optuna", "tune"), ("distributed", "cluster")])
def test_a_missing_extra_is_named(folder, monkeypatch, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    assert f"ctxpager[{extra}]" in ctxpager("tune", folder, "--scheduler", "tcp://127.0.0.1:1").stderr


def test_it_tunes_for_a_supposed_lifetime(folder, tmp_path):
    tuning = tune(folder, tmp_path / "home", "--lifetime", "5m", trials=1)["tuning"]
    supposed = figures("replay", folder, "--lifetime", "5m", "--project", f"/{tuning['projects'][0]}")
    assert tuning["present"]["bill"] == pytest.approx(supposed["bill"])


def test_trials_have_the_same_assumed_tools_as_replay_and_the_report_says_so(tmp_path):
    for number, project in enumerate("aabb"):
        recording = sharing(35_000)
        for _ in range(30):
            recording.answer()
        calls = [replace(call, id=f"{call.id}_{number}") for call in recording.trace.calls]
        trace = replace(recording.trace, project=project, session=str(number), calls=calls)
        save(trace, tmp_path / "traces" / f"{number}.jsonl")
    flags = "--set", "defer=all", "--lifetime", "1h"
    made, replayed = tune(tmp_path / "traces", tmp_path, *flags), figures("replay", tmp_path / "traces", *flags)
    assert [trial["bill"] for trial in made["trials"]] == pytest.approx([replayed["bill"]] * 3)
    assert replayed["context"] < 0.5 and made["assumed_tools"] == replayed["assumed_tools"]
    shown = ctxpager("tune", tmp_path / "traces", "--home", tmp_path, "--trials", 3, *flags).stdout
    assert "assumed for 4 conversations" in shown
