"""The real pages of the benchmark, as tune.toml and held-out.toml list them."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path

HALVES = ("tune", "held-out")  # no file has pages in both


@dataclass(frozen=True)
class Page:
    file: str  # the name of a checkout, and the path in it
    number: int
    kind: str  # born-digital, invoice (born-digital too) or scan

    # The assertions.
    present: list[str] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)
    order: list[list[str]] = field(default_factory=list)
    cells: list[dict[str, str]] = field(default_factory=list)

    # The rest of the running headers, footers and page numbers. A reader may keep or drop these.
    running: list[str] = field(default_factory=list)
    # What the PDF's own text has in place of the print, such as "h" for a bullet. It is not missed.
    not_words: str = ""

    @property
    def name(self):
        return f"{Path(self.file).stem}-p{self.number}"

    @property
    def furniture(self):
        """All the running headers, footers and page numbers."""
        return " ".join(self.absent + self.running)


def pages_of(half):
    listed = tomllib.loads(Path(__file__).with_name(f"{half}.toml").read_text("utf-8"))
    return [Page(**page) for page in listed["page"]]
