"""A batch from its paths to its summary."""

import os
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from vlmhost.base import defaults
from vlmhost.base.errors import InputError
from vlmhost.base.formatting import plural
from vlmhost.base.progress import Reporter
from vlmhost.constraints.schema import Schema
from vlmhost.inputs.page_ranges import PageRanges
from vlmhost.jobs.batch import doubts, exports, html_report
from vlmhost.jobs.batch.answering import answer_all
from vlmhost.jobs.batch.jobs import Job, count_questions, gather
from vlmhost.jobs.batch.pages import file_and_page
from vlmhost.jobs.batch.results import Results
from vlmhost.jobs.batch.sources import Sources
from vlmhost.jobs.batch.spec import BatchSpec
from vlmhost.library.device_choice import Devices
from vlmhost.library.model import Model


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
) -> bool:
    """Ask whatever has no answer yet, and return whether all went well."""
    has_schema = isinstance(spec.constraint, Schema)
    wanted = [exports.parse(target, has_schema=has_schema) for target in outputs.exports]
    sources = Sources(devices.settings.serial, reporter, pages, spec.videos)
    with _results_at(outputs.out, reporter) as results:
        files = [results.path, results.settings_path, *filter(None, [outputs.report])]
        files += [path for export in wanted for path in export.outputs]
        _check_distinct(files)
        if outputs.report:
            html_report.check_path(outputs.report)

        def checked_jobs(prompts: Sequence[str]) -> list[Job]:
            jobs = gather(paths, prompts, files, sources, reporter, by_page=True)
            for export in wanted:
                export.check(jobs)
            return jobs

        jobs = checked_jobs(spec.prompts)  # before any download
        with results.locked():
            models = devices.models(reporter)
            spec.check(models[0])
            if not spec.prompts and models[0].preset.prompt != defaults.PROMPT:
                jobs = checked_jobs([models[0].preset.prompt])
            failed = ask_missing(jobs, models, spec, sources, results, reporter)
            used = (file_and_page(job.image)[0] for job in jobs)
            if skipped := sources.skipped([*map(str, files), *used, *paths]):
                kinds = ", ".join(f"{count} {kind}" for kind, count in skipped.most_common())
                reporter.note(f"Skipped {plural(skipped.total(), 'other file')}: {kinds}.")
            if flagged := doubts.count(results.records()):
                reporter.warn(f"Flagged answers: {doubts.describe(flagged)}.")
            if outputs.report:
                html_report.write(outputs.report, results, models[0].info, sources, reporter)
            complete = [export.write(results.records, reporter) for export in wanted]
    return not failed and all(complete)


def ask_missing(
    jobs: Sequence[Job],
    models: Sequence[Model],
    spec: BatchSpec,
    sources: Sources,
    results: Results,
    reporter: Reporter,
) -> int:
    """Bring the results, which must be locked, up to date. Returns how many questions failed."""
    spec = spec.scored_by(results.scoring())
    left = results.resume(jobs, spec.settings(models[0]))
    total, to_do = count_questions(jobs), count_questions(left)
    if to_do < total:
        reporter.note(f"{results.path} has {total - to_do} of the {total} answers already.")
    if not left:
        return 0

    failed = 0
    by_device: Counter[str] = Counter()
    began = time.perf_counter()
    with ExitStack() as stack:
        answers = stack.enter_context(closing(answer_all(left, models, spec, sources, reporter)))
        for done, (job, record) in enumerate(answers, 1):
            if done == 1:  # until now, the bars were those of downloading, building and deploying
                label = f"Asking {plural(to_do, 'question')}"
                progress = stack.enter_context(reporter.task(label, counted=True))
            results.add(record, job.prompts[record["prompt"]])
            if "error" in record:
                failed += 1
                about = "" if job.image in record["error"] else f"{job.image[:300]}: "
                reporter.warn(about + record["error"])
            else:
                by_device[record["device"]] += 1
            progress(done, to_do)

    seconds = time.perf_counter() - began
    reporter.note(f"{to_do - failed} answered and {failed} failed in {seconds:.1f} s.")
    if len(models) > 1:
        for device, count in sorted(by_device.items()):
            reporter.note(f"  {device}: {count}")
    return failed


@contextmanager
def _results_at(out: str, reporter: Reporter) -> Iterator[Results]:
    if out == "-":  # a report and exports still need a file to read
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


def _check_distinct(files: Sequence[Path]) -> None:
    for path, count in Counter(map(os.path.realpath, files)).items():
        if count > 1:
            raise InputError(f"Two of the outputs would both be {path}. Give each its own name.")
