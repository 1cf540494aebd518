"""From the command line's paths to what is to be asked about each picture."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from vlmhost.base import defaults
from vlmhost.base.errors import InputError
from vlmhost.base.progress import Reporter
from vlmhost.inputs import text
from vlmhost.jobs.batch import lists
from vlmhost.jobs.batch.lists import Columns
from vlmhost.jobs.batch.pages import file_and_page
from vlmhost.jobs.batch.sources import Sources, identity, is_on_device, locate

_LIKE_PROMPT = re.compile("prompt|question", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Job:
    image: str
    # With each prompt, the other columns of each row that asks it.
    prompts: dict[str, list[Columns]]


def is_list(argument: str) -> bool:
    return argument.lower().endswith(lists.SUFFIXES) and not is_on_device(argument)


def is_among(argument: str, paths: Sequence[Path]) -> bool:
    return identity(argument) in (identity(str(path)) for path in paths)


def count_questions(jobs: Sequence[Job]) -> int:
    return sum(len(job.prompts) for job in jobs)


def files_of(jobs: Sequence[Job]) -> list[str]:
    return list(dict.fromkeys(file_and_page(job.image)[0] for job in jobs))


def gather(
    arguments: Sequence[str],
    prompts: Sequence[str],
    outputs: Sequence[Path],
    sources: Sources,
    reporter: Reporter,
) -> list[Job]:
    """One job a picture, or a page, in the order of first mention. Nothing is asked twice."""
    jobs: dict[str, Job] = {}
    for argument in dict.fromkeys(each for given in arguments for each in _expanded(given)):
        if is_among(argument, outputs):  # `*` matches these on a second run
            continue
        if is_list(argument):
            questions = _listed(Path(argument), bool(prompts), reporter)
        else:
            questions = ((image, "", {}) for image in sources.find(argument))
        pages = (
            (page, prompt, columns)
            for image, prompt, columns in questions
            for page in sources.pages_of(image)
        )
        for image, prompt, columns in pages:
            job = jobs.setdefault(identity(image), Job(image, {}))
            for each in [prompt] if prompt else prompts or [defaults.PROMPT]:
                rows = job.prompts.setdefault(each, [])
                if columns:
                    rows.append(columns)
    if not jobs:
        raise InputError("There is nothing to ask about. Name pictures, folders or a list.")
    return list(jobs.values())


def _expanded(argument: str) -> list[str]:
    """A pattern of lists, such as `*.csv`, which Windows' shells pass on as it is."""
    if is_list(argument) and not os.path.lexists(argument):
        return sorted(glob.glob(argument, recursive=True)) or [argument]  # noqa: PTH207
    return [argument]


def _listed(path: Path, has_prompt: bool, reporter: Reporter) -> Iterator[tuple[str, str, Columns]]:
    """Each row's picture, its own prompt, which may be empty, and its other columns."""
    warned = False
    for row in lists.read(path, reporter):
        if row.unread and not has_prompt:
            raise InputError(
                f"Cannot use {path}: line {row.line} has {', '.join(row.unread[:10])} but no "
                "prompt. Give --prompt or --fields, or name the column with the questions prompt."
            )
        if not warned and (name := next(filter(_LIKE_PROMPT.search, row.unread), None)):
            reporter.warn(f"The column {name} of {path} is not asked. To ask it, name it prompt.")
            warned = True
        prompt = text.checked(row.prompt, f"The prompt on line {row.line} of {path}")
        yield locate(row.image, path.parent), prompt, row.columns
