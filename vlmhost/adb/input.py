"""Taps, swipes, keys and text, through Android's `input`. Points are in the display's pixels."""

import re
import string
import unicodedata
from collections.abc import Iterable

from vlmhost.adb.shell import Link
from vlmhost.base.errors import DeviceError, InputError

Point = tuple[int, int]

MAX_TEXT = 10_000  # characters
# All key events of one `input text` have the same time, and Android drops those over 10 s old.
_PIECE = 50
_KEYS_AT_ONCE = 200

# The text comes on stdin, since the adb server and adbd can log a command.
_TYPE_LINES = 'while IFS= read -r piece; do input text "$piece" </dev/null || exit; done'

# `input` takes an unknown name for KEYCODE_UNKNOWN, and reports nothing.
_KEYS = {
    *("BACK", "HOME", "APP_SWITCH", "MENU", "SEARCH", "NOTIFICATION", "POWER", "SLEEP", "WAKEUP"),
    *("ENTER", "TAB", "SPACE", "ESCAPE", "DEL", "FORWARD_DEL", "CUT", "COPY", "PASTE"),
    *("MOVE_HOME", "MOVE_END", "PAGE_UP", "PAGE_DOWN", "CAMERA", "CALL", "ENDCALL"),
    *(f"DPAD_{name}" for name in ("UP", "DOWN", "LEFT", "RIGHT", "CENTER")),
    *(f"VOLUME_{name}" for name in ("UP", "DOWN", "MUTE")),
    *(f"MEDIA_{name}" for name in ("PLAY", "PAUSE", "PLAY_PAUSE", "STOP", "NEXT", "PREVIOUS")),
}
_KEY_ALIASES = {"BACKSPACE": "DEL", "RECENTS": "APP_SWITCH"}


def tap(link: Link, point: Point) -> None:
    _send(link, "tap", f"input tap {point[0]} {point[1]}")


def swipe(link: Link, start: Point, end: Point, milliseconds: int) -> None:
    _send(link, "swipe", f"input swipe {start[0]} {start[1]} {end[0]} {end[1]} {milliseconds}")


def press(link: Link, *keys: str | int) -> None:
    codes = [key_code(key) for key in keys]
    for at in range(0, len(codes), _KEYS_AT_ONCE):
        _send(link, "press a key", f"input keyevent {' '.join(codes[at : at + _KEYS_AT_ONCE])}")


def key_code(key: str | int) -> str:
    """What `input keyevent` takes for a key's name, in any case, or for its number."""
    if isinstance(key, int) and key > 0:
        return str(int(key))
    name = re.sub("[ -]", "_", str(key).upper()).removeprefix("KEYCODE_")
    name = _KEY_ALIASES.get(name, name)
    if name in _KEYS or name in set(string.ascii_uppercase + string.digits):
        return f"KEYCODE_{name}"
    raise InputError(
        f"There is no key {key!r}. Give the number of a KeyEvent's code, a letter, a digit, or one "
        f"of: {', '.join(sorted(_KEYS)).lower()}."
    )


def type_text(link: Link, text: str) -> None:
    """Into whatever has the focus."""
    check_typable(text)
    if text:
        _send(link, "type", _TYPE_LINES, ["".join(f"{each}\n" for each in pieces(text)).encode()])


def check_typable(text: str) -> None:
    """The message quotes nothing of the text, which may be a password."""
    if not isinstance(text, str):
        raise InputError(f"Nothing was typed: give a str, not {type(text).__name__}.")
    if len(text) > MAX_TEXT:
        raise InputError(f"Nothing was typed: the text is over {MAX_TEXT:,} characters. Split it.")
    if not (other := re.search("[^ -~]", text)):
        return
    if other[0] in "\r\n\t":
        cause = "is a line break or a tab, which can submit a form or leave the field"
        remedy = "Type the parts one by one, and press Enter or Tab between them"
    else:
        kind = "a control code" if unicodedata.category(other[0]) == "Cc" else "outside ASCII"
        cause = f"is {kind}, and Android's `input text` cannot type that"
        remedy = "Use printable ASCII"
    raise InputError(f"Nothing was typed: character {other.start() + 1} {cause}. {remedy}.")


def pieces(text: str) -> list[str]:
    """An argument for each `input text`. It types %s as a space, and has no escape for that."""
    return [
        part[at : at + _PIECE].replace(" ", "%s")
        for part in re.split("(?<=%)(?=s)", text)
        for at in range(0, len(part), _PIECE)
    ]


def _send(link: Link, action: str, script: str, stdin: Iterable[bytes] = ()) -> None:
    done = link.run(f"{script} 2>&1", stdin)
    if done.status or "Exception" in done.stdout:  # old versions exit with 0 all the same
        lines = done.stdout.splitlines() or [f"status {done.status}"]
        cause = next((line for line in lines if "Exception:" in line), lines[0])
        raise DeviceError(
            f"Cannot {action} on {link.serial} ({cause[:300]}). Some phones need "
            '"USB debugging (Security settings)" in their developer options.'
        )
