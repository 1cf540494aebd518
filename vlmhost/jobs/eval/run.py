"""An evaluation is a batch for each model, whose results are compared with the expected answers."""

import dataclasses
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from vlmhost.base import cache
from vlmhost.base.errors import InputError
from vlmhost.base.progress import Reporter
from vlmhost.constraints.choices import Choices
from vlmhost.jobs.batch.html_report import check_path
from vlmhost.jobs.batch.jobs import Job
from vlmhost.jobs.batch.results import Results
from vlmhost.jobs.batch.run import ask_missing
from vlmhost.jobs.batch.sources import Sources, identity
from vlmhost.jobs.batch.spec import BatchSpec
from vlmhost.jobs.eval import cases, html_report, scores, tables
from vlmhost.jobs.eval.scores import Figures, Outcome
from vlmhost.jobs.terminal.console import write, write_json
from vlmhost.library.device_choice import Devices
from vlmhost.library.model import Model


@dataclass(frozen=True)
class Outputs:
    folder: Path | None  # for the answers; None is one in the cache
    report: Path | None
    as_json: bool


def run_eval(
    paths: Sequence[str],
    spec: BatchSpec,
    contestants: Sequence[Devices],
    outputs: Outputs,
    min_accuracy: float | None,
    reporter: Reporter,
) -> bool:
    """Print the figures. Returns whether no question failed and each model is accurate enough."""
    if outputs.report:
        check_path(outputs.report)
    sources = Sources(contestants[0].settings.serial, reporter)
    dataset = cases.load(paths, spec, sources, reporter)
    spec, jobs = dataset.spec, [_stamped(job) for job in dataset.jobs]
    folder = _made(outputs.folder or cache.directory() / "evals")
    pools = [devices.models(reporter) for devices in contestants]
    for models in pools:  # the last one's fault should not wait for the others' answers
        spec.check(models[0])

    target = min_accuracy or scores.DEFAULT_TARGET
    outcomes: dict[str, list[Outcome]] = {}
    summary = _describe(dataset, target)
    for label, models in zip(_labels([pool[0] for pool in pools]), pools, strict=True):
        reporter.note(f"Evaluating {label}.")
        results = Results(folder / _file_name(paths, spec, models))
        with results.locked():
            ask_missing(jobs, models, spec, sources, results, reporter)
            outcomes[label] = _judged(dataset, results)
        info = models[0].info
        summary["models"].append(
            {"label": label, "model": info.name, "weights": info.weights}
            | scores.figures(outcomes[label], spec.constraint, target)
            | {"results": str(results.path)}
        )

    if outputs.as_json:
        write_json(summary)
    else:
        write(tables.as_text(summary))
    if outputs.report:
        title = ", ".join(paths[:3]) + (", ..." if paths[3:] else "")
        html_report.write(outputs.report, title, summary, outcomes, sources, reporter)
    short = [each["label"] for each in summary["models"] if each["accuracy"] < (min_accuracy or 0)]
    if short:
        reporter.warn(f"Below --min-accuracy {min_accuracy:g}: {', '.join(short)}.")
    return not short and not any(each["failed"] for each in summary["models"])


def _describe(dataset: cases.Dataset, target: float) -> Figures:
    """The summary, with no model in it yet."""
    constraint = dataset.spec.constraint
    summary: Figures = {"kind": "schema" if constraint else "text", "questions": len(dataset.cases)}
    if isinstance(constraint, Choices):
        baseline = scores.baseline(dataset.cases)
        summary.update(kind="choices", choices=constraint.names, baseline=baseline, target=target)
    return summary | {"models": []}


def _judged(dataset: cases.Dataset, results: Results) -> list[Outcome]:
    records = {(identity(each["image"]), each["prompt"]): each for each in results.records()}
    constraint = dataset.spec.constraint
    return [
        scores.judge(case, records[identity(case.image), case.prompt], constraint)
        for case in dataset.cases
    ]


def _stamped(job: Job) -> Job:
    """A test set's pictures are often made again under the same names, and must be asked again."""
    try:
        stat = Path(job.image).stat()
    except (OSError, ValueError):
        return dataclasses.replace(job, stamp="none")
    return dataclasses.replace(job, stamp=f"{stat.st_size}-{stat.st_mtime_ns}")


def _labels(models: Sequence[Model]) -> list[str]:
    """Two fine-tunes can share a name. Then they go by what the user called them."""
    labels = [f"{model.info.name} {model.info.weights}" for model in models]
    if len(set(labels)) < len(labels):
        labels = [f"{os.fspath(model.settings.model)} {model.info.weights}" for model in models]
    if twice := [label for label, count in Counter(labels).items() if count > 1]:
        raise InputError(f"The model {twice[0]} is given twice. Leave one out.")
    return labels


def _file_name(paths: Sequence[str], spec: BatchSpec, models: Sequence[Model]) -> str:
    """It changes with all that the answers and the speed depend on, so nothing stale is shown."""
    first = models[0]
    key = cache.fingerprint(
        version("vlmhost"),
        Path.cwd(),
        sorted(map(identity, paths)),
        spec.settings(first),
        dataclasses.replace(first.settings, model="", weights=None),
        sorted(model.device.name for model in models),
    )
    name = re.sub(r"[^\w.-]", "_", f"{first.info.name[-60:]}-{first.info.weights}", flags=re.ASCII)
    return f"{name}-{key}.jsonl"


def _made(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder {folder}: {error.strerror}. Choose another --out."
        ) from error
    return folder
