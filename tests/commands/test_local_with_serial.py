"""--local with --serial: that phone's screen and files, and this computer's model."""

import shutil
import sys

import pytest

from tests.support.running import CAT, ROOT

MODEL = ROOT / "tests/stored/model-v1.gguf"


@pytest.fixture
def named(rig):
    """The second of two phones. The first has no picture to give."""
    rig.add().install("screencap", "exit 1")
    phone = rig.add()
    shutil.copy(CAT, phone.tmp / "cat.png")
    phone.install("screencap", "cat /data/local/tmp/cat.png")
    return phone


def test_each_command(rig, named, keepers):
    for line in [
        "ask --screen",
        "ask --screen --keep=60",
        "chat --once --keep=60 -i device:/data/local/tmp/cat.png",
        "watch --screen --timeout=0",
        "batch device:/data/local/tmp/cat.png",
    ]:
        flags = ["--local", "-s", named.serial, "-m", MODEL, "-n1", "--json"]
        (record,) = rig.vlmhost(*line.split(), *flags).ok().records
        assert record["device"] == "local"
    assert [path.name for path in named.tmp.iterdir()] == ["cat.png"]


def test_a_session(rig, named):
    session = f"vlmhost.Session({str(MODEL)!r}, local=True, serial={named.serial!r})"
    script = f"import vlmhost; s = {session}; print(s.ask('', [s.screen()]).to_dict()['device'])"
    assert rig.vlmhost("-c", script, program=[sys.executable]).ok().stdout == "local\n"
