"""For tests that run on Windows itself: the installed command, Ctrl-C, and processes."""

import ctypes
import os
import subprocess
import sys
import sysconfig
from contextlib import contextmanager, suppress
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPVOID
from pathlib import Path

from tests.support import running
from tests.support.running import Finished
from vlmhost.base.win32 import close_handle, function

VLMHOST = [str(Path(sysconfig.get_path("scripts"), "vlmhost.exe"))]

_QUERY, _SUSPEND = 0x1000, 0x800
_STILL_ACTIVE = 259
_open = function("kernel32.OpenProcess", HANDLE, DWORD, BOOL, DWORD)
_list = function("psapi.EnumProcesses", BOOL, LPVOID, DWORD, LPVOID)
_name = function("kernel32.QueryFullProcessImageNameW", BOOL, HANDLE, DWORD, LPVOID, LPVOID)
_status = function("kernel32.GetExitCodeProcess", BOOL, HANDLE, LPVOID)
_suspend = function("ntdll.NtSuspendProcess", DWORD, HANDLE)

_PRESS = """
import ctypes, sys
kernel = ctypes.windll.kernel32
kernel.FreeConsole()
assert kernel.AttachConsole(int(sys.argv[1])) and kernel.SetConsoleCtrlHandler(None, True)
assert kernel.GenerateConsoleCtrlEvent(0, 0)
"""


def start(*arguments, program=VLMHOST, **options):
    """In a console of its own, so that Ctrl-C can be pressed there."""
    ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)  # a child inherits ignoring it
    hidden = subprocess.CREATE_NO_WINDOW
    return running.start(*arguments, program=program, creationflags=hidden, **options)


def vlmhost(*arguments, stdin=b"", **options):
    return Finished(start(*arguments, **options), stdin)


def press_ctrl_c(process):
    vlmhost("-c", _PRESS, process.pid, program=[sys.executable]).ok()


def processes_of(program):
    """The ids of those that run this file."""
    pids, size = (DWORD * 8192)(), DWORD()
    _list(pids, ctypes.sizeof(pids), ctypes.byref(size))
    found = []
    for pid in pids[: size.value // ctypes.sizeof(DWORD)]:
        with suppress(OSError), _process(pid, _QUERY) as process:
            name = ctypes.create_unicode_buffer(1024)
            _name(process, 0, name, ctypes.byref(DWORD(len(name))))
            if program.samefile(name.value) and is_running(pid):
                found.append(pid)
    return found


def is_running(pid):
    status = DWORD()
    with suppress(OSError), _process(pid, _QUERY) as process:
        _status(process, ctypes.byref(status))
    return status.value == _STILL_ACTIVE


def suspend(pid):
    with _process(pid, _SUSPEND) as process:
        assert _suspend(process) == 0


def kill(pid):
    os.kill(pid, 9)
    running.eventually(lambda: not is_running(pid))


@contextmanager
def _process(pid, access):
    handle = _open(access, False, pid)
    try:
        yield handle
    finally:
        close_handle(handle)
