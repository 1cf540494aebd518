"""Choosing and examining a device, behind a real adb server."""

import sys

import pytest

from tests.support.running import CAT, Finished, eventually
from vlmhost.adb import facts, server

# The rig's adbd cannot ask for authorisation, so this stands in for a phone that does: it answers
# whatever the real adb server sends with another challenge.
LOCKED_PHONE = """
import socket, struct
listener = socket.create_server(("127.0.0.1", 5999))
print(flush=True)
phone, _ = listener.accept()
auth = int.from_bytes(b"AUTH", "little")
while header := phone.recv(24, socket.MSG_WAITALL):
    command, kind, _, length, *_ = struct.unpack("<6I", header)
    phone.recv(length, socket.MSG_WAITALL)
    if (command, kind) != (auth, 3):  # the public key, upon which a phone asks its user
        phone.sendall(struct.pack("<6I", auth, 1, 0, 20, 0, auth ^ 0xFFFFFFFF) + bytes(20))
"""


def device_of(done):
    return done.ok().records[0]["device"]


def test_the_answer_is_the_same_there_and_no_picture_stays(rig, phone, tiny, ask):
    question = ["--json", "--split", "-i", CAT, 'it\'s "$HOME"; `reboot`', "--prompt", "More"]
    done = rig.vlmhost("ask", *tiny, *question)
    assert done.ids == ask(*question).ids
    assert device_of(done) == phone.serial
    assert f"Using the device {phone.serial}" in done.stderr
    assert [name for name in phone.files() if ".vlmhost/" not in name] == [
        "vknn/tiny-f16.gguf",
        "vknn/vknn_vlm",
    ]
    eventually(lambda: not phone.runners())


def test_which_device_is_used(rig, tiny):
    question = ["ask", *tiny, "--json", "Hi"]
    alone = rig.vlmhost(*question)
    assert device_of(alone) == "local"
    assert "Running on this computer: no phone is attached." in alone.stderr
    one, two = rig.add(), rig.add()
    rig.vlmhost(*question).refused(3, "Several devices", one.serial, two.serial, "--serial")
    rig.vlmhost(*question, "-s", "R58M").refused(3, "no device R58M", one.serial, two.serial)
    named = {"ANDROID_SERIAL": two.serial}
    assert device_of(rig.vlmhost(*question, env=named)) == two.serial
    assert device_of(rig.vlmhost(*question, "-s", one.serial, env=named)) == one.serial
    assert device_of(rig.vlmhost(*question, "--local", env=named)) == "local"


def test_an_offline_device_is_not_passed_over(rig, phone, tiny):
    phone.control("unplug")
    eventually(lambda: phone.state == "offline")
    rig.vlmhost("ask", *tiny, "Hi").refused(3, f"{phone.serial} is offline", "plug it in")


def test_an_unauthorised_device_is_not_passed_over(rig, tiny):
    with rig.start("-c", LOCKED_PHONE, program=[sys.executable]) as locked:
        locked.stdout.readline()
        connecting = rig.start("connect", "127.0.0.1:5999", program=["adb"])
        try:
            eventually(lambda: "unauthorized" in rig.adb("devices").stdout)
            rig.vlmhost("ask", *tiny, "Hi").refused(3, "is unauthorized", "allow USB debugging")
            doctor = rig.vlmhost("doctor")
            assert doctor.status == 1
            assert "allow USB debugging" in doctor.stdout
        finally:
            locked.kill()
            Finished(connecting)


def test_a_wireless_device_is_connected(rig, tiny):
    phone = rig.add(connect=False)
    assert device_of(rig.vlmhost("ask", *tiny, "--json", "-s", phone.serial, "Hi")) == phone.serial
    rig.vlmhost("ask", *tiny, "-s", "127.0.0.1:5998", "Hi").refused(3, "no device 127.0.0.1:5998")


def test_another_adb_server(rig, tiny):
    phone = rig.add(connect=False)
    rig.second_server("connect", phone.serial)
    for env in ({"ADB_SERVER_SOCKET": "tcp:127.0.0.1:5038"}, {"ANDROID_ADB_SERVER_PORT": 5038}):
        assert device_of(rig.vlmhost("ask", *tiny, "--json", "Hi", env=env)) == phone.serial
    absent = {"ADB_SERVER_SOCKET": "tcp:127.0.0.2:5039"}
    rig.vlmhost("ask", *tiny, "Hi", env=absent).refused(3, "127.0.0.2:5039 does not answer")


def test_devices(rig):
    assert rig.vlmhost("devices", "--json").ok().records == [[]]
    phone, gone = rig.add(android="arm64-v8a"), rig.add()
    phone.control("memory", "8000000 3000000")
    gone.control("unplug")
    eventually(lambda: gone.state == "offline")
    listed = {entry.pop("serial"): entry for entry in rig.vlmhost("devices", "--json").records[0]}
    assert listed[gone.serial]["state"] == "offline"
    assert listed[phone.serial] == {
        "state": "device",
        "model": "Test Phone 1",
        "abi": "arm64-v8a",
        "memory_total": 8_192_000_000,
        "memory_available": 3_072_000_000,
        "gpu": "Test GPU (TM) 1",
        "same_as": None,
    }
    assert "3.1 GB free of 8.2 GB" in rig.vlmhost("devices").stdout


def test_doctor(rig):
    phone = rig.add(android="arm64-v8a")

    def checks(*arguments, **options):
        done = rig.vlmhost("doctor", "--json", *arguments, **options)
        (report,) = done.records
        assert done.status == (0 if report["ok"] else 1)
        assert all(check["remedy"] for check in report["checks"] if check["status"] != "ok")
        return {check["name"]: check for check in report["checks"]}

    healthy = checks()
    assert "fail" not in [check["status"] for check in healthy.values()]
    assert "static-arm64" in healthy[phone.serial]["detail"]
    assert healthy["ndk"]["status"] == healthy[f"{phone.serial} storage"]["status"] == "warn"
    assert checks(env={"CXX": "/bin/false"})["compiler"]["status"] == "fail"
    assert checks("-s", "R58M")["R58M"]["status"] == "fail"
    phone.control("remount", "ro")
    assert checks()[phone.serial]["status"] == "fail"
    assert phone.files() == []


def test_a_32_bit_phone_is_refused(rig, tiny):
    rig.add(android="armeabi-v7a")
    rig.vlmhost("ask", *tiny, "Hi").refused(3, "armeabi-v7a", "64-bit")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cpu", "kernels"), [("cortex-a53", "neon"), ("cortex-a76", "dotprod"), ("max", "i8mm")]
)
def test_an_arm64_phone_with_no_ndk_gets_the_static_runner(rig, tiny, reference, cpu, kernels):
    phone = rig.add(android="arm64-v8a", cpu=cpu)
    done = rig.vlmhost("ask", *tiny, "--json", "-v", "-i", CAT, "What?").ok()
    reference.assert_same_record([("user", "What?", CAT)], done.records[0])
    assert (phone.ddir / "vknn_vlm").read_bytes()[18] == 0xB7
    assert f"({kernels}, " in done.stderr or rig.is_arm64  # which runs it without qemu
    rig.vlmhost("ask", *tiny, "--backend=vulkan", "Hi").refused(4, "NDK", "--backend cpu")


@pytest.mark.parametrize(
    ("line", "gpu", "driver"),
    [
        (
            "Qualcomm, Adreno (TM) 618, OpenGL ES 3.2 V@415.0 (GIT@663be55, I724753c5e3, 15730)",
            "Adreno (TM) 618",
            "OpenGL ES 3.2 V@415.0 (GIT@663be55, I724753c5e3, 15730)",
        ),
        ("ARM, Mali-G78, OpenGL ES 3.2 v1.r34p0-01eac0\r", "Mali-G78", "v1.r34p0-01eac0"),
        (
            "Samsung Electronics Co., Ltd., ANGLE ((Samsung Xclipse 940) on Vulkan 1.3.279), "
            "OpenGL ES 3.2 Driver version: 24.1.307 git hash: 86f99cfe6317",
            "Samsung Xclipse 940",
            "Driver version: 24.1.307 git hash: 86f99cfe6317",
        ),
        (
            "Samsung Electronics Co., Ltd., ANGLE (Samsung Xclipse 920) on Vulkan 1.1.179, "
            "OpenGL ES 3.2",
            "Samsung Xclipse 920",
            "OpenGL ES 3.2",
        ),
        (
            "Google (Google Inc. (Intel)), Android Emulator OpenGL ES Translator (ANGLE (Intel, "
            "Vulkan 1.4.323 (Intel(R) UHD Graphics 770 (0x0000A780)), "
            "Intel Corporation-101.7088)), OpenGL ES 3.0",
            "Intel(R) UHD Graphics 770",
            "OpenGL ES 3.0",
        ),
        ("Qualcomm, Adreno (TM) 610", "Adreno (TM) 610", ""),
        ("", "mali", ""),  # a phone that composes with Vulkan has only the driver's name
    ],
)
def test_the_names_of_real_gpus(line, gpu, driver):
    known = facts.parse(f"vulkan=mali\nGLES: {line}\n")
    assert known.gpu == gpu
    assert (known.gpu_driver or "").endswith(driver)


def test_messy_adb_output():
    listing = "a\tdevice\r\n????\tno permissions (user in plugdev group); see [x]\n\n* noise\n"
    assert [(d.serial, d.state) for d in server.parse_listing(listing)] == [
        ("a", "device"),
        ("????", "no permissions"),
    ]
    known = facts.parse("machine=aarch64\r\nabi=\nmodel=\napi=x\nMemTotal: lots\n")
    assert (known.android, known.abi, known.api, known.memory_total) == (
        False,
        "aarch64",
        None,
        None,
    )
