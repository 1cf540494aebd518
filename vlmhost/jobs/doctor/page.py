"""The text of `vlmhost doctor --report`."""

import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version

from vlmhost.base.outputs import Kind
from vlmhost.jobs.doctor.check import Check, rows_of
from vlmhost.jobs.terminal.console import table

FORMAT_VERSION = 1
REPORT = Kind.marked("a report of `doctor`", rb"\Avlmhost-report \d")


@dataclass
class Section:
    """What was found out about this computer, or about one device."""

    title: str
    hardware: Mapping[str, str] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    self_test: Mapping[str, str] = field(default_factory=dict)
    benchmarks: dict[str, str] = field(default_factory=dict)  # each backend's table
    messages: list[str] = field(default_factory=list)  # notes and warnings, and errors in full


def render(sections: list[Section], redact: Callable[[str], str]) -> str:
    """All but our own headings goes through `redact`."""
    blocks = [f"vlmhost-report {FORMAT_VERSION}\nvlmhost {version('vlmhost')}\n"]
    for section in sections:
        blocks.append(f"== {section.title} ==\n")
        for heading, rows in _parts(section):
            if rows:
                text = table([[redact(cell) for cell in row] for row in rows])
                blocks.append(f"{heading}\n{textwrap.indent(text, '  ')}")
    return "\n".join(blocks)


def _parts(section: Section) -> Iterator[tuple[str, list[list[str]]]]:
    yield "Hardware", _labelled(section.hardware)
    yield "Checks", rows_of(section.checks)
    yield "Self-test", _labelled(section.self_test)
    for backend, text in section.benchmarks.items():
        yield f"Benchmark, --backend {backend}", [[line] for line in text.splitlines() if line]
    yield "Messages", [[line] for message in section.messages for line in message.splitlines()]


def _labelled(values: Mapping[str, str]) -> list[list[str]]:
    return [
        ["" if number else label, line]
        for label, value in values.items()
        for number, line in enumerate(value.splitlines())
    ]
