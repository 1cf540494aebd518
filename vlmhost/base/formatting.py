"""Numbers and commands as they appear in messages."""

import re
import sys
from collections.abc import Iterable


def format_size(size: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:.{1 if size < 100 * scale else 0}f} {unit}"
    return f"{size:.0f} bytes"


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def format_time(seconds: float, decimals: int = 0) -> str:
    """As a player shows it, and as --from takes it: 1:05, or 1:02:03."""
    whole, part = divmod(int(seconds * 10**decimals + 1e-6), 10**decimals)
    hours, minutes = divmod(whole // 60, 60)
    start = f"{hours}:{minutes:02}" if hours else str(minutes)
    return f"{start}:{whole % 60:02}" + (f".{part:0{decimals}}" if decimals else "")


def shell_command(words: Iterable[str]) -> str:
    """For the user to paste. cmd knows no single quotes, and takes < and > for redirections."""
    if sys.platform == "win32":
        escaped = (word.replace('"', '\\"') for word in words)
        return " ".join(w if re.fullmatch(r"[\w./\\:-]+", w) else f'"{w}"' for w in escaped)
    import shlex

    return shlex.join(words)
