"""`vlmhost doctor --report`: what the page says, and what it must never say."""

import getpass
import re
import signal
import socket
import sys
from pathlib import Path

import pytest

from tests.support import gpu
from tests.support.running import OFFLINE, ROOT, Finished, eventually, vlmhost
from vlmhost.accelerators import android_packages
from vlmhost.adb import hardware
from vlmhost.jobs.doctor.privacy import Redactor

PIXEL_6_CORES = [(160, 1803000, "0xd05")] * 4 + [(498, 2253000, "0xd0b")] * 2
PIXEL_6_CORES += [(1024, 2802000, "0xd44")] * 2
PIXEL_6_FEATURES = "fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp asimddp"
PIXEL_6 = """machine=aarch64
abi=arm64-v8a
model=Pixel 6
api=34
vulkan=mali
MemTotal:        7787364 kB
MemAvailable:    1412004 kB
GLES: ARM, Mali-G78, OpenGL ES 3.2 v1.r44p0-01eac0
ro.product.manufacturer=Google
ro.soc.manufacturer=Google
ro.soc.model=Tensor
ro.board.platform=gs101
ro.build.version.release=14
ro.build.id=AP2A.240805.005
ro.build.version.security_patch=2024-08-05
ro.serialno=1A2B3C4D5E6F
ro.boot.serialno=
kernel=5.10.198-android13-4-built-by-its-owner
page_size=4096
wake_lock=0
Cpus_allowed_list:\t0-7
""" + "".join(
    f"core={n},{capacity},{clock}\nprocessor\t: {n}\nFeatures\t: {PIXEL_6_FEATURES}\n"
    f"CPU implementer\t: 0x41\nCPU part\t: {part}\n\n"
    for n, (capacity, clock, part) in enumerate(PIXEL_6_CORES)
)


def with_benchmark_of(model, *statements):
    """The command line, with a model that keeps the report's benchmark short."""
    lines = [
        "from vlmhost.__main__ import main; from vlmhost.jobs.doctor import report",
        f"report.BENCHMARK_MODEL = {str(model)!r}",
        *statements,
        "main()",
    ]
    return [sys.executable, "-c", "\n".join(lines)]


def assert_anonymous(page, *secrets):
    for secret in (getpass.getuser(), socket.gethostname(), *secrets):
        assert not re.search(rf"\b{re.escape(secret)}\b", page), secret
    for folder in (Path.home(), ROOT, "/tmp/pytest", "127.0.0."):
        assert str(folder) not in page


def sections(path):
    _, *parts = re.split(r"== (.*) ==", path.read_text())
    return dict(zip(parts[::2], parts[1::2], strict=True))


def test_the_hardware_of_a_pixel_6():
    assert hardware.describe(PIXEL_6) == {
        "model": "Google Pixel 6",
        "SoC": "Google Tensor, gs101",
        "Android": "version 14, API 34, build AP2A.240805.005, security patch 2024-08-05",
        "ABI": "arm64-v8a",
        "kernel": "5.10.198-android13",
        "page size": "4096",
        "cores": "4 x capacity 160, 1.80 GHz, part 0x41:0xd05\n"
        "2 x capacity 498, 2.25 GHz, part 0x41:0xd0b\n"
        "2 x capacity 1024, 2.80 GHz, part 0x41:0xd44",
        "allowed cores": "0-7",
        "CPU features": PIXEL_6_FEATURES,
        "memory": "8.0 GB, 1.4 GB free",
        "GPU": "Mali-G78",
        "GPU driver": "OpenGL ES 3.2 v1.r44p0-01eac0",
        "wake lock": "no",
    }
    assert hardware.describe("") == {}


@pytest.fixture
def redact(monkeypatch):
    monkeypatch.setenv("HOME", "/home/someone")
    monkeypatch.setenv("LOGNAME", "someone")
    monkeypatch.setenv("VLMHOST_CACHE", "/home/someone/.cache/vlmhost")
    monkeypatch.setenv("ADB_SERVER_SOCKET", "tcp:lab.example.org:5037")
    monkeypatch.setattr(socket, "gethostname", lambda: "Their-MacBook.local")
    redactor = Redactor()
    redactor.hide_serial("R58M12ABCDE", "device 1")
    redactor.hide_serial("192.0.2.20:5555", "device 2")
    redactor.hide_serial("their-phone.lan:5555", "device 3")
    return redactor.redact


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        ("The link to R58M12ABCDE was lost.", "The link to device 1 was lost."),
        ("192.0.2.20:5555 gpu, via 192.0.2.1.", "device 2 gpu, via <address>."),
        ("their-phone.lan:5555 is their-phone", "device 3 is <host>"),
        ("at [fe80::1c2b:3aff:fe4d:5e6f%en0]:5555", "at [<address>]:5555"),
        ("at 2001:db8::7: refused", "at <address>: refused"),
        ("no adb-9XYZ-aB3dEf._adb-tls-connect._tcp", "no <serial>"),
        ("the server at lab.example.org:5037", "the server at <host>:5037"),
        ("Someone@their-macbook", "<user>@<host>"),
        ("see /home/someone/.cache/vlmhost/builds/build.log", "see <cache>/builds/build.log"),
        ("in /home/someone/Tax 2024/ndk: denied", "in <path>: denied"),
        ("Cannot read /mnt/someone/Their Firm/x.cpp.", "Cannot read <path>."),
        ("-I/srv/their-firm/include", "-I<path>"),
        ("Error('C:\\\\Users\\\\Their Name\\\\x')", "Error('<path>')"),
        ("proxy http://them:secret@proxy.corp:3128 failed", "proxy http://<host> failed"),
        ("free for /data/local/tmp/theirs", "free for <path>"),
    ],
)
def test_what_is_hidden(redact, text, redacted):
    assert redact(text) == redacted


@pytest.mark.parametrize(
    "text",
    [
        "OpenGL ES 3.2 V@0615.65.1.2 (GIT@663be55) (Date:11/06/19) at 12:30:45",
        "Adreno (TM) 740, driver 512.744.12.0, 31.5 tok/s, part 0x41:0xd05",
        '"/data/local/tmp/vknn/vknn_vlm": /system/lib64/libvulkan.so lacks std::abs',
        "https://developer.android.com/studio/terms",
        "https://dl.google.com/android/repository/android-ndk-r27d-linux.zip",
        android_packages.TERMS,
        android_packages.PACKAGES[0].url,
    ],
)
def test_what_a_reader_needs_is_kept(redact, text):
    assert redact(text) == text


@pytest.mark.slow
def test_a_report_with_no_phone(runner, tmp_path):
    report = tmp_path / "report.txt"
    done = vlmhost("doctor", "--report", report, prefix=OFFLINE).ok()
    assert f"Wrote {report}" in done.stderr
    page = report.read_text()
    assert page.startswith("vlmhost-report 1\n")
    assert list(sections(report)) == ["This computer"]
    assert "synthetic:smolvlm2-256m" in page
    assert float(re.search(r"decode of 64, tok/s +(\S+)", page)[1]) > 0
    assert "CPU features" in page
    assert_anonymous(page)


@pytest.mark.matrix
def test_a_report_has_the_verdict_and_the_gpus_speed(runner, model, tmp_path):
    (tmp_path / "builds").symlink_to(Path(runner).parents[1])
    env = gpu.shim(hardware=1, baseline=1) | {"VLMHOST_CACHE": tmp_path}
    options = {"env": env, "prefix": OFFLINE, "program": with_benchmark_of(model)}
    vlmhost("doctor", "--report", tmp_path / "report.txt", **options).ok()
    page = (tmp_path / "report.txt").read_text()
    assert re.search(r"Self-test\n(  .*\n)*  gpu +llvmpipe", page)
    assert "decoder: cpu (" in page
    assert "decoder: vulkan (llvmpipe" in page


def test_each_of_several_phones_is_reported_whatever_fails(rig, model, tmp_path):
    healthy, read_only, old, gone = (rig.add() for _ in range(4))
    read_only.control("remount", "ro")
    old.impersonate(
        {"ro.product.cpu.abi": "armeabi-v7a", "ro.serialno": "ZY22ABC", "ro.build.id": "ZY22ABC"},
        "GLES: Qualcomm, Adreno (TM) 306, OpenGL ES 3.0",
    )
    gone.control("unplug")
    eventually(lambda: gone.state == "offline")
    report = tmp_path / "report.txt"
    done = rig.vlmhost("doctor", "--json", "--report", report, program=with_benchmark_of(model))
    assert (done.status, done.records[0]["ok"]) == (1, False)

    def section_of(phone):
        return sections(report)["Device " + re.search(rf"{phone.serial}, .* (\d)", done.stderr)[1]]

    assert "gets the host build" in section_of(healthy)
    assert "decode of 64" in section_of(healthy)
    assert "fail" not in section_of(healthy)
    assert re.search(
        r"fail +device \d cpu benchmark +Cannot write .*Read-only", section_of(read_only)
    )
    assert "Adreno (TM) 306" in section_of(old)
    assert "needs 64-bit" in section_of(old)
    assert re.search(r"fail +device \d +it is offline", sections(report)["This computer"])
    assert_anonymous(report.read_text(), "ZY22ABC")
    assert not [name for name in healthy.files() if model.name in name]


def test_an_internal_error_is_reported_and_a_deployed_model_stays(rig, phone, model, tmp_path):
    rig.vlmhost("deploy", "-m", model).ok()
    broken = with_benchmark_of(
        model, "report.hardware.describe = lambda _: open(report.__file__ + 'x')"
    )
    assert rig.vlmhost("doctor", "--report", tmp_path / "report.txt", program=broken).status == 1
    page = (tmp_path / "report.txt").read_text()
    assert "internal error: FileNotFoundError" in page
    assert re.search(r"report.py:\d+ in _examine_device", page)
    assert "decode of 64" in page
    assert_anonymous(page)
    assert (phone.ddir / model.name).exists()


def test_ctrl_c_leaves_a_page_that_names_the_step(rig, phone, tmp_path):
    phone.install("dumpsys", "touch /data/local/tmp/asked; sleep 600")
    process = rig.start("doctor", "--report", tmp_path / "report.txt")
    eventually(lambda: "asked" in phone.files())
    process.send_signal(signal.SIGINT)
    assert Finished(process).status == 130
    assert "Ctrl-C stopped the step: device 1 hardware." in (tmp_path / "report.txt").read_text()


def test_an_unwritable_report_is_refused_at_once(tmp_path):
    vlmhost("doctor", "--report", tmp_path / "no/report.txt", prefix=OFFLINE).refused(
        2, "no/report"
    )
