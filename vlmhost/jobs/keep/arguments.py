"""Which keeper a command goes to, from a glance at its arguments.

Parsing them takes longer than all else that a caller does, and is left to the keeper. A wrong
glance can therefore cost a loading of the model, but cannot change an answer.
"""

import os
import sys

from vlmhost.base import defaults

VARIABLE = "VLMHOST_KEEP"
KEEPER_COMMAND = "_keeper"  # `vlmhost _keeper SOCKET` is the keeper
ANSWER_COMMAND = "_answer"  # one answer for a chat or a watch

# The commands that a keeper runs, and the default model of each.
COMMANDS = {
    "ask": defaults.MODEL,
    "locate": defaults.MODEL,
    "read": defaults.READING_MODEL,
    ANSWER_COMMAND: defaults.MODEL,
}

# How the names begin of the variables that Python, a runner or a driver reads only when it starts.
_READ_AT_START = (
    *("VLMHOST_", "VKNN_", "ANDROID_", "ADB_", "HF_", "HOME", "XDG_CACHE_", "CXX", "LDFLAGS"),
    *("PYTHON", "LANG", "LC_", "LD_", "DYLD_", "VK_", "MESA_"),
)


def seconds(arguments: list[str]) -> float | None:
    """What --keep or the variable asks for. A mistake counts as 0: the parser will explain it."""
    text = _value(arguments, "--keep")
    if text is None and not (text := os.environ.get(VARIABLE)):
        return None
    try:
        return max(0.0, float(text))
    except ValueError:
        return 0.0


def keeper_name(arguments: list[str]) -> str:
    """There is one keeper for each model, device, installation and surroundings."""
    from hashlib import sha256

    model = _value(arguments, "--model", "-m") or COMMANDS[arguments[0]]
    parts = (
        os.path.realpath(model) if os.path.exists(model) else model.lower(),
        _value(arguments, "--serial", "-s"),
        "--local" in arguments,
        sys.prefix,
        sys.version,
        __file__,
        sorted(
            (name, value)
            for name, value in os.environ.items()
            if name.startswith(_READ_AT_START) and name != VARIABLE
        ),
        _confinement(),
    )
    return sha256(ascii(parts).encode()).hexdigest()[:16]


def descriptors(arguments: list[str]) -> list[int]:
    """The open files that they name, such as the /dev/fd/63 which a shell makes of <(...)."""
    numbers = (argument.rpartition("/fd/") for argument in arguments)
    named = {
        int(last) for _, found, last in numbers if found and last.isdecimal() and len(last) < 9
    }
    return sorted(number for number in named if number > 2 and os.path.exists(f"/dev/fd/{number}"))


def _confinement() -> list[object]:
    """What a process may see and use. A keeper has that from the caller that started it."""
    parts: list[object] = [os.getgid(), os.getgroups(), os.getpriority(os.PRIO_PROCESS, 0)]
    if sys.platform == "linux":
        spaces = (f"/proc/self/ns/{name}" for name in ("mnt", "net", "pid", "user"))
        parts += [os.readlink(space) for space in spaces if os.path.lexists(space)]
        parts.append(sorted(os.sched_getaffinity(0)))
    return parts


def _value(arguments: list[str], flag: str, short_flag: str | None = None) -> str | None:
    value = None
    remaining = iter(arguments)
    for argument in remaining:
        if argument == "--":
            break
        if argument in (flag, short_flag):
            value = next(remaining, "")
        elif argument.startswith(f"{flag}="):
            value = argument.partition("=")[2]
        elif short_flag and argument.startswith(short_flag):
            value = argument.removeprefix(short_flag)
    return value
