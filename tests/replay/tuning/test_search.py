import pytest

from pager.home.config import Config
from replay.tuning.scores import Score, Subject
from replay.tuning.search import Goal, Space, search
from replay.tuning.split import split


def subject(key, project="", session="", calls=100):
    return Subject(key, key, project, session or key, calls, calls, True, 1.0, Score(1.0, 0))


def test_it_starts_from_the_present_and_the_default_and_climbs_to_the_limit():
    def play(settings, subjects):
        """The bill falls as `horizon` rises, and faults rise with it."""
        return [{"t": Score(1 - each["horizon"] / 1000, each["horizon"] // 10)} for each in settings]

    goal = Goal([subject("t")], 0.15)
    *_, trials = search(Space(Config().setting("horizon", 50)), goal, play, 50, blind=10)
    assert [trial.parameters["horizon"] for trial in trials[:2]] == [50, Config().make_policy().horizon]
    assert 130 <= goal.best(trials).parameters["horizon"] < 160


def test_searches_with_opposite_scores_share_their_blind_trials_and_no_others():
    def tried(sign):
        def play(settings, subjects):
            return [{"t": Score(1 + sign * each["horizon"] / 1000, 0)} for each in settings]

        *_, trials = search(Space(Config()), Goal([subject("t")]), play, 20, blind=10)
        return [trial.parameters for trial in trials]

    same = [one == other for one, other in zip(tried(1), tried(-1), strict=True)]
    assert all(same[:10]) and sum(same[10:]) <= 1  # two steered trials can meet by chance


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
