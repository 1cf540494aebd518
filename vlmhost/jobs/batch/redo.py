"""`--redo`: asks again what has an answer, perhaps with other settings.

The new record is added after the old one, which is removed only later, so an interruption loses
neither. It has `redo`, the round that made it, and `settings`, those that are not the batch's own.
"""

import dataclasses
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from vlmhost.base import cache
from vlmhost.base.errors import InputError
from vlmhost.base.progress import Reporter
from vlmhost.jobs.batch import doubts, lists
from vlmhost.jobs.batch.changes import Changes, Settings
from vlmhost.jobs.batch.jobs import Job, is_list
from vlmhost.jobs.batch.pages import file_and_page
from vlmhost.jobs.batch.records import Record
from vlmhost.jobs.batch.results import Question, Results, question_of
from vlmhost.jobs.batch.sources import identity, locate

_DOUBTFUL, _ALL = "doubtful", "all"


@dataclass(frozen=True)
class Redo:
    images: Collection[str]  # by their identity
    doubtful: bool

    def wants(self, record: Record) -> bool:
        is_named = identity(record["image"]) in self.images
        return is_named or (self.doubtful and doubts.is_doubtful(record))


def parse(targets: Sequence[str], jobs: Sequence[Job], reporter: Reporter) -> Redo:
    images = [identity(job.image) for job in jobs]
    named: set[str] = set()
    for target in targets:
        if target == _ALL:
            named.update(images)
        elif is_list(target):
            rows = lists.read(Path(target), reporter)
            for name in (locate(row.image, Path(target).parent) for row in rows):
                named.update(_named_by(name, images))
        elif target != _DOUBTFUL:
            named.update(_named_by(target, images))
    return Redo(named, _DOUBTFUL in targets)


def _named_by(name: str, images: Sequence[str]) -> list[str]:
    """A picture, a page, a document's pages, a folder's pictures, or the one file of that name."""
    whole = identity(name)
    inside = (f"{whole}#page=", f"{whole}/", whole + os.sep)
    if found := [each for each in images if each == whole or each.startswith(inside)]:
        return found
    found = [each for each in images if Path(file_and_page(each)[0]).name == name]
    if len({file_and_page(each)[0] for each in found}) != 1:
        raise InputError(
            f"--redo {name} is not one of this batch's files. Give its path as the results have "
            f"it, or {_DOUBTFUL} or {_ALL}."
        )
    return found


def other_settings(results: Results, settings: Settings, *, is_redo: bool) -> Settings:
    """Those that this run's answers have in place of the batch's own, which then stay as they are.

    A run without --redo may have those of an earlier one with it.
    """
    if (stored := results.stored()) is None:
        return {}
    changes = Changes(stored.settings, settings)
    if is_redo and changes.is_another_question:
        raise InputError(
            f"--redo asks the questions of {results.path} again. Give the same prompts, and the "
            "same fields, schema or choices."
        )
    if is_redo or not changes.values:
        return changes.values
    is_known = any(each.get("settings") == changes.values for each in results.records())
    return changes.values if is_known else {}


@contextmanager
def next_round(
    redo: Redo, other: Settings, results: Results
) -> Iterator[tuple[int, set[Question]]]:
    """Its number, and the answered questions to ask. The same redo goes on where it was stopped."""
    file, key = results.settings_file, cache.fingerprint(sorted(redo.images), redo.doubtful, other)
    stored = file.read()
    number = stored.redos + (stored.unfinished_redo != key)
    stored = dataclasses.replace(stored, redos=number, unfinished_redo=key)
    file.write(stored)
    wanted = (each for each in results.records() if redo.wants(each))
    yield number, {question_of(each) for each in wanted if each.get("redo") != number}
    results.drop_superseded()
    file.write(dataclasses.replace(stored, unfinished_redo=None))


def with_again(jobs: Sequence[Job], left: Sequence[Job], again: set[Question]) -> list[Job]:
    """What is `left` and what is to be asked `again`, in the order of the jobs."""
    wanted = again | {(identity(job.image), prompt) for job in left for prompt in job.prompts}
    merged = []
    for job in jobs:
        image = identity(job.image)
        if prompts := {each: rows for each, rows in job.prompts.items() if (image, each) in wanted}:
            merged.append(dataclasses.replace(job, prompts=prompts))
    return merged
