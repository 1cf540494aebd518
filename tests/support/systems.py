"""Which tests need Linux's rigs, and which need at least a POSIX system.

That is read from the source of a test, of its fixtures, and of all helpers and constants in
`tests/` that those name. So no list has to be kept. A test may also carry a marker of its own.
"""

import functools
import inspect
import re
from types import ModuleType

from tests.support.running import ROOT

_SIGNS = {
    "linux": re.compile(
        r"\b(Rig|unshare|prlimit|RLIMIT_AS|ru_maxrss|sched_[gs]etaffinity|taskset|qemu|LD_PRELOAD"
        r"|vulkan|openvino|qnn|jq)\b|/proc/|/sys/|/dev/(full|shm)|/usr/(lib|share)|tests/rigs"
    ),
    "posix": re.compile(
        r"\b(pexpect|pty|fcntl|termios|resource|mkfifo|killpg|gete?uid|umask|chmod|st_mode|AF_UNIX"
        r"|SIG[A-Z]{3,5}|symlink(_to)?|bash|LC_ALL|XDG_\w+|pass_fds|preexec_fn)\b"
        r'|"sh"|/bin/sh|/dev/|shell=True'
    ),
}


def markers_of(item, conftest):
    """Whatever needs Linux needs POSIX."""
    if item.path.is_relative_to(ROOT / "tests/windows/on_windows"):
        return set()
    if item.path.is_relative_to(ROOT / "tests/native") or item.get_closest_marker("linux"):
        return {"linux", "posix"}
    namespace = vars(conftest) | vars(item.module)
    fixtures = [namespace[name] for name in item.fixturenames if callable(namespace.get(name))]
    found = set().union(*(_needs(inspect.unwrap(each)) for each in (item.function, *fixtures)))
    return found | {"posix"} if found else found


@functools.cache
def _needs(start):
    """A class's method counts once something names it."""
    texts, words, methods, seen, waiting = [], set(), [], set(), [start]
    while waiting:
        thing = waiting.pop()
        if isinstance(thing, str | list | tuple | dict):
            texts.append(repr(thing))
        elif _is_ours(thing) and thing not in seen:
            seen.add(thing)
            if inspect.isclass(thing):
                waiting += thing.__bases__
                methods += [(name, _function_of(each)) for name, each in vars(thing).items()]
            else:
                text, named = _read(inspect.unwrap(thing))
                texts.append(text)
                words.update(re.findall(r"\w+", text))
                waiting += named
        if not waiting:
            used = (each for name, each in methods if name in words or name.startswith("__"))
            waiting = [each for each in used if _is_ours(each) and each not in seen]
    return {marker for marker, signs in _SIGNS.items() if any(map(signs.search, texts))}


def _function_of(member):
    return member.fget if isinstance(member, property) else member


@functools.cache
def _read(function):
    """Its source, and what that names."""
    text = inspect.getsource(function)
    words = set(re.findall(r"\w+", text))
    named = [value for name, value in function.__globals__.items() if name in words]
    for module in [each for each in named if isinstance(each, ModuleType)]:
        if module.__name__.startswith("tests."):
            named += [value for name, value in vars(module).items() if name in words]
    return text, named


def _is_ours(thing):
    if inspect.isclass(thing):
        return thing.__module__.startswith("tests.")
    function = inspect.unwrap(thing) if callable(thing) else None
    is_written = inspect.isfunction(function) and function.__code__.co_filename.endswith(".py")
    return is_written and function.__module__.startswith("tests.")
