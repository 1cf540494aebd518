"""Progress bars on the terminal. Those that run at once, on any thread, share one display."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console, Group
from rich.live import Live

from vlmhost.base.progress import Progress

_COUNTERS: dict[str, list[type[progress.ProgressColumn]]] = {
    "time": [progress.TimeElapsedColumn],
    "count": [progress.MofNCompleteColumn, progress.TimeRemainingColumn],
    "bytes": [progress.DownloadColumn, progress.TransferSpeedColumn, progress.TimeRemainingColumn],
}

_lock = threading.Lock()
_shown: list[progress.Progress] = []
_display = Live(
    console=Console(stderr=True),
    get_renderable=lambda: Group(*_shown),
    refresh_per_second=10,
    transient=True,
    redirect_stdout=False,
)


@contextmanager
def bar(label: str, style: str, *, brief: bool) -> Iterator[Progress]:
    """Its last state stays on the screen, unless it is `brief`."""
    row = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=20),
        *(column() for column in _COUNTERS[style]),
        console=_display.console,
    )
    task = row.add_task(label, total=None)
    with _lock:
        _shown.append(row)
        _display.start(refresh=True)
    try:
        yield lambda done, total: row.update(task, completed=done, total=total)
    finally:
        with _lock:
            _shown.remove(row)
            if not _shown:
                _display.stop()
            if not brief:
                _display.console.print(row.get_renderable())


@contextmanager
def paused() -> Iterator[None]:
    """For a question, which the bars would be drawn over."""
    with _lock:
        _display.stop()
        try:
            yield
        finally:
            if _shown:
                _display.start(refresh=True)
