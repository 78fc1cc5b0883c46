import pytest

from pager.config import Config
from replay.tuning.scores import Score, Subject
from replay.tuning.search import Goal, Space, search
from replay.tuning.split import split


def subject(key, project="", session="", calls=100):
    return Subject(key, key, project, session or key, calls, calls, True, 1.0, Score(1.0, 0))


def tried(held_out, limit=1.0, trials=50):
    """The bill falls as `horizon` rises, and faults rise with it."""

    def play(settings):
        return [
            {"t": Score(1 - each["horizon"] / 1000, each["horizon"] // 10), "v": held_out(each)} for each in settings
        ]

    goal = Goal([subject("t")], limit)
    *_, done = search(Space(Config().setting("horizon", 50)), goal, play, trials, blind=10)
    return [trial.parameters for trial in done], goal.best(done).parameters


def test_held_out_scores_have_no_effect_on_what_is_tried_or_chosen():
    assert tried(lambda each: Score(each["horizon"], 0), trials=30) == tried(
        lambda each: Score(-each["keep"], 99), trials=30
    )


def test_it_starts_from_the_present_and_the_default_and_climbs_to_the_limit():
    trials, best = tried(lambda _: Score(1, 0), limit=0.15)
    assert [trial["horizon"] for trial in trials[:2]] == [50, Config().make_policy().horizon]
    assert 140 <= best["horizon"] < 160


@pytest.mark.parametrize(
    ("projects", "by_project"), [("aabb", True), ("abcd", True), ("aaaaaabc", True), ("aaaa", False), ("aaab", False)]
)
def test_a_split_keeps_projects_apart_where_it_can_and_sessions_always(projects, by_project):
    mains = [subject(str(n), project, calls=10 ** (len(projects) - n)) for n, project in enumerate(projects)]
    subjects = mains + [subject(f"agent of {each.key}", "elsewhere", each.key) for each in mains]
    parts = split(subjects)
    tuning, validation = ({each.session for each in side} for side in parts[:2])
    assert parts.by_project == by_project and len(parts.tuning) + len(parts.validation) == len(subjects)
    assert not tuning & validation and min(len(tuning), len(validation)) >= 2
    assert {projects[int(key)] for key in tuning}.isdisjoint(projects[int(key)] for key in validation) == by_project
