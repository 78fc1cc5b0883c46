from dataclasses import replace

from pager.core.models import bundled_models
from pager.home.config import Config
from replay.contenders import Contender
from replay.measures import conversation
from replay.simulation.counting import Counting
from replay.simulation.script import Setting
from replay.tuning.scores import Scoring, Survey
from traces.generate import generate


def test_a_trial_is_sized_by_the_same_tokenizer_as_the_present_settings(monkeypatch):
    monkeypatch.setattr(conversation, "vocabulary_at_hand", lambda: "words")
    monkeypatch.setattr(Counting, "count", lambda _, text: len(text.split()))
    trace = replace(generate(20), provider="openai")
    job = conversation.Job([Contender.of(Config())], bundled_models(), Setting())
    subject, _ = Survey(job)(trace, ())
    assert Scoring(job, {subject.key: subject.length})(trace, ()) == (subject.key, [subject.present])
