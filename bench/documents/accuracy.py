"""How much of real pages `vlmhost read` gets right, at its defaults.

    python -m bench.documents.accuracy CHECKOUTS held-out
    python -m bench.documents.accuracy CHECKOUTS tune --failures -- --threads 1 --keep 60

What follows `--` goes to `vlmhost read`. It needs Poppler's pdftotext and pdftoppm, and a folder
CHECKOUTS with these repositories from GitHub, each under its own name:

    docling-project/docling  e1cb2b2     jsvine/pdfplumber    147f2c4
    JensWalter/my-receipts   0b875ba     py-pdf/sample-files  6921079
    ocrmypdf/OCRmyPDF        62b4209

Each page is read alone. Its Markdown is kept as NAME.md, and what vlmhost said of a flagged page as
NAME.flags. A page that has its NAME.md is not read again, so delete the folder after a change.
Another program's readings are scored by putting them there.
"""

import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import click

from bench.documents import assertions, losses
from bench.documents.markdown import Rendered
from bench.documents.pages import HALVES, pages_of

ROOT = Path(__file__).parents[2]
FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
FLAGGED = 1  # the exit status


def read(pdf, number, kept, project, options):
    command = [sys.executable, "-m", "vlmhost", "read", pdf, "--pages", str(number), *options]
    env = os.environ | {"PYTHONPATH": str(project)}
    done = subprocess.run(command, cwd=project, env=env, capture_output=True, encoding="utf-8")
    if done.returncode not in (0, FLAGGED) or "Traceback (most recent" in done.stderr:
        raise click.ClickException(f"vlmhost failed on page {number} of {pdf}:\n{done.stderr}")
    kept.parent.mkdir(parents=True, exist_ok=True)
    kept.with_suffix(".flags").unlink(missing_ok=True)
    if done.returncode == FLAGGED:
        kept.with_suffix(".flags").write_text(done.stderr, "utf-8")
    kept.write_text(done.stdout, "utf-8")


class Score:
    """Shares, each under the name of its row in the table."""

    def __init__(self):
        self.counts, self.totals, self.failures = Counter(), Counter(), []

    def add(self, page, pdf, reading, is_flagged):
        self._count("Pages flagged", is_flagged)
        for kind, assertion, holds in assertions.results(page, reading):
            for group in ("all", f"of the kind {kind}", f"on {page.kind} pages"):
                self._count(f"Assertions passed, {group}", holds)
            if not holds:
                self.failures.append(f"{page.name}: {kind} {assertion}")
        if page.kind != "scan":
            printed = losses.printed_text(pdf, page.number)
            self._add_words(page, printed, reading, is_flagged)
            if page.kind == "invoice":
                self._add_numbers(page, printed, reading)

    def table(self):
        yield "| | Share | Count |\n|---|--:|--:|"
        for row, total in sorted(self.totals.items()):
            count = self.counts[row]
            yield f"| {row} | {count / max(total, 1):.1%} | {count:,} of {total:,} |"

    def _add_words(self, page, printed, reading, is_flagged):
        total = len(losses.words(printed))
        missing = losses.lost_words(printed, reading.text) - Counter(losses.words(page.not_words))
        lost = missing - Counter(losses.words(page.furniture))
        self._count("Words dropped as headers and footers", (missing - lost).total(), total)
        self._count("Words lost on flagged pages", lost.total() if is_flagged else 0, total)
        self._count("Words lost with no flag", 0 if is_flagged else lost.total(), total)
        self._note(page, "words lost, with a flag" if is_flagged else "words lost", lost)

    def _add_numbers(self, page, printed, reading):
        wanted = losses.numbers(printed) - losses.numbers(page.furniture)
        lost = wanted - losses.numbers(reading.text)
        self._count("Numbers of invoices in the Markdown", (wanted - lost).total(), wanted.total())
        self._note(page, "numbers lost", lost)

    def _count(self, row, count, total=1):
        self.counts[row] += count
        self.totals[row] += total

    def _note(self, page, what, lost):
        if lost:
            self.failures.append(f"{page.name}: {lost.total()} {what}: {' '.join(lost.elements())}")


@click.command(help="\b\n" + __doc__.replace("\n\n", "\n\n\b\n"))
@click.argument("checkouts", type=FOLDER)
@click.argument("half", type=click.Choice(HALVES))
@click.argument("options", nargs=-1, metavar="[-- READ_OPTIONS]")
@click.option("--project", type=FOLDER, default=ROOT, help="Run this checkout of vlmhost.")
@click.option("--readings", type=Path, help="Keep them here, not in PROJECT/build/documents/HALF.")
@click.option("--kept-only", is_flag=True, help="Read nothing: score the pages read so far.")
@click.option("--failures", is_flag=True, help="List what was wrong or lost.")
def main(checkouts, half, options, project, readings, kept_only, failures):
    if not shutil.which("pdftotext"):
        raise click.ClickException("pdftotext is missing. Install Poppler (poppler-utils).")
    readings = readings or project / "build/documents" / half
    pages, score = pages_of(half), Score()
    for page in pages:
        pdf, kept = checkouts / page.file, readings / f"{page.name}.md"
        if not kept.exists():
            if kept_only:
                continue
            print(f"Reading {page.name}", file=sys.stderr)
            read(pdf, page.number, kept, project, options)
        score.add(page, pdf, Rendered(kept.read_text("utf-8")), kept.with_suffix(".flags").exists())
    if failures:
        print(*score.failures, "", sep="\n")
    print(f"{half}: {score.totals['Pages flagged']} of {len(pages)} pages\n")
    print(*score.table(), sep="\n")


if __name__ == "__main__":
    main()
