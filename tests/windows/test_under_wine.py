"""The installed wheel, with a Python for Windows under wine. Linux gives the right answers."""

import json
import platform
import re
import shutil

import pytest

from tests.support import wine
from tests.support.running import CAT, COFFEE, ROOT, vlmhost
from tests.support.wine import DRIVE_C, windows_path
from vlmhost.models.store import ModelFile

pytestmark = [
    pytest.mark.matrix,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="wine runs x86-64 programs"),
]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    with wine.booted() as windows:
        windows.install(tmp_path_factory.mktemp("wheel"))
        windows.cross_build("host")


@pytest.fixture
def windows(installed, rig):
    """Its adb server is the rig's, and it has no other network."""
    with wine.booted(rig.prefix) as windows:
        yield windows


@pytest.fixture
def phone(rig, windows):
    windows.cross_build("static-arm64")
    return rig.add(android="arm64-v8a", cpu="cortex-a76")


@pytest.fixture
def on_drive_c():
    folder = DRIVE_C / "results"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder


def test_the_tests_for_windows_itself(windows):
    done = windows.python(
        *("-m", "pytest", "-p", "no:cacheprovider", "tests/windows/on_windows"),
        cwd=ROOT,
        timeout=3600,
    )
    assert done.status == 0, done.stdout + done.stderr


def test_ask_chat_and_batch_on_a_phone(rig, windows, phone, tiny, reference, on_drive_c):
    (asked,) = windows.vlmhost("ask", *tiny, "--json", "-i", CAT, "What?").ok().records
    assert asked["device"] == phone.serial
    reference.assert_same_record([("user", "What?", CAT)], asked)
    assert (phone.ddir / "vknn_vlm").read_bytes()[:4] == b"\x7fELF"

    chat = ["chat", *tiny, "--json"]
    ids = windows.vlmhost(*chat, stdin=f"/img {windows_path(CAT)}\r\nWhat?\r\nWhy?\r\n").ids
    assert ids == vlmhost(*chat, "--local", stdin=f"/img {CAT}\nWhat?\nWhy?\n").ids

    # The pictures are on Z:, and no relative path leads there from C:.
    batch = ["batch", CAT, COFFEE, *tiny, "--prompt=What?", r"--out=C:\results\r.jsonl"]
    for _ in range(2):  # the second finds all done
        windows.vlmhost(*batch, r"--report=C:\results\r.html").ok()
    records = [json.loads(line) for line in (on_drive_c / "r.jsonl").read_bytes().splitlines()]
    assert [each["device"] for each in records] == [phone.serial] * 2
    assert asked["text"] in [each["text"] for each in records]


def test_a_model_is_kept_on_a_phone(windows, phone, tiny, reference):
    # In one program, because under wine the keeper holds on to that program's stderr.
    script = """if True:
        import subprocess, sys
        vlmhost = [sys.executable, "-m", "vlmhost"]
        for _ in range(2):
            subprocess.run([*vlmhost, *sys.argv[1:]], check=True)
        subprocess.run([*vlmhost, "clean"], check=True, stdout=subprocess.DEVNULL)"""
    done = windows.python("-c", script, "ask", *tiny, "--keep=600", "--json", "-i", CAT, "What?")
    first, second = done.ok().records
    assert (first["timings"]["load_ms"] > 0, second["timings"]["load_ms"]) == (True, 0)
    assert second["device"] == phone.serial
    reference.assert_same_record([("user", "What?", CAT)], second)
    assert "Stopped the kept" in done.stderr
    assert not phone.files()


def test_doctor_finds_the_phone(windows, phone):
    assert phone.serial in windows.vlmhost("doctor").ok().stdout


def test_doctor_measures_this_computer(windows, model, on_drive_c):
    script = f"""if True:
        import vlmhost.__main__, vlmhost.jobs.doctor.report as report
        report.BENCHMARK_MODEL = {windows_path(model)!r}
        vlmhost.__main__.main()"""
    windows.python("-c", script, "doctor", r"--report=C:\results\report.txt").ok()
    page = (on_drive_c / "report.txt").read_text()
    assert re.search(r"ABI +AMD64", page)
    assert float(re.search(r"decode of 64, tok/s +(\S+)", page)[1]) > 0


@pytest.mark.parametrize("isa", ["portable", "avx2", ""])
def test_the_ids_are_those_of_linux(windows, model_q8, isa):
    question = ["ask", "--local", "--backend=cpu", "-m", model_q8, "-n40", "--json"]
    question += ["--precision=low", "-i", CAT, "What?"]
    env = {"VKNN_ISA": isa} if isa else {}  # or else the best that this CPU has
    assert windows.vlmhost(*question, env=env).ids == vlmhost(*question, env=env).ids


def test_q4_is_calibrated(windows, checkpoint, tmp_path):
    out = tmp_path / "q4.gguf"
    done = windows.vlmhost("convert", checkpoint, "--weights=q4", "--out", out).ok()
    assert "Calibrating" in done.stderr
    assert ModelFile(out).info.metadata["vknn.calibrated"] == 1
    assert list(tmp_path.iterdir()) == [out]


def test_without_the_right_to_make_links_a_checkpoint_is_stored_once(installed, hub, checkpoint):
    # Wine's CreateSymbolicLink reports success and does nothing, so Windows' refusal is put in.
    script = """if True:
        import os, vlmhost.__main__
        def refuse(*_, **__):
            raise OSError(0, "A required privilege is not held by the client", None, 1314)
        os.symlink = refuse
        vlmhost.__main__.main()"""
    hub.repositories["someone/tiny"] = checkpoint
    home = hub.env["HF_HOME"]
    env = hub.env | {"HF_HOME": windows_path(home)}
    env |= {"HF_HUB_ETAG_TIMEOUT": 60, "HF_HUB_DOWNLOAD_TIMEOUT": 60}  # Windows takes no huge ones
    with wine.booted() as windows:
        out = ["--out", home.with_name("m.gguf")]
        windows.python("-c", script, "convert", "someone/tiny", *out, env=env).ok()
    sizes = [path.stat().st_size for path in home.rglob("*")]
    assert sizes.count((checkpoint / "model.safetensors").stat().st_size) == 1
