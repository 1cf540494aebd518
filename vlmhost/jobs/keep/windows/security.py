"""Who this process is, and who owns and may open an object."""

import ctypes
import functools
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_int
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR, LPVOID, LPWSTR

from vlmhost.base.win32 import close_handle, function

assert sys.platform == "win32"

_THIS_PROCESS = -1
_TOKEN_QUERY = 0x8
_TOKEN_USER, _TOKEN_INTEGRITY_LEVEL = 1, 25
_KERNEL_OBJECT, _OWNER = 6, 0x1
_SDDL_REVISION = 1

_open_token = function("advapi32.OpenProcessToken", BOOL, HANDLE, DWORD, LPVOID)
_query_token = function("advapi32.GetTokenInformation", BOOL, HANDLE, c_int, LPVOID, DWORD, LPVOID)
_format_sid = function("advapi32.ConvertSidToStringSidW", BOOL, LPVOID, LPVOID)
_query_object = function("advapi32.GetSecurityInfo", DWORD, HANDLE, c_int, DWORD, *[LPVOID] * 5)
_parse_descriptor = function(
    "advapi32.ConvertStringSecurityDescriptorToSecurityDescriptorW",
    *(BOOL, LPCWSTR, DWORD, LPVOID, LPVOID),
)
_free = function("kernel32.LocalFree", DWORD, LPVOID)


class _Attributes(ctypes.Structure):
    """SECURITY_ATTRIBUTES."""

    _fields_ = (("size", DWORD), ("descriptor", LPVOID), ("is_inherited", BOOL))


def user() -> str:
    return _sid_in_token(_TOKEN_USER)


def integrity_level() -> str:
    """It is higher under "Run as administrator", and lower in a sandbox."""
    return _sid_in_token(_TOKEN_INTEGRITY_LEVEL)


def owner(handle: int) -> str | None:
    sid, descriptor = LPVOID(), LPVOID()
    wanted = (byref(sid), None, None, None, byref(descriptor))
    if _query_object(handle, _KERNEL_OBJECT, _OWNER, *wanted):
        return None
    try:
        return _sid_text(sid)
    finally:
        _free(descriptor)


@contextmanager
def owner_only() -> Iterator[int]:
    """The address of attributes that admit only this user, at this integrity level or above.

    Without the level, any of the user's programs could have an administrator's keeper work for it.
    """
    text = f"O:{user()}D:P(A;;FA;;;{user()})S:(ML;;NWNR;;;{integrity_level()})"
    descriptor = LPVOID()
    _parse_descriptor(text, _SDDL_REVISION, byref(descriptor), None)
    attributes = _Attributes(ctypes.sizeof(_Attributes), descriptor, False)
    try:
        yield ctypes.addressof(attributes)
    finally:
        _free(descriptor)


@functools.cache
def _sid_in_token(kind: int) -> str:
    token, found = HANDLE(), (LPVOID * 32)()  # a pointer to the SID, and then room for it
    _open_token(_THIS_PROCESS, _TOKEN_QUERY, byref(token))
    try:
        _query_token(token, kind, found, ctypes.sizeof(found), byref(DWORD()))
    finally:
        close_handle(token)
    return _sid_text(found[0])


def _sid_text(sid: object) -> str:
    text = LPWSTR()
    _format_sid(sid, byref(text))
    try:
        return text.value or ""
    finally:
        _free(text)
