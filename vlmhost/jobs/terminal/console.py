"""All that the commands write: the answer on stdout, everything else on stderr."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from vlmhost.base.progress import Progress, Reporter

# C0 and C1 controls but tab and newline, and the surrogates that stand for undecodable bytes.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")

_UNSAFE_IN_JSON = re.compile(f"{_UNSAFE.pattern}|[\u2028\u2029]")

_line_is_open = False  # whether our last output to the terminal had no newline at its end


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def write(text: str) -> None:
    """Write to stdout at once. A pipe gets the text exactly as it is."""
    global _line_is_open
    on_terminal = sys.stdout.isatty()
    _line_is_open = on_terminal and text[-1:] not in ("", "\n")
    sys.stdout.write(printable(text) if on_terminal else text)
    sys.stdout.flush()


def json_line(record: object) -> str:
    """Safe on a terminal, and one line also to readers that split at Unicode's separators."""
    line = json.dumps(record, ensure_ascii=False)
    return _UNSAFE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", line) + "\n"


def write_json(record: object) -> None:
    write(json_line(record))


def say(text: str) -> None:
    """Write a line to stderr, never onto the end of half an answer."""
    global _line_is_open
    start, _line_is_open = "\n" if _line_is_open and sys.stderr.isatty() else "", False
    print(start + printable(text), file=sys.stderr, flush=True)


def ask_password(question: str) -> str | None:
    from vlmhost.jobs.terminal import confirm

    return confirm.ask_password(printable(question))


def table(rows: list[list[str]]) -> str:
    """Left-aligned columns in plain text, which `grep` and `awk` can take apart."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "".join(f"{printable(line)}\n" for line in lines)


class Console(Reporter):
    def __init__(self, *, quiet: bool = False, verbose: bool = False) -> None:
        self.quiet = quiet
        self.verbose = verbose

    def note(self, text: str) -> None:
        if not self.quiet:
            say(text)

    def warn(self, text: str) -> None:
        say(text)

    def detail(self, text: str) -> None:
        if self.verbose:
            say(text)

    def confirm(self, question: str) -> bool | None:
        if self.quiet or not sys.stderr.isatty():
            return None
        from vlmhost.jobs.terminal.confirm import confirm

        return confirm(question)

    @contextmanager
    def task(
        self, label: str, *, in_bytes: bool = False, counted: bool = False, brief: bool = False
    ) -> Iterator[Progress]:
        if self.quiet or not sys.stderr.isatty():
            if not brief:
                self.note(f"{label}...")
            yield lambda done, total: None
            return

        from vlmhost.jobs.terminal.bars import bar

        style = "bytes" if in_bytes else "count" if counted else "time"
        with bar(printable(label), style, brief=brief) as progress:
            yield progress
