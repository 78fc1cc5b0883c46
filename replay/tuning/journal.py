"""Every setting that has been played, on disk.

The search is deterministic. So to resume is to search again from the start, and find the first trials here.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from pager.core.errors import UserError
from pager.home.folder import write_private, writing_to
from replay.contenders import Contender
from replay.corpus import Corpus
from replay.measures.conversation import Job
from replay.tuning.scores import Parameters, Score, Scores, Scoring, Subject, Survey, configured

FORMAT = 1
FILE_NAME = "tuning.json"


class _File(msgspec.Struct):
    format: int
    purpose: str
    subjects: list[Subject] = []
    played: dict[str, dict[str, Score]] = {}  # by parameters, and then by the key of the subject
    finished: bool = False


class Journal:
    def __init__(self, path: Path, corpus: Corpus, job: Job, selection: object) -> None:
        """Goes on from what is at `path`, if that was of the same `selection` of files and they still score alike."""
        self._path, self._corpus, self._job = path, corpus, job
        self.on_playing: Callable[[int], None] = lambda settings: None
        [self._tuned] = job.contenders
        purpose = hashlib.sha256(ascii((selection, self._tuned.config, job.setting)).encode()).hexdigest()
        self._file = _load(path, purpose)
        # An interrupted tuning keeps to the calls that it began with. A finished one is reused only if none is new.
        unfinished = self._file.subjects and not self._file.finished
        if not unfinished or self._survey(_lengths(self.subjects)) != self.subjects:
            subjects = self._survey(None)
            if subjects != self.subjects:
                self._file = _File(FORMAT, purpose, subjects)
        self._policy = self._tuned.make_policy()
        self._present = {subject.key: subject.present for subject in self.subjects}
        self.resumed = len(self._file.played)

    @property
    def subjects(self) -> list[Subject]:
        return self._file.subjects

    def scores(self, settings: Sequence[Parameters], subjects: Sequence[Subject]) -> list[Scores]:
        """Of these subjects, and of no others. Only what is not yet known is played."""

        def unknown(setting: Parameters) -> list[Subject]:
            known = self._known(setting)
            return [subject for subject in subjects if subject.key not in known]

        while new := list({_name(each): each for each in settings if unknown(each)}.values()):
            new = new[: 2 * len(self._file.played) + 2]  # few at first, so that there is soon something to resume
            self._play(new, {subject for each in new for subject in unknown(each)})
        return [{subject.key: known[subject.key] for subject in subjects} for known in map(self._known, settings)]

    def finish(self) -> None:
        self._save(finished=True)

    def _known(self, setting: Parameters) -> Scores:
        present = all(getattr(self._policy, name) == value for name, value in setting.items())
        return self._present if present else self._file.played.get(_name(setting), {})

    def _survey(self, lengths: dict[str, int] | None) -> list[Subject]:
        found = list(filter(None, self._corpus.map(Survey(self._job, lengths))))
        self.warnings = sum([warnings for _, warnings in found], Counter[str]()) + self._corpus.warnings
        return list({subject.key: subject for subject, _ in found}.values())

    def _play(self, settings: Sequence[Parameters], subjects: Collection[Subject]) -> None:
        self.on_playing(len(settings))
        job = replace(self._job, contenders=[Contender.of(configured(self._tuned.config, each)) for each in settings])
        found = dict(filter(None, self._corpus.map(Scoring(job, _lengths(subjects)))))
        if gone := next((subject for subject in subjects if subject.key not in found), None):
            raise UserError(f"The trace {gone.name} was removed or rewritten meanwhile. Run this again to start anew.")
        for index, each in enumerate(settings):
            self._file.played.setdefault(_name(each), {}).update({key: found[key][index] for key in found})
        self._save(finished=False)

    def _save(self, *, finished: bool) -> None:
        self._file.finished = finished
        with writing_to(self._path.parent):
            write_private(self._path, msgspec.json.encode(self._file))


def _load(path: Path, purpose: str) -> _File:
    """Whatever is wrong with it, nothing is lost but time."""
    try:
        file = msgspec.json.decode(path.read_bytes(), type=_File)
    except (OSError, ValueError):
        return _File(FORMAT, purpose)
    return file if (file.format, file.purpose) == (FORMAT, purpose) else _File(FORMAT, purpose)


def _lengths(subjects: Collection[Subject]) -> dict[str, int]:
    return {subject.key: subject.length for subject in subjects}


def _name(parameters: Parameters) -> str:
    return msgspec.json.encode(parameters, order="sorted").decode()
