"""Every setting that has been played, on disk.

The search is deterministic. So to resume is to search again from the start, and find the first trials here.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from pager.errors import UserError
from pager.home import write_private, writing_to
from replay.corpus import Corpus
from replay.measures.conversation import Job
from replay.tuning.scores import Parameters, Score, Scores, Scoring, Subject, Survey, configured

FORMAT = 1
FILE_NAME = "tuning.json"


class _File(msgspec.Struct):
    format: int
    purpose: str
    subjects: list[Subject] = []
    played: dict[str, list[Score]] = {}  # by parameters, in the order of the subjects
    finished: bool = False


class Journal:
    def __init__(self, path: Path, corpus: Corpus, job: Job, selection: object) -> None:
        """Goes on from what is at `path`, if that was of the same `selection` of files and they still score alike."""
        self._path, self._corpus, self._job = path, corpus, job
        self.on_playing: Callable[[int], None] = lambda settings: None
        purpose = hashlib.sha256(ascii((selection, job.configs, job.setting)).encode()).hexdigest()
        self._file = _load(path, purpose)
        # An interrupted tuning keeps to the calls that it began with. A finished one is reused only if none is new.
        unfinished = self._file.subjects and not self._file.finished
        if not unfinished or self._survey(self._lengths) != self.subjects:
            subjects = self._survey(None)
            if subjects != self.subjects:
                self._file = _File(FORMAT, purpose, subjects)
        self.resumed = len(self._file.played)

    @property
    def subjects(self) -> list[Subject]:
        return self._file.subjects

    def scores(self, settings: Sequence[Parameters]) -> list[Scores]:
        played = self._file.played
        while new := list({_name(each): each for each in settings if _name(each) not in played}.values()):
            self._play(new[: len(played) + 1])  # few at first, so that there is soon something to show and to resume
        keys = [subject.key for subject in self.subjects]
        return [dict(zip(keys, played[_name(each)], strict=True)) for each in settings]

    def finish(self) -> None:
        self._save(finished=True)

    @property
    def _lengths(self) -> dict[str, int]:
        return {subject.key: subject.length for subject in self.subjects}

    def _survey(self, lengths: dict[str, int] | None) -> list[Subject]:
        found = list(filter(None, self._corpus.map(Survey(self._job, lengths))))
        self.warnings = sum([warnings for _, warnings in found], Counter[str]()) + self._corpus.warnings
        return list({subject.key: subject for subject, _ in found}.values())

    def _play(self, settings: Sequence[Parameters]) -> None:
        self.on_playing(len(settings))
        job = replace(self._job, configs=[configured(self._job.configs[0], each) for each in settings])
        found = dict(filter(None, self._corpus.map(Scoring(job, self._lengths))))
        if gone := next((subject for subject in self.subjects if subject.key not in found), None):
            raise UserError(f"The trace {gone.name} was removed or rewritten meanwhile. Run this again to start anew.")
        for index, each in enumerate(settings):
            self._file.played[_name(each)] = [found[subject.key][index] for subject in self.subjects]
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
    whole = all(len(scores) == len(file.subjects) for scores in file.played.values())
    return file if whole and (file.format, file.purpose) == (FORMAT, purpose) else _File(FORMAT, purpose)


def _name(parameters: Parameters) -> str:
    return msgspec.json.encode(parameters, order="sorted").decode()
