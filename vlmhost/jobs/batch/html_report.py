"""The results as one web page, which needs no other file."""

import base64
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import jinja2

from vlmhost.base.errors import DeviceError, InputError
from vlmhost.base.formatting import plural
from vlmhost.base.outputs import Kind, Output
from vlmhost.base.progress import Progress, Reporter
from vlmhost.jobs.batch import doubts
from vlmhost.jobs.batch.records import Record, Records
from vlmhost.jobs.batch.sources import Sources
from vlmhost.jobs.terminal.console import printable

_KIND = Kind.marked("a report", b'<meta name="generator" content="vlmhost">')
_THUMBNAIL = (320, 240)
_SHOWN = ("prompt", "text", "error", "probabilities")


@dataclass(frozen=True)
class _Card:
    image: str
    thumbnail: str | None  # a JPEG in base64
    entries: Sequence[object]


def output(path: Path) -> Output:
    return Output(path, _KIND, "--report")


def shown(record: Record) -> Record:
    """What a page says of a result."""
    labels = [doubts.LABELS.get(flag, flag) for flag in doubts.flags_of(record)]
    return {key: record.get(key) for key in _SHOWN} | {"flags": labels}


def write(path: Path, title: str, records: Records, sources: Sources, reporter: Reporter) -> None:
    by_image: dict[str, list[Record]] = {}
    counts: Counter[bool] = Counter()
    models: dict[str, None] = {}
    for record in records():
        by_image.setdefault(record["image"], []).append(shown(record))
        counts["error" in record] += 1
        if "model" in record:
            models[f"{record['model']} ({record.get('weights')})"] = None
    summary = {
        "title": title,
        "models": list(models),
        "pictures": len(by_image),
        "answers": counts[False],
        "errors": counts[True],
        "flagged": doubts.describe(doubts.count(records())),
    }
    write_page(path, "batch/html_report.html", summary, by_image, sources, reporter)


def write_page(
    path: Path,
    template: str,
    values: Mapping[str, object],
    by_image: Mapping[str, Sequence[object]],
    sources: Sources,
    reporter: Reporter,
) -> None:
    """A page with a card for each picture. The template extends page.html."""
    render(path, template, values, partial(_cards, by_image, sources), reporter)


def render(
    path: Path,
    template: str,
    values: Mapping[str, object],
    items: Callable[[Progress], Iterable[object]],
    reporter: Reporter,
) -> None:
    """The `items` are made as the page is written, so their pictures are never all in memory."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("vlmhost.jobs", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters.update(plural=plural)
    with reporter.task(f"Writing {path}") as progress, output(path).replacing() as draft:
        page = environment.get_template(template).stream(values, items=items(progress))
        page.dump(str(draft), encoding="utf-8")


def _cards(
    by_image: Mapping[str, Sequence[object]], sources: Sources, progress: Progress
) -> Iterator[_Card]:
    for done, image in enumerate(sorted(by_image), 1):
        yield _Card(image, _thumbnail(image, sources), by_image[image])
        progress(done, len(by_image))


def _thumbnail(name: str, sources: Sources) -> str | None:
    try:
        image = sources.read(name).decode()
    except (InputError, DeviceError):
        return None
    image.thumbnail(_THUMBNAIL)
    data = io.BytesIO()
    image.save(data, "JPEG", quality=75)
    return base64.b64encode(data.getvalue()).decode()
