"""Dependencies that only some users need."""

import re
import sys
from importlib.util import find_spec
from pathlib import Path

from vlmhost.base.errors import InputError
from vlmhost.base.formatting import shell_command

_PROJECT_FILE = Path(__file__).parents[2] / "pyproject.toml"  # which only a clone has


def require_extra(extra: str, *modules: str) -> None:
    """Each extra has the name of the command or option that needs it."""
    if not all(map(find_spec, modules)):
        names = " and ".join(filter(None, [", ".join(modules[:-1]), modules[-1]]))
        raise InputError(f"{extra} needs {names}. {how_to_install(extra)}")


def how_to_install(extra: str) -> str:
    """The command that adds this extra, and what of it cannot be had on this computer.

    An installed copy names the extra's own packages. The wheel or clone that it came from may be
    gone, and `vlmhost[extra]` could fetch a stranger's package of that name.
    """
    from packaging.requirements import Requirement

    packages, lacking = [], []
    for each in map(Requirement, _requirements(extra)):
        if not each.marker or each.marker.evaluate():
            packages.append(f"{each.name}{each.specifier}")
        elif each.marker.evaluate({"python_version": "3.11"}):
            python = f"Python {sys.version_info.major}.{sys.version_info.minor}"
            lacking.append(f"There is no {each.name} for {python} yet: use an older Python.")
        else:
            lacking.append(f"There is no {each.name} for this system.")
    if lacking and not packages:
        return " ".join(lacking)
    if _PROJECT_FILE.is_file() or not packages:
        command = f"In vlmhost's clone, run: {shell_command(['pip', 'install', f'.[{extra}]'])}"
    else:
        command = f"Run: {shell_command([sys.executable, '-m', 'pip', 'install', *packages])}"
    return " ".join([*lacking, command])


def _requirements(extra: str) -> list[str]:
    """Each keeps its other conditions, such as a platform."""
    from importlib import metadata

    try:
        lines = metadata.requires("vlmhost") or []
    except metadata.PackageNotFoundError:
        return []
    pattern = rf"(.+?)(?:;| and) extra == ['\"]{re.escape(extra)}['\"]"
    return [found[1] for line in lines if (found := re.fullmatch(pattern, line))]
