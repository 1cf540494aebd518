"""The report of --fields: each value beside its printed line, the doubtful files first."""

import base64
import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

from PIL import Image

from vlmhost.base.errors import DeviceError, InputError
from vlmhost.base.progress import Progress, Reporter
from vlmhost.jobs.batch import doubts, html_report, review
from vlmhost.jobs.batch.cutouts import cut_out
from vlmhost.jobs.batch.pages import file_and_page, page_name
from vlmhost.jobs.batch.records import Record, Records
from vlmhost.jobs.batch.sources import Sources, is_on_device
from vlmhost.text_layer.layer import turned

_THUMBNAIL = (150, 110)
_FILES_PER_TABLE = 25  # a browser lays out only the tables in view, which it cannot do with rows


@dataclass(frozen=True)
class _Picture:
    webp: str  # in base64
    width: int
    height: int


@dataclass(frozen=True)
class _Value:
    name: str
    text: str
    doubt: str
    line: str
    cutout: _Picture | None
    page: int | None  # if the file has several
    link: str | None


@dataclass(frozen=True)
class _File:
    name: str
    link: str | None
    is_doubtful: bool
    doubts: Sequence[str]
    thumbnail: _Picture | None
    values: Sequence[_Value]


def write(path: Path, records: Records, sources: Sources, reporter: Reporter) -> None:
    marks = [(doubts.is_doubtful(each), each.get("model")) for each in records()]
    summary = {
        "title": path.stem,
        "count": len(marks),
        "doubtful": sum(is_doubtful for is_doubtful, _ in marks),
        "models": list(dict.fromkeys(model for _, model in marks if model)),
        "files_per_table": _FILES_PER_TABLE,
    }
    folder = Path(os.path.realpath(path.parent))

    def files(progress: Progress) -> Iterator[_File]:
        ordered = (
            record
            for wanted in (True, False)
            for record in records()
            if doubts.is_doubtful(record) == wanted
        )
        for done, record in enumerate(ordered, 1):
            yield _file(record, folder, sources)
            progress(done, len(marks))

    html_report.render(path, "batch/review_page.html", summary, files, reporter)


def _file(record: Record, folder: Path, sources: Sources) -> _File:
    image, pages = record["image"], record.get("pages", ())
    file, own_page = file_and_page(image)

    @lru_cache(maxsize=2)
    def upright(page: int | None, turn: int) -> Image.Image | None:
        try:
            name = page_name(file, page) if page and pages else image
            return turned(sources.read(name).decode(), turn)
        except (InputError, DeviceError):
            return None

    values, about = [], review.about_fields(record)
    for name, field in record.get("fields", {}).items():
        number = field.get("page")
        page = upright(number, field.get("turn", 0)) if "line_box" in field else None
        cutout = _picture(cut_out(page, field)) if page else None
        shown_page = number if pages[1:] else None
        line, link = field.get("line", ""), _link(file, number, folder)
        doubt = about.get(name, "")
        values.append(_Value(name, field["text"], doubt, line, cutout, shown_page, link))

    is_doubtful, thumbnail = doubts.is_doubtful(record), None
    is_unplaced = is_doubtful and not any(each.cutout for each in values)
    if is_unplaced and (whole := upright(pages[0] if pages else None, 0)):
        whole.thumbnail(_THUMBNAIL)
        thumbnail = _picture(whole)
    link = _link(file, own_page, folder)
    return _File(image, link, is_doubtful, review.about_file(record), thumbnail, values)


def _picture(image: Image.Image | None) -> _Picture | None:
    if image is None:
        return None
    data = io.BytesIO()
    image.save(data, "WEBP", quality=50, method=2)
    return _Picture(base64.b64encode(data.getvalue()).decode(), *image.size)


def _link(file: str, page: int | None, folder: Path) -> str | None:
    """From the report's folder, so that the two can be moved together."""
    if is_on_device(file) or not os.path.isfile(file):  # noqa: PTH113  (this one never raises)
        return None
    real = Path(os.path.realpath(Path(file).parent), Path(file).name)
    try:
        address = quote(os.fsencode(Path(os.path.relpath(real, folder)).as_posix()))
    except ValueError:  # on Windows, it is on another drive
        address = real.as_uri()
    return f"{address}#page={page}" if page else address
