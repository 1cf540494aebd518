"""Runs the command line as a user does, and says where the tests keep what they build."""

import contextlib
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).parents[2]
WORK = ROOT / "build"
# The command under test may be that of another Python, which has no torch to make checkpoints with.
PYTHON = os.environ.get("VLMHOST_TEST_PYTHON", sys.executable)
VLMHOST = [PYTHON, "-m", "vlmhost"]
# Really no network. What a command leaves running, such as an adb server, ends with it.
OFFLINE = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
CAT = ROOT / "examples/cat.png"
COFFEE = ROOT / "examples/coffee.png"


def start(*arguments, prefix=(), env=None, program=VLMHOST, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [*prefix, *program, *map(os.fsdecode, map(_text, arguments))]
    environment = os.environ | {key: str(value) for key, value in (env or {}).items()}
    return subprocess.Popen(command, env=environment, **pipes | options)


def _text(argument):
    return argument if isinstance(argument, bytes) else str(argument)


class Finished:
    def __init__(self, process, stdin=b"", timeout=900):
        with process:
            try:
                out, err = process.communicate(
                    stdin.encode() if isinstance(stdin, str) else stdin, timeout
                )
            finally:
                process.kill()
        self.status, self.stdout, self.stderr = (
            process.returncode,
            (out or b"").decode(),
            (err or b"").decode(),
        )

    def ok(self):
        assert self.status == 0, self.stderr
        return self

    def refused(self, status, *phrases):
        """It failed with that status, printed no answer, and gave a reason but no traceback."""
        assert self.status == status, self.stderr
        assert self.stdout == ""
        assert "Traceback" not in self.stderr
        assert "Internal error" not in self.stderr
        for phrase in phrases:
            assert str(phrase) in self.stderr
        return self

    @property
    def records(self):
        return [json.loads(line) for line in self.stdout.split("\n") if line]

    @property
    def ids(self):
        return [record["token_ids"] for record in self.ok().records]


def vlmhost(*arguments, stdin=b"", **options):
    return Finished(start(*arguments, **options), stdin)


def read_until(stream, marker):
    """Read a process's pipe up to the end of `marker`, taking no byte more."""
    seen = b""
    while not seen.endswith(marker):
        byte = os.read(stream.fileno(), 1)
        assert byte, f"{marker!r} never came, only {seen!r}"
        seen += byte
    return seen


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while True:
        with contextlib.suppress(FileNotFoundError):  # another process removed what it had listed
            if result := condition():
                return result
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def children(pid):
    found = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):  # the thread has just ended
            found += map(int, (task / "children").read_text().split())
    return found


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def peak_memory(*arguments, program=VLMHOST):
    """Run a command, and return the most bytes that it, or one of its children, had resident."""
    # Through a small process, because a child inherits the peak of the one that forks it.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    done = vlmhost(*arguments, program=[sys.executable, "-c", measure, *program]).ok()
    return int(done.stdout.split()[-1]) * 1024
