"""Reading a document from Python."""

from typing import Any

from vlmhost.base import defaults
from vlmhost.base.files import PathLike
from vlmhost.base.options import takes_options_of
from vlmhost.base.progress import Reporter
from vlmhost.base.settings import Generation, ModelSettings
from vlmhost.inputs.page_ranges import PageRanges, PagesSource
from vlmhost.inputs.pictures import PictureSource, measure
from vlmhost.jobs.read.document import Document
from vlmhost.jobs.read.reader import Reader
from vlmhost.jobs.read.scan import Scan
from vlmhost.library.model import Model


@takes_options_of(ModelSettings)
def read_document(
    source: PictureSource,
    *,
    pages: PagesSource = None,
    keep_headers: bool = False,
    max_tokens: int = defaults.READING_TOKENS,
    model: PathLike = defaults.READING_MODEL,
    **options: Any,
) -> Document:
    """Read a PDF, a TIFF or any picture. The arguments are the options of `vlmhost read`.

    After an interruption, the same call goes on where it was.
    """
    wanted, generation = PageRanges.parse(pages), Generation(max_tokens)
    with Model(ModelSettings(model, **options)) as loaded:
        reader = Reader(loaded, generation, Reporter())
        scan = Scan.open(measure(loaded.pictures.fetched(source))[0], wanted)
        document = Document(scan.name, list(reader.pages(scan)), keep_headers)
    reader.finish()
    return document
