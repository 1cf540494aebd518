"""Which tests need Linux's rigs, and which need at least a POSIX system.

That is read from the source of a test, of its fixtures, and of all helpers and constants in
`tests/` that those name. So no list has to be kept. A test may also carry a marker of its own.
"""

import functools
import inspect
import re
from types import ModuleType

_SIGNS = {
    "linux": re.compile(
        r"\b(Rig|unshare|prlimit|RLIMIT_AS|ru_maxrss|sched_[gs]etaffinity|taskset|qemu|LD_PRELOAD"
        r"|vulkan|openvino|qnn|jq)\b|/proc/|/sys/|/dev/(full|shm)|/usr/(lib|share)|tests/rigs"
    ),
    "posix": re.compile(
        r"\b(pexpect|pty|fcntl|termios|resource|mkfifo|killpg|gete?uid|umask|chmod|st_mode|AF_UNIX"
        r"|SIG[A-Z]{3,5}|symlink(_to)?|bash|LC_ALL|XDG_\w+|pass_fds|preexec_fn)\b"
        r'|"sh"|/bin/|/dev/|shell=True'
    ),
}


def markers_of(item, conftest):
    """Whatever needs Linux needs POSIX."""
    if item.path.parent.name == "native" or item.get_closest_marker("linux"):
        return {"linux", "posix"}
    namespace = vars(conftest) | vars(item.module)
    fixtures = [namespace[name] for name in item.fixturenames if callable(namespace.get(name))]
    found = set().union(*(_needs(inspect.unwrap(each)) for each in (item.function, *fixtures)))
    return found | {"posix"} if found else found


@functools.cache
def _needs(start):
    texts, seen, waiting = [], set(), [start]
    while waiting:
        if id(thing := waiting.pop()) not in seen:
            seen.add(id(thing))
            text, named = _read(thing)
            texts.append(text)
            waiting += named
    return {marker for marker, signs in _SIGNS.items() if any(map(signs.search, texts))}


def _read(thing):
    """Its text, and what that names."""
    if isinstance(thing, str | list | tuple | dict):
        return repr(thing), []
    return _read_code(inspect.unwrap(thing)) if _is_ours(thing) else ("", [])


@functools.cache
def _read_code(code):
    text, module = inspect.getsource(code), inspect.getmodule(code)
    words = set(re.findall(r"\w+", text))
    named = [value for name, value in vars(module).items() if name in words]
    for helpers in [each for each in named if isinstance(each, ModuleType) and _is_ours(each)]:
        named += [value for name, value in vars(helpers).items() if name in words]
    return text, [each for each in named if not isinstance(each, ModuleType)]


def _is_ours(thing):
    if isinstance(thing, ModuleType):
        return thing.__name__.startswith("tests.")
    is_code = inspect.isclass(thing) or (
        callable(thing) and inspect.isfunction(inspect.unwrap(thing))
    )
    return is_code and thing.__module__.startswith("tests.")
