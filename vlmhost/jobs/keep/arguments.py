"""Which keeper a command goes to, guessed from its arguments.

Parsing them takes longer than all else that a caller does, and is left to the keeper. If the guess
is wrong, the model is loaded again. It cannot change an answer.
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

# Prefixes of the variables that Python, a runner or a driver reads only when it starts.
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


def keeper_name(arguments: list[str], confinement: list[object]) -> str:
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
            if name.startswith(_READ_AT_START)
            and name not in (VARIABLE, defaults.PDF_PASSWORD_VARIABLE)
        ),
        confinement,
    )
    return sha256(ascii(parts).encode()).hexdigest()[:16]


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
