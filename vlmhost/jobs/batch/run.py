"""A batch from its paths to its summary."""

import dataclasses
import tempfile
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from vlmhost.base import defaults
from vlmhost.base.formatting import plural
from vlmhost.base.outputs import check_outputs, model_inputs
from vlmhost.base.progress import Reporter
from vlmhost.base.settings import Generation, ModelSettings
from vlmhost.constraints.schema import Schema
from vlmhost.inputs.page_ranges import PageRanges
from vlmhost.jobs.batch import changes, doubts, exports, html_report
from vlmhost.jobs.batch.answering import answer_all
from vlmhost.jobs.batch.jobs import Job, count_questions, files_of, gather, is_among, is_list
from vlmhost.jobs.batch.records import Record
from vlmhost.jobs.batch.results import Results
from vlmhost.jobs.batch.sources import Sources
from vlmhost.jobs.batch.spec import BatchSpec
from vlmhost.jobs.batch.stamps import Stamps
from vlmhost.library.device_choice import Devices
from vlmhost.library.model import Model

_Settings = TypeVar("_Settings", ModelSettings, Generation)


@dataclass(frozen=True)
class Outputs:
    out: str  # "-" is stdout
    report: Path | None = None
    exports: Sequence[str] = ()


def run_batch(
    paths: Sequence[str],
    spec: BatchSpec,
    devices: Devices,
    outputs: Outputs,
    reporter: Reporter,
    pages: PageRanges | None = None,
    given: Collection[str] = (),
) -> bool:
    """Ask whatever has no answer yet, and return whether all went well.

    `given` names the options that the user set.
    """
    has_schema = isinstance(spec.constraint, Schema)
    sources = Sources(devices.settings.serial, reporter, pages, spec.videos)
    with _results_at(outputs.out, reporter) as results:
        wanted = [exports.parse(each, results, has_schema=has_schema) for each in outputs.exports]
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
        lists = [each for each in paths if is_list(each) and not is_among(each, written)]
        check_outputs(files, [*files_of(jobs), *lists, *model_inputs(devices.settings)])
        with results.locked():
            for export in wanted:
                export.look_for_edits()
            if stored := results.stored():
                kept = changes.former_defaults(stored.settings, given)
                devices = dataclasses.replace(devices, settings=_with(devices.settings, kept))
                spec = dataclasses.replace(spec, generation=_with(spec.generation, kept))
            model = devices.model(reporter)
            spec.check(model)
            if not spec.prompts and model.preset.prompt != defaults.PROMPT:
                jobs = checked_jobs([model.preset.prompt])
            failed = ask_missing(jobs, model, spec, sources, results, reporter)
            sources.report_skipped([*map(str, written), *files_of(jobs), *paths])
            records = results.records_of(jobs)
            if flagged := doubts.count(records()):
                reporter.warn(f"Flagged answers: {doubts.describe(flagged)}.")
            if outputs.report:
                title, info = results.path.name, model.info
                html_report.write(outputs.report, title, records, info, sources, reporter)
            complete = [export.write(records, reporter) for export in wanted]
    return not failed and all(complete)


def ask_missing(
    jobs: Sequence[Job],
    model: Model,
    spec: BatchSpec,
    sources: Sources,
    results: Results,
    reporter: Reporter,
) -> int:
    """Bring the results, which must be locked, up to date. Returns how many questions failed."""
    if stored := results.stored():
        spec = spec.scored_by(stored.scoring)
    with ExitStack() as stack:
        stamps = None
        if not results.echo:  # which cannot be resumed
            stamps = stack.enter_context(Stamps(files_of(jobs), sources, results.path))
        left = results.resume(jobs, spec.settings(model), stamps)
        total, to_do = count_questions(jobs), count_questions(left)
        if to_do < total:
            reporter.note(f"{results.path} has {total - to_do} of the {total} answers already.")
        if not left:
            return 0
        answers = stack.enter_context(closing(answer_all(left, model, spec, sources)))
        return _store(answers, to_do, results, stamps, reporter)


def _store(
    answers: Iterable[tuple[Job, Record]],
    count: int,
    results: Results,
    stamps: Stamps | None,
    reporter: Reporter,
) -> int:
    """Add each record as it comes. Returns how many are failures."""
    failed = 0
    devices: Counter[str] = Counter()
    began = time.perf_counter()
    with ExitStack() as stack:
        for done, (job, record) in enumerate(answers, 1):
            if done == 1:  # until now, the bars were those of downloading, building and deploying
                label = f"Asking {plural(count, 'question')}"
                progress = stack.enter_context(reporter.task(label, counted=True))
            if stamps and "error" not in record:
                record["stamp"] = stamps.of_answer(job.image)
            results.add(record, job.prompts[record["prompt"]])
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


def _with(settings: _Settings, values: Mapping[str, Any]) -> _Settings:
    """With those of the values that are its own."""
    own = {name: value for name, value in values.items() if hasattr(settings, name)}
    return dataclasses.replace(settings, **own)


@contextmanager
def _results_at(out: str, reporter: Reporter) -> Iterator[Results]:
    if Results(Path(out)).is_stdout:  # a report and exports still need a file to read
        with tempfile.TemporaryDirectory() as folder:
            yield Results(Path(folder, "results"), echo=True)
        return
    if out.lower().endswith((".csv", ".tsv", ".xlsx", ".xls", ".ods")):
        stem = out.rpartition(".")[0]
        reporter.warn(
            f"{out} gets JSON Lines, whatever its name. For a spreadsheet, use "
            f"--out {stem}.jsonl --export {stem}.csv."
        )
    yield Results(Path(out))
