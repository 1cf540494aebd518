"""A child's pipes, its exit status, and its end."""

import sys
from contextlib import closing

import pytest

from tests.support.running import Finished, eventually
from tests.support.windows import is_running, kill, start
from vlmhost.runner.process import LocalProcess, result_of

PYTHON = sys._base_executable  # a venv's python.exe only starts this one


def child(script):
    return closing(LocalProcess([PYTHON, "-c", f"import ctypes, os, sys, time; {script}"]))


def test_every_byte_passes_both_ways_at_once():
    data = bytes(range(256)) * 8192  # more than the pipes hold
    script = f"[os.write(1, sys.stdin.buffer.read(256)) for _ in range({len(data) // 256})]"
    with child(f"{script}; sys.stderr.write('done'); sys.exit(4)") as process:
        process.write(data)
        outputs = [process.read(1)]
        while outputs[-1].status is None:
            outputs.append(process.read(1))
    assert b"".join(each.stdout for each in outputs) == data
    assert b"".join(each.stderr for each in outputs) == b"done"
    assert (sum(each.sent for each in outputs), outputs[-1].status) == (len(data), 4)


def test_a_child_that_reads_nothing_holds_up_nobody():
    with child("os.write(1, b'%d' % os.getpid()); time.sleep(600)") as process:
        process.write(bytes(1 << 22))
        pid = int(eventually(lambda: process.read(1).stdout))
        assert process.read(0.01).status is None
    assert not is_running(pid)


@pytest.mark.parametrize(("status", "signal"), [(0xC0000005, 11), (0xC000001D, 4), (0xC0000409, 6)])
def test_a_crash_has_the_status_that_it_has_on_linux(status, signal):
    with child(f"ctypes.windll.kernel32.ExitProcess(ctypes.c_uint({status}))") as process:
        result = result_of(process)
    assert (result.status, result.stderr) == (128 + signal, f"Windows status 0x{status:X}\n")


def test_a_child_ends_with_a_parent_that_is_killed():
    script = f"""if True:
        import os, time
        from vlmhost.runner.process import LocalProcess
        process = LocalProcess([{PYTHON!r}, "-c", "import time; time.sleep(600)"])
        print(os.getpid(), process._child.pid, flush=True)
        time.sleep(600)"""
    process = start("-c", script, program=[sys.executable])
    parent, orphan = map(int, process.stdout.readline().split())
    assert is_running(orphan)
    kill(parent)
    eventually(lambda: not is_running(orphan))
    Finished(process)
