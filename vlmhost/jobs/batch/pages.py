"""In a batch, each page of a document is a picture of its own, named as in a URL: a.pdf#page=3."""

import os
import re

_PAGE = re.compile(r"(.+)#page=([1-9]\d{0,8})", re.DOTALL)


def page_name(file: str, number: int) -> str:
    return f"{file}#page={number}"


def file_and_page(image: str) -> tuple[str, int | None]:
    """A file that really has such a name is that file."""
    found = _PAGE.fullmatch(image)
    return (found[1], int(found[2])) if found and not os.path.lexists(image) else (image, None)


def may_have_pages(image: str) -> bool:
    """By its name, so that a batch of photos begins without opening each."""
    return image.lower().endswith((".pdf", ".tif", ".tiff"))
