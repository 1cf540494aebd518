"""Writes a benchmark's results into docs/performance.md."""

import platform
import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def markdown(rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def cpu_name():
    """Ratios differ between CPUs, and a virtual one's name says little without its numbers."""
    facts = dict(re.findall(r"(?m)^(.+?)\s*: (.*)", Path("/proc/cpuinfo").read_text()))
    if "model name" in facts and "cpu family" in facts:
        return f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']})"
    return platform.machine()


def publish(kind, text):
    print(text)
    _rewrite(kind, lambda old: text)


def publish_rows(kind, rows, *, key_cells):
    """Replaces those rows of a table whose first cells are the same, up to any comma in each."""

    def key(line):
        return tuple(cell.split(",")[0] for cell in line[2:].split(" | ")[:key_cells])

    new = {key(line): line for line in markdown(rows).splitlines(True)}
    _rewrite(kind, lambda old: "".join(new.get(key(line), line) for line in old.splitlines(True)))


def _rewrite(kind, change):
    page = DOCS / "performance.md"
    block = rf"(?s)(?<=<!-- {kind} -->\n).*?(?=<!-- end -->)"
    page.write_text(re.sub(block, lambda old: change(old[0]), page.read_text(), count=1))
