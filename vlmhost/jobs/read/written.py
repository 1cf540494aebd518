"""How to tell a file that `read` wrote, which another reading may replace."""

import codecs
import mimetypes
import re
from pathlib import Path

from vlmhost.base.outputs import Kind, head

_MARKED = re.compile(
    rb'\A<doctag>|\A\{\s*"schema_name": "DoclingDocument"|<meta name="generator" content="Docling'
)
_OTHER_CONTENT = re.compile(r'\0|\A\s*(\{\s*"|\{%|#!|<!DOCTYPE|<\?xml|(<!-- )?vlmhost-)')
_MARKDOWN_TYPES = (None, "text/plain", "text/markdown")
# Those that `mimetypes` takes for plain text, or may not know.
_OTHER_SUFFIX = re.compile(r"\.(bat|c|cfg|conf|cpp|h|ini|jinja|jsonl|log|toml|ya?ml)")


def _is_markdown(path: Path) -> bool:
    """Markdown has no mark, so it is any text whose name and start claim no other format."""
    name = path.resolve()
    if mimetypes.guess_type(name.name)[0] not in _MARKDOWN_TYPES:
        return False
    try:
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(head(path))
    except UnicodeDecodeError:
        return False
    return not (_OTHER_SUFFIX.fullmatch(name.suffix.lower()) or _OTHER_CONTENT.search(text))


READING = Kind(
    "a document that `read` wrote",
    lambda path: bool(_MARKED.search(head(path))) or _is_markdown(path),
)
