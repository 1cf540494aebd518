"""The questions of an evaluation, each with its right answer."""

import dataclasses
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vlmhost.base.errors import InputError
from vlmhost.base.formatting import plural
from vlmhost.base.progress import Reporter
from vlmhost.constraints.choices import Choices
from vlmhost.constraints.parse import Constraint, parse_constraint
from vlmhost.constraints.schema import Schema
from vlmhost.jobs.batch.jobs import Job, files_of, gather, is_list
from vlmhost.jobs.batch.lists import Columns, find_column
from vlmhost.jobs.batch.sources import Sources, identity
from vlmhost.jobs.batch.spec import BatchSpec
from vlmhost.jobs.eval.compare import cell_value, normalised
from vlmhost.jobs.eval.sheet_labels import SheetLabels, is_row_of_sums

_EXPECTED = ("expected", "expectedanswer", "groundtruth", "label", "answer")
_FOLDER_PROMPT = "What is this?"


@dataclass(frozen=True)
class Case:
    image: str
    prompt: str
    expected: Any  # a choice or a text, or with a schema a JSON value


@dataclass(frozen=True)
class Dataset:
    cases: list[Case]
    jobs: list[Job]
    spec: BatchSpec  # with the prompt and the choices that folders imply


def load(paths: Sequence[str], spec: BatchSpec, sources: Sources, reporter: Reporter) -> Dataset:
    from_lists = any(map(is_list, paths))
    if from_lists and not all(map(is_list, paths)):
        raise InputError("Give either lists or folders named after their labels, not both.")
    if spec.fields and not from_lists:
        raise InputError(
            "--fields needs a sheet of the right values. Make one with `vlmhost batch --fields ... "
            "--export NAME.csv`, and correct it."
        )
    if not (from_lists or spec.prompts):
        spec = dataclasses.replace(spec, prompts=[_FOLDER_PROMPT])
    jobs = gather(paths, spec.prompts, [], sources, reporter)
    if spec.fields:
        jobs = [job for job in jobs if not is_row_of_sums(job.image)]
    if not from_lists:
        jobs = [_labelled_by_folder(job) for job in _only_labelled(jobs, paths, spec, reporter)]
        if spec.constraint is None:
            choices = parse_constraint(_labels(jobs), None, spec.generation.stop)
            spec = dataclasses.replace(spec, constraint=choices)

    all_rows = [row for job in jobs for rows in job.prompts.values() for row in rows]
    sheet = SheetLabels(spec.fields, all_rows, spec.generation.date_order, reporter)
    reader = _ExpectedReader(spec.constraint, sheet)
    cases, asked, unlabelled = [], [], 0
    for job in jobs:
        prompts = {}
        for prompt, rows in job.prompts.items():
            if (expected := reader.read(job.image, rows)) is None:
                unlabelled += 1
            else:
                cases.append(Case(job.image, prompt, expected))
                prompts[prompt] = rows
        if prompts:
            asked.append(dataclasses.replace(job, prompts=prompts))
    if not cases:
        columns = "a column for each field" if spec.fields else "a column named expected"
        raise InputError(f"No row has a right answer. Put them in {columns}.")
    if unlabelled:
        reporter.warn(f"Leaving out {plural(unlabelled, 'question')} with no expected answer.")
    return Dataset(cases, asked, spec)


def _only_labelled(
    jobs: Sequence[Job], paths: Sequence[str], spec: BatchSpec, reporter: Reporter
) -> list[Job]:
    """Without the pictures that lie beside the labels' folders, and so have no label."""
    folders = set(map(_folder, jobs))
    named = {Path(identity(path)) for path in paths}
    choices = spec.constraint.names if isinstance(spec.constraint, Choices) else ()
    above = Counter(parent for folder in folders for parent in folder.parents)
    tops = {
        folder
        for folder in folders
        if above[folder] and normalised(folder.name) not in map(normalised, choices)
        if above[folder] == len(folders) - 1 or (above[folder] > 1 and folder in named)
    }
    if strays := files_of([job for job in jobs if _folder(job) in tops]):
        shown = ", ".join(strays[:3]) + (", ..." if strays[3:] else "")
        reporter.warn(f"Leaving out {plural(len(strays), 'file')} in no label's folder: {shown}.")
    return [job for job in jobs if _folder(job) not in tops]


def _folder(job: Job) -> Path:
    return Path(identity(job.image)).parent


def _folder_name(job: Job) -> str:
    return _folder(job).name


def _labelled_by_folder(job: Job) -> Job:
    rows = [{"expected": _folder_name(job)}]
    return dataclasses.replace(job, prompts=dict.fromkeys(job.prompts, rows))


def _labels(jobs: Sequence[Job]) -> list[str]:
    labels = sorted(set(map(_folder_name, jobs)))
    if len(labels) < 2:
        raise InputError(
            f"All the pictures are in a folder named {labels[0]}, so there is only one label. Sort "
            "them into a folder for each, give --choices, or give a list with an expected column."
        )
    return labels


class _ExpectedReader:
    def __init__(self, constraint: Constraint, sheet: SheetLabels) -> None:
        self._constraint = constraint
        self._sheet = sheet
        names = constraint.names if isinstance(constraint, Choices) else ()
        self._choices = {normalised(name): name for name in names} | {name: name for name in names}

    def read(self, image: str, rows: Sequence[Columns]) -> Any:
        """The right answer to one question, by all the rows that ask it. None if none gives it."""
        values = [value for row in rows if (value := self._of_row(image, row)) is not None]
        if any(value != values[0] for value in values):
            raise InputError(f"The same question about {image} has two expected answers. Keep one.")
        return values[0] if values else None

    def _of_row(self, image: str, row: Columns) -> Any:
        if isinstance(self._constraint, Schema):
            return self._sheet.read(image, row) or self._json(image, row, self._constraint)
        column = find_column(row, _EXPECTED)
        if column is None or (value := row[column]) in (None, ""):
            return None
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        if not self._choices:
            return text
        if choice := self._choices.get(text) or self._choices.get(normalised(text)):
            return choice
        raise InputError(
            f"The expected answer for {image} is {text[:100]}, which is not among the choices. "
            "Correct it, or add it to --choices."
        )

    @staticmethod
    def _json(image: str, row: Columns, schema: Schema) -> Any:
        """From the expected column, or else from columns named after the schema's fields."""
        fields = schema.document.get("properties", {})
        column = find_column((name for name in row if name not in fields), _EXPECTED)
        if column is None:
            named = {name: name if name in row else find_column(row, [name]) for name in fields}
            given = {name: row[key] for name, key in named.items() if key and row[key] != ""}
            for name, cell in given.items():
                _check_cell(image, name, cell, fields[name])
            return given or None
        value = row[column]
        if isinstance(value, str):
            try:
                value = json.loads(value)
            except (ValueError, RecursionError):
                value = value or None  # a string without its quotes
        if value in (None, {}):
            return None
        if fields and not isinstance(value, dict):
            raise InputError(
                f"The expected answer for {image} is not a JSON object. Write it as one, or give "
                "each of the schema's fields a column of its name."
            )
        return value


def _check_cell(image: str, name: str, cell: object, field: object) -> None:
    """A number written as 12,50 or $12 would never match, and would count against the model."""
    kind = field.get("type") if isinstance(field, dict) else None
    if not isinstance(cell, str) or kind not in ("number", "integer", "boolean"):
        return
    kinds, example = ((bool,), "true or false") if kind == "boolean" else ((int, float), "1234.5")
    if type(cell_value(cell)) not in kinds:
        raise InputError(
            f"The expected {name} for {image} is {cell[:100]}, which is no {kind}. "
            f"Write it like {example}."
        )
