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
from vlmhost.base.outputs import check_outputs, model_inputs
from vlmhost.base.progress import Reporter
from vlmhost.constraints.choices import Choices
from vlmhost.jobs.batch.html_report import output as report_at
from vlmhost.jobs.batch.jobs import files_of
from vlmhost.jobs.batch.results import Results
from vlmhost.jobs.batch.run import ask_missing
from vlmhost.jobs.batch.sources import identity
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
    sources = spec.sources(contestants[0].settings.serial, reporter)
    dataset = cases.load(paths, spec, sources, reporter)
    spec, jobs = dataset.spec, dataset.jobs
    reports = [report_at(outputs.report)] if outputs.report else []
    inputs = [*paths, *files_of(jobs)]
    inputs += (str(file) for devices in contestants for file in model_inputs(devices.settings))
    check_outputs(reports, inputs)
    folder = _folder_for_answers(outputs.folder)
    models = [devices.model(reporter) for devices in contestants]
    for model in models:  # the last one's fault should not wait for the others' answers
        spec.check(model)

    target = min_accuracy or scores.DEFAULT_TARGET
    outcomes: dict[str, list[Outcome]] = {}
    summary = _describe(dataset, target)
    for label, model in zip(_labels(models), models, strict=True):
        reporter.note(f"Evaluating {label}.")
        results = Results(folder / _file_name(paths, spec, model), is_private=True)
        check_outputs([*results.outputs, *reports])
        with results.locked():
            ask_missing(jobs, model, spec, sources, results, reporter)
            outcomes[label] = _judged(dataset, results)
        info = model.info
        summary["models"].append(
            {"label": label, "model": info.name, "weights": info.weights}
            | scores.figures(outcomes[label], spec.constraint, target)
            | {"results": str(results.path)}
        )

    sources.report_skipped([*inputs, *(str(each.path) for each in reports)])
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


def _labels(models: Sequence[Model]) -> list[str]:
    """Two fine-tunes can share a name. Then they go by what the user called them."""
    labels = [f"{model.info.name} {model.info.weights}" for model in models]
    if len(set(labels)) < len(labels):
        labels = [f"{os.fspath(model.settings.model)} {model.info.weights}" for model in models]
    if twice := [label for label, count in Counter(labels).items() if count > 1]:
        raise InputError(f"The model {twice[0]} is given twice. Leave one out.")
    return labels


def _file_name(paths: Sequence[str], spec: BatchSpec, model: Model) -> str:
    """It changes with all that the answers and the speed depend on, so nothing stale is shown."""
    key = cache.fingerprint(
        version("vlmhost"),
        Path.cwd(),
        sorted(map(identity, paths)),
        spec.settings(model),
        dataclasses.replace(model.settings, model="", weights=None),
        sorted(each.device.name for each in model.pool.status()),
    )
    name = re.sub(r"[^\w.-]", "_", f"{model.info.name[-60:]}-{model.info.weights}", flags=re.ASCII)
    return f"{name}-{key}.jsonl"


def _folder_for_answers(chosen: Path | None) -> Path:
    """They tell what the pictures show, so they are for this user alone."""
    if chosen == Path("-"):
        raise InputError("--out takes a folder. To print the figures as JSON, use --json.")
    folder = chosen or cache.directory() / "evals"
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if not chosen:
            folder.chmod(0o700)  # an earlier release left it open
    except OSError as error:
        raise InputError(
            f"Cannot make the folder {folder}: {error.strerror}. Choose another --out."
        ) from error
    return folder
