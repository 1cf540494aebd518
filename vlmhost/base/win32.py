"""Calls to the functions of Windows that Python does not wrap."""

import ctypes
import sys
from collections.abc import Callable
from ctypes import wintypes
from typing import Any

assert sys.platform == "win32"

_FAILURES = (0, None, wintypes.HANDLE(-1).value)


def function(name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
    """`name` is LIBRARY.FUNCTION. A result of FALSE, NULL or an invalid handle raises OSError.

    Functions that return a DWORD have no common sign of failure, so theirs is not checked.
    """
    library, _, symbol = name.partition(".")
    found = ctypes.WinDLL(library, use_last_error=True)[symbol]
    found.restype, found.argtypes = result, parameters

    def call(*arguments: object) -> Any:
        value = found(*arguments)
        if result is not wintypes.DWORD and value in _FAILURES:
            raise ctypes.WinError(ctypes.get_last_error())
        return value

    return call


close_handle = function("kernel32.CloseHandle", wintypes.BOOL, wintypes.HANDLE)
