"""The tiny checkpoints of every family, by name, and their model files."""

import atexit
import functools
import io
import json
import pkgutil
import shutil
import tempfile
from importlib import import_module
from pathlib import Path

from click.testing import CliRunner

from tests.families import makers
from tests.support.running import Finished
from vlmhost.cli import cli


@functools.cache
def all_makers():
    """Finding them imports torch."""
    found = pkgutil.iter_modules(makers.__path__, f"{makers.__name__}.")
    return {name: make for each in found for name, make in import_module(each.name).MAKERS.items()}


def edit_json(path, keys, value):
    document = section = json.loads(path.read_text())
    for key in keys[:-1]:
        section = section[key]
    section[keys[-1]] = value
    path.write_text(json.dumps(document))


@functools.cache
def seeded(name):
    """The folder of a family's checkpoint, made once a run. Copy it before changing it."""
    folder = Path(tempfile.mkdtemp(), name)
    atexit.register(shutil.rmtree, folder.parent)
    return all_makers()[name](folder)


def copy_of(name, parent):
    return shutil.copytree(seeded(name), parent / name)


class InProcess(Finished):
    """Like `running.vlmhost`, but torch and transformers are imported only once."""

    def __init__(self, *arguments, stdin=""):
        piped = io.BufferedReader(io.BytesIO(stdin.encode() if isinstance(stdin, str) else stdin))
        done = CliRunner().invoke(cli, list(map(str, arguments)), piped, catch_exceptions=False)
        self.status, self.stdout, self.stderr = done.exit_code, done.stdout, done.stderr


@functools.cache
def converted(name, weights="f16"):
    out = seeded(name).with_name(f"{name}-{weights}.gguf")
    InProcess("convert", seeded(name), "--weights", weights, "--out", out).ok()
    return out
