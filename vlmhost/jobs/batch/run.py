"""A batch from its paths to its summary."""

import dataclasses
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any, TypeVar

from vlmhost.base import defaults
from vlmhost.base.errors import InputError
from vlmhost.base.formatting import plural
from vlmhost.base.outputs import check_outputs, model_inputs
from vlmhost.base.progress import Reporter
from vlmhost.base.settings import Generation, ModelSettings
from vlmhost.constraints.schema import Schema
from vlmhost.jobs.batch import changes, doubts, exports, html_report, redo, review_page
from vlmhost.jobs.batch.answering import answer_all
from vlmhost.jobs.batch.destination import Outputs, results_for
from vlmhost.jobs.batch.jobs import Job, count_questions, files_of, gather, is_among, is_list
from vlmhost.jobs.batch.records import Record, Records
from vlmhost.jobs.batch.results import Question, Results, question_of
from vlmhost.jobs.batch.sources import Sources, identity
from vlmhost.jobs.batch.spec import BatchSpec
from vlmhost.jobs.batch.stamps import Stamps
from vlmhost.library.device_choice import Devices
from vlmhost.library.model import Model

_Settings = TypeVar("_Settings", ModelSettings, Generation)


def run_batch(
    paths: Sequence[str],
    spec: BatchSpec,
    devices: Devices,
    outputs: Outputs,
    reporter: Reporter,
    given: Collection[str] = (),
    redo_targets: Sequence[str] = (),
) -> bool:
    """Ask whatever has no answer yet, and return whether all went well.

    `given` names the options that the user set.
    """
    has_schema = isinstance(spec.constraint, Schema)
    sources = spec.sources(devices.settings.serial, reporter)
    with results_for(outputs, paths, spec, reporter) as results:
        if redo_targets and not results.stored():
            raise InputError(
                "--redo found no earlier results. Repeat the command that made them, with its "
                "paths and its --out or --fields, or leave out --redo."
            )
        wanted = [
            exports.parse(each, results, has_schema=has_schema, fields=spec.fields)
            for each in outputs.exports
        ]
        files = [*results.outputs, *(file for export in wanted for file in export.outputs)]
        if outputs.report:
            files.append(html_report.output(outputs.report))
        written = [file.path for file in files]

        def checked_jobs(prompts: Sequence[str]) -> list[Job]:
            jobs = gather(paths, prompts, written, sources, reporter)
            for export in wanted:
                export.check(jobs)
            return jobs

        jobs = checked_jobs(spec.prompts)  # before any download
        again = redo.parse(redo_targets, jobs, reporter) if redo_targets else None
        lists = [each for each in paths if is_list(each) and not is_among(each, written)]
        check_outputs(files, [*files_of(jobs), *lists, *model_inputs(devices.settings)])
        with results.locked():
            for export in wanted:
                export.look_for_edits()
            if stored := results.stored():
                kept = changes.former_defaults(stored.settings, given)
                if again and "model" in given:  # another model has defaults of its own
                    kept = {name: kept[name] for name in kept.keys() & {"text_layer"}}
                if "text_layer" in kept:
                    reporter.note(f"{results.path} was begun without the text layer, and stays so.")
                devices = dataclasses.replace(devices, settings=_with(devices.settings, kept))
                spec = dataclasses.replace(spec, generation=_with(spec.generation, kept))
            model = devices.model(reporter)
            spec.check(model)
            if not spec.prompts and model.preset.prompt != defaults.PROMPT:
                jobs = checked_jobs([model.preset.prompt])
            failed = ask_missing(jobs, model, spec, sources, results, reporter, again)
            sources.report_skipped([*map(str, written), *files_of(jobs), *paths])
            records = results.records_of(jobs)
            _report_doubts(records, spec, reporter)
            if outputs.out is None and not results.echo:
                reporter.note(f"The answers are kept in {results.path}, for the next run.")
            complete = [export.write(records, reporter) for export in wanted]
            if outputs.report and spec.fields:
                review_page.write(outputs.report, records, sources, reporter)
            elif outputs.report:
                html_report.write(outputs.report, results.path.name, records, sources, reporter)
    return not failed and all(complete)


def ask_missing(
    jobs: Sequence[Job],
    model: Model,
    spec: BatchSpec,
    sources: Sources,
    results: Results,
    reporter: Reporter,
    again: redo.Redo | None = None,
) -> int:
    """Bring the results, which must be locked, up to date. Returns how many questions failed."""
    if stored := results.stored():
        spec = spec.scored_by(stored.scoring)
    with ExitStack() as stack:
        stamps = None
        if not results.echo:  # which cannot be resumed
            stamps = stack.enter_context(Stamps(files_of(jobs), sources, results.path))
        settings = spec.settings(model)
        other = redo.other_settings(results, settings, is_redo=again is not None)
        left = results.resume(jobs, stored.settings if stored and other else settings, stamps)
        total, missing = count_questions(jobs), count_questions(left)
        if missing < total:
            reporter.note(f"{results.path} has {total - missing} of the {total} answers already.")
        marks: Record = {"settings": other} if other else {}
        answered: set[Question] = set()
        if again:
            marks["redo"], answered = stack.enter_context(redo.next_round(again, other, results))
            answered -= {(identity(job.image), prompt) for job in left for prompt in job.prompts}
            left = redo.with_again(jobs, left, answered)
            reporter.note(f"Asking {count_questions(left) - missing} of them again.")
        if not left:
            return 0
        answers = stack.enter_context(closing(answer_all(left, model, spec, sources)))

        def keep(job: Job, record: Record) -> None:
            if "error" not in record:
                record |= marks | ({"stamp": stamps.of_answer(job.image)} if stamps else {})
            elif question_of(record) in answered:
                record["error"] += " Its earlier answer stays."
                return
            results.add(record, job.prompts[record["prompt"]])

        return _store(answers, count_questions(left), keep, reporter)


def _store(
    answers: Iterable[tuple[Job, Record]],
    count: int,
    keep: Callable[[Job, Record], None],
    reporter: Reporter,
) -> int:
    """Keep each record as it comes. Returns how many are failures."""
    failed = 0
    devices: Counter[str] = Counter()
    began = time.perf_counter()
    with ExitStack() as stack:
        for done, (job, record) in enumerate(answers, 1):
            if done == 1:  # until now, the bars were those of downloading, building and deploying
                label = f"Asking {plural(count, 'question')}"
                progress = stack.enter_context(reporter.task(label, counted=True))
            keep(job, record)
            if "error" in record:
                failed += 1
                about = "" if job.image in record["error"] else f"{job.image[:300]}: "
                reporter.warn(about + record["error"])
            else:
                devices[record["device"]] += 1
            progress(done, count)

    seconds = time.perf_counter() - began
    reporter.note(f"{count - failed} answered and {failed} failed in {seconds:.1f} s.")
    if len(devices) > 1:
        for device, answered in sorted(devices.items()):
            reporter.note(f"  {device}: {answered}")
    return failed


def _report_doubts(records: Records, spec: BatchSpec, reporter: Reporter) -> None:
    if flagged := doubts.count(records()):
        reporter.warn(f"Flagged answers: {doubts.describe(flagged)}.")
    marks = Counter(map(doubts.is_doubtful, records())) if spec.fields else Counter()
    if marks[True]:
        reporter.note(f"To check: {marks[True]} of {plural(marks.total(), 'file')}.")


def _with(settings: _Settings, values: Mapping[str, Any]) -> _Settings:
    """With those of the values that are its own."""
    own = {name: value for name, value in values.items() if hasattr(settings, name)}
    return dataclasses.replace(settings, **own)
