"""The wheel with its extras on a new Python, which is offered dependencies that 3.11 is not."""

import asyncio
import functools
import json
import os
import shutil
import sys
import tomllib

import pytest
from mcp import Client, StdioServerParameters

from tests.jobs.serve.test_serve import serving, user
from tests.support import native
from tests.support.documents import make_pdf
from tests.support.running import CAT, ROOT, start, vlmhost
from tests.support.videos import numbered, write_video

pytestmark = pytest.mark.slow

NEWEST = "3.14"  # the newest for which all extras have wheels: see the markers in pyproject.toml
LEFT_OUT = {"verify", "test", "dev"}  # torch would bring gigabytes of CUDA
OPTIONS = ["--local", "--backend=cpu"]


@pytest.fixture(scope="module")
def program(tmp_path_factory, runner):
    """The installed command. It finds the runner that is built already."""
    folder = tmp_path_factory.mktemp("newest")
    native.run([ROOT / "scripts/conda-env", folder / "python", f"python={NEWEST}", "pip"])
    native.run([sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT])
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = ",".join(project["optional-dependencies"].keys() - LEFT_OUT)
    (wheel,) = folder.glob("*.whl")
    pip = [folder / "python/bin/python", "-m", "pip", "install", "--no-compile"]
    native.run([*pip, "--only-binary=:all:", f"{wheel}[{extras}]"], PYTHONPATH="")
    yield ["env", "PYTHONPATH=", str(folder / "python/bin/vlmhost")]
    shutil.rmtree(folder)


@pytest.mark.parametrize("kind", ["picture", "PDF", "video"])
def test_it_converts_and_answers_as_here(program, checkpoint, tiny, tmp_path, kind):
    given = {
        "picture": lambda: ["--image", CAT],
        "PDF": lambda: ["--image", make_pdf(tmp_path / "a.pdf")],
        "video": lambda: ["--video", write_video(tmp_path / "a.mp4", numbered(20))],
    }[kind]()
    question = ["ask", *OPTIONS, *tiny, *given, "--json", "What?"]
    converting = ["-m", shutil.copytree(checkpoint, tmp_path / "checkpoint"), "--weights=f16"]
    there = vlmhost(*question, *converting * (kind == "picture"), program=program)
    assert there.ids == vlmhost(*question).ids


def test_it_serves(program, tiny, session):
    with serving(*OPTIONS, *tiny, start=functools.partial(start, program=program)) as server:
        assert server.text(user("What?", CAT)) == session.ask("What?", [CAT], max_tokens=12).text


def test_it_is_an_mcp_server(program, model, session, rig, phone):
    phone.install("screencap", "cat /data/local/tmp/shown.png")
    shutil.copy(CAT, phone.tmp / "shown.png")
    words = [*rig.prefix, *program, "mcp", *OPTIONS, "-m", model, "--precision=high"]
    command, *rest = map(str, words)

    async def ask():
        server = StdioServerParameters(command=command, args=rest, env=dict(os.environ))
        async with Client(server) as client:
            return await client.call_tool("ask", {"question": "What?", "max_tokens": 12})

    result = asyncio.run(ask())
    assert not result.is_error, result.content
    expected = session.ask("What?", [CAT], max_tokens=12).text
    assert json.loads(result.content[0].text)["text"] == expected
