"""The keepers that one test starts."""

import tempfile
from pathlib import Path

from tests.support.running import children
from vlmhost.jobs.keep import control


class Keepers:
    def __enter__(self):
        # pytest's own folders have paths too long for a socket.
        self._folder = tempfile.TemporaryDirectory(dir="/tmp")
        self.runtime = Path(self._folder.name)
        return self

    def __exit__(self, *_):
        with self._folder:
            for kept in self.all():
                control.stop(kept)

    def sockets(self):
        return sorted(self.runtime.glob("*/*"))

    def all(self):
        return [kept for socket in self.sockets() if (kept := control.status_at(str(socket)))]

    def only(self):
        (kept,) = self.all()
        return kept

    def runner(self):
        """The process id of the only keeper's runner on this computer."""
        (runner,) = children(self.only().pid)
        return runner
