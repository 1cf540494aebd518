"""A child process on Windows, and what its exit status means."""

import ctypes
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from ctypes import wintypes
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR, LPVOID

from vlmhost.base.win32 import close_handle, function

assert sys.platform == "win32"

_EXTENDED_LIMIT_INFORMATION = 9
_DIE_ON_UNHANDLED_EXCEPTION = 0x400  # and show no dialog, which a crash would wait for
_KILL_ON_JOB_CLOSE = 0x2000
_PROCESS_TERMINATE, _PROCESS_SET_QUOTA = 0x1, 0x100

_SIGILL, _SIGABRT, _SIGBUS, _SIGFPE, _SIGKILL, _SIGSEGV = 4, 6, 7, 8, 9, 11
_SIGNALS = {
    0xC0000005: _SIGSEGV,  # an access violation
    0xC0000006: _SIGBUS,  # a mapped file cannot be read
    0xC0000017: _SIGKILL,  # no memory
    0xC000001D: _SIGILL,
    0xC0000094: _SIGFPE,
    0xC00000FD: _SIGSEGV,  # a stack overflow
    0xC000012D: _SIGKILL,  # no room in the paging file
}

_create_job = function("kernel32.CreateJobObjectW", HANDLE, LPVOID, LPCWSTR)
_set_limits = function(
    "kernel32.SetInformationJobObject", BOOL, HANDLE, ctypes.c_int, LPVOID, DWORD
)
_open_process = function("kernel32.OpenProcess", HANDLE, DWORD, BOOL, DWORD)
_assign = function("kernel32.AssignProcessToJobObject", BOOL, HANDLE, HANDLE)


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION."""

    _fields_ = (
        ("user_times", wintypes.LARGE_INTEGER * 2),
        ("flags", DWORD),
        ("working_sets", ctypes.c_size_t * 2),
        ("active_processes", DWORD),
        ("affinity", ctypes.c_size_t),
        ("classes", DWORD * 2),
        ("io_counters", ctypes.c_uint64 * 6),
        ("memory", ctypes.c_size_t * 4),
    )


class WindowsChild(subprocess.Popen[bytes]):
    """It has a hidden console of its own, so that Ctrl-C reaches only us.

    It and its own children are in a job object, which ends them when we close it, or when we die.
    Paths in its command must be absolute.
    """

    def __init__(self, command: Sequence[str]) -> None:
        pipe, hidden = subprocess.PIPE, subprocess.CREATE_NO_WINDOW
        folder = os.environ["SYSTEMROOT"]  # the user's could not be removed while it runs
        super().__init__(
            command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder, creationflags=hidden
        )
        self._job: int | None = _create_job(None, None)
        limits = _Limits(flags=_KILL_ON_JOB_CLOSE | _DIE_ON_UNHANDLED_EXCEPTION)
        size = ctypes.sizeof(limits)
        _set_limits(self._job, _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), size)
        with suppress(PermissionError):  # it has ended already
            process = _open_process(_PROCESS_TERMINATE | _PROCESS_SET_QUOTA, False, self.pid)
            try:
                _assign(self._job, process)
            finally:
                close_handle(process)

    def kill(self) -> None:
        super().kill()
        job, self._job = self._job, None
        if job is not None:
            close_handle(job)


def signal_of(status: int) -> int | None:
    """The signal that Linux has for such a crash. None if the program chose its status."""
    return _SIGNALS.get(status, _SIGABRT) if status >= 0x80000000 else None
