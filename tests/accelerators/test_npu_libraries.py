"""Getting the libraries for a phone's NPU, the consent to that, and what the doctor says of it."""

import os
import shutil
import signal
import zipfile
from pathlib import Path

import pytest

from tests.support.maven import MEMBERS, Repository, make_archive, write_archives
from tests.support.running import vlmhost
from vlmhost import InputError
from vlmhost.accelerators import android, android_files, android_packages
from vlmhost.accelerators.android_packages import CONSENT, TERMS
from vlmhost.accelerators.chips import CHIPS
from vlmhost.base.progress import Reporter
from vlmhost.build import ndk
from vlmhost.jobs.doctor import npu

CHIP = CHIPS["SM8650"]
NEEDED = [
    "libonnxruntime.so",
    "libonnxruntime_providers_qnn.so",
    *(f"libQnn{name}.so" for name in ("Htp", "HtpPrepare", "System", "HtpV75Stub", "HtpV75Skel")),
]
EVERYTHING = [member for members in MEMBERS.values() for member in members]
BUILD = ["build", "--target", "android-arm64"]  # which ends early, for want of an NDK


class User(Reporter):
    def __init__(self, answer):
        self.answer, self.questions = answer, []

    def confirm(self, question):
        self.questions.append(question)
        return self.answer


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("VLMHOST_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(autouse=True)
def maven(monkeypatch):
    maven = Repository()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(android_packages, "REPOSITORY", maven.url)
    monkeypatch.setattr(android_packages, "PACKAGES", maven.pins())
    yield maven
    maven.close()


@pytest.fixture
def name(monkeypatch):
    return lambda *paths: monkeypatch.setenv(android.VARIABLE, os.pathsep.join(map(str, paths)))


def get(chip=CHIP):
    return android.libraries(chip, Reporter())


def assert_is_for_the_chip(libraries):
    assert [(path.name, path.read_text()) for path in libraries.files] == [
        (name, f"<jni/arm64-v8a/{name}>") for name in NEEDED
    ]


def unpacked(folder, members=EVERYTHING):
    for member in members:
        (folder / member).parent.mkdir(parents=True, exist_ok=True)
        (folder / member).write_text(f"<{member}>")
    return folder


def test_one_download_serves_every_chip(maven, cache):
    android.check(CHIP, User(True))
    assert (android.is_present(CHIP), maven.downloads) == (False, [])
    assert_is_for_the_chip(first := get())
    assert get() == first
    for chip in CHIPS.values():
        assert android.is_present(chip)
        assert get(chip).others[-1].name == f"libQnnHtpV{chip.hexagon}Skel.so"
    assert maven.downloads == list(MEMBERS)
    assert not [*cache.rglob("*.part"), *cache.rglob("libQnnGpu.so")]


def test_a_deleted_library_is_fetched_again():
    CONSENT.remember(True)
    get().plugin.unlink()
    assert not android.is_present(CHIP)
    assert_is_for_the_chip(get())


@pytest.mark.parametrize(("answer", "questions"), [(False, 1), (None, 2)])
def test_nothing_is_fetched_without_consent(maven, answer, questions):
    ndk.CONSENT.remember(True)
    user = User(answer)
    for step in (android.check, android.libraries):
        with pytest.raises(android.Unavailable, match="--qnn-terms accept") as caught:
            step(CHIP, user)
        assert TERMS in caught.value.remedy
    assert len(user.questions) == questions
    assert TERMS in user.questions[0].splitlines()
    assert maven.downloads == []


def test_the_variable_beats_the_remembered_answer(monkeypatch):
    CONSENT.remember(False)
    monkeypatch.setenv("VLMHOST_QNN_TERMS", "sure")
    with pytest.raises(InputError, match="VLMHOST_QNN_TERMS must be accept or decline"):
        get()
    monkeypatch.setenv("VLMHOST_QNN_TERMS", "accept")
    assert_is_for_the_chip(get())


@pytest.mark.parametrize("artifact", ["qnn-runtime", "onnxruntime-android-qnn"])
def test_a_failed_download_waits_an_hour_and_keeps_what_came(maven, monkeypatch, artifact):
    CONSENT.remember(True)
    maven.statuses[artifact] = 503
    with pytest.raises(android.Unavailable, match="status 503"):
        get()
    maven.statuses.clear()
    with pytest.raises(android.Unavailable, match=r"status 503.*To try again"):
        android.check(CHIP, Reporter())
    monkeypatch.setattr(android, "_RETRY_DOWNLOAD_AFTER", 0)
    assert_is_for_the_chip(get())
    assert maven.downloads.count("onnxruntime-android") == 1


@pytest.mark.parametrize("artifact", MEMBERS)
def test_a_wrong_checksum_is_not_tried_again_unasked(maven, monkeypatch, artifact):
    CONSENT.remember(True)
    monkeypatch.setattr(android, "_RETRY_DOWNLOAD_AFTER", 0)
    right = maven.contents[artifact]
    maven.contents[artifact] = right.replace(b"<jni", b"<JNI")
    for _ in range(2):
        with pytest.raises(android.Unavailable, match="wrong checksum"):
            get()
        maven.contents[artifact] = right
    assert not android.is_present(CHIP)
    android.download_libraries(Reporter())
    assert_is_for_the_chip(get())


def test_a_package_that_lacks_a_library_keeps_nothing(maven, monkeypatch, cache):
    CONSENT.remember(True)
    maven.contents["qnn-runtime"] = make_archive(MEMBERS["qnn-runtime"][:-1])
    monkeypatch.setattr(android_packages, "PACKAGES", maven.pins())
    with pytest.raises(android.Unavailable, match=r"no libQnnHtpV81Skel\.so"):
        get()
    assert not [*cache.rglob("*.part"), *cache.rglob("*.so")]


def test_ctrl_c_while_unpacking_keeps_the_download(maven, monkeypatch):
    CONSENT.remember(True)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfileobj", lambda *_: signal.default_int_handler(2, None))
        with pytest.raises(KeyboardInterrupt):
            get()
    assert not android.is_present(CHIP)
    assert_is_for_the_chip(get())
    assert maven.downloads == list(MEMBERS)


def test_a_cache_that_cannot_be_written(tmp_path, cache, name):
    cache.touch()
    name(*write_archives(tmp_path))
    with pytest.raises(android.Unavailable, match="VLMHOST_CACHE"):
        get()


LAYOUTS = {
    "archives": write_archives,
    "a folder of archives": lambda folder: [write_archives(folder)[0].parent],
    "unpacked archives": lambda folder: [unpacked(folder)],
    "a flat folder": lambda folder: [unpacked(folder) / "jni/arm64-v8a"],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_named_files_need_no_consent(tmp_path, maven, name, layout):
    name(*LAYOUTS[layout](tmp_path / "my files"), "")
    android.check(CHIP, user := User(True))
    assert android.is_present(CHIP)
    assert_is_for_the_chip(get())
    assert user.questions == maven.downloads == []


@pytest.mark.parametrize("zipped", [False, True])
def test_qualcomms_sdk_supplies_its_android_libraries(tmp_path, name, zipped):
    systems = ("aarch64-oe-linux-gcc11.2", "aarch64-android", "x86_64-linux-clang")
    members = [f"lib/{system}/{library}" for system in systems for library in NEEDED[2:-1]]
    members += [f"lib/hexagon-v75/{kind}/{NEEDED[-1]}" for kind in ("signed", "unsigned")]
    members.insert(0, "lib/hexagon-v75/unsigned/libQnnSystem.so")
    if zipped:
        (tmp_path / "sdk").write_bytes(make_archive(f"qairt/2/{member}" for member in members))
    else:
        unpacked(tmp_path / "sdk", members)
    name(tmp_path / "sdk", *write_archives(tmp_path))
    folders = [Path(path.read_text()).parent.name for path in get().others]
    assert folders == ["aarch64-android"] * 4 + ["unsigned"]


def test_the_version_follows_the_content(tmp_path, name):
    name(*write_archives(tmp_path))
    version = get().version
    name(unpacked(tmp_path / "unpacked"))
    assert get().version == version
    get().others[0].write_text("another release")
    assert get().version != version


WHOLE = make_archive(EVERYTHING)
BAD_FILES = {
    "page.aar": (b"<html>", "not a sound archive"),
    "short.aar": (WHOLE[:-300], "not a sound archive"),
    "damaged.aar": (WHOLE.replace(b"<jni", b"<JNI"), "Bad CRC"),
    "incomplete.aar": (make_archive(EVERYTHING[:-1]), "no libonnxruntime_providers_qnn.so for"),
    "x86.zip": (WHOLE.replace(b"arm64-v8a", b"x86_64-v2"), "no libonnxruntime.so or"),
    "onnxruntime-android-1.23.2.aar": (WHOLE, "older than version 1.24.0"),
    "onnxruntime-android-qnn-2.4.0.aar": (WHOLE, "older than version 2.5.0"),
    "absent.aar": (None, "cannot be read"),
}


@pytest.mark.parametrize("file", BAD_FILES)
def test_a_bad_file_is_refused_and_the_last_copy_stays(tmp_path, maven, name, file):
    CONSENT.remember(True)
    android.import_libraries(write_archives(tmp_path), Reporter())
    content, reason = BAD_FILES[file]
    if content:
        (tmp_path / file).write_bytes(content)
    with pytest.raises(InputError, match=reason):
        android.import_libraries([tmp_path / file], Reporter())
    assert_is_for_the_chip(get())
    name(tmp_path / file)
    with pytest.raises(android.Unavailable, match=f"{android.VARIABLE}.*{reason}"):
        get()
    assert maven.downloads == []


def test_a_library_that_swells_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(android_files, "_MAX_LIBRARY_SIZE", 10)
    with pytest.raises(InputError, match="is over"):
        android.import_libraries(write_archives(tmp_path), Reporter())


def test_links_and_paths_in_an_archive_lead_nowhere(tmp_path, cache, name):
    path = tmp_path / "in/odd.zip"
    path.parent.mkdir()
    path.write_bytes(make_archive(["../escaped", *(f"../../../{m}" for m in EVERYTHING[:-1])]))
    link = zipfile.ZipInfo(EVERYTHING[-1])
    link.external_attr = 0o120777 << 16
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(link, str(tmp_path))
    android.import_libraries([path], Reporter())
    name(path)
    assert all(file.resolve().is_relative_to(cache / "qnn") for file in get().files)
    assert {entry.name for entry in tmp_path.iterdir()} == {"in", "cache"}
    assert not [e for e in tmp_path.rglob("*") if e.is_symlink() or e.name == "escaped"]


def test_a_copy_for_one_chip_leaves_the_others_to_the_download(tmp_path):
    android.import_libraries([unpacked(tmp_path / "mine", NEEDED)], Reporter())
    assert not android.is_present(CHIPS["SM8750"])
    android.libraries(CHIPS["SM8750"], User(True))
    assert get().runtime.read_text() == "<libonnxruntime.so>"


def test_the_flags_of_build(tmp_path, maven, cache):
    def build(*flags):
        return vlmhost(*BUILD, *flags, program=maven.program(), stdin="y\n")

    build("--qnn-terms=decline").refused(4, "No Android NDK")
    assert (CONSENT.given(), maven.downloads) == (False, [])
    build("--qnn-terms=accept").refused(4, "Downloading qnn-runtime", "No Android NDK")
    assert (CONSENT.given(), android.is_present(CHIP)) == (True, True)

    shutil.rmtree(cache)
    flags = [f"--qnn-libraries={path}" for path in write_archives(tmp_path / "mine")]
    build(*flags[1:]).refused(2, "no libonnxruntime.so", "onnxruntime-android,")
    build(*flags).refused(4, "No Android NDK")
    shutil.rmtree(tmp_path / "mine")
    assert_is_for_the_chip(get())
    assert maven.downloads == list(MEMBERS)


def test_what_the_doctor_says(maven, monkeypatch):
    def said(soc, android_build=True):
        (check,) = npu.of_phone("npu", soc, android_build=android_build)
        return f"{check.status}: {check.detail} -> {check.remedy}"

    monkeypatch.setattr(npu, "find_spec", lambda module: None)
    for soc in (None, "Tensor G3", "SM8350"):
        assert said(soc).startswith("ok")
        assert said(soc).endswith("the GPU or CPU -> None")
    assert "too old" in said("SM8350")
    for phrase in ("warn", "Hexagon v75", ".[qnn]", "static runner", "--qnn-terms accept"):
        assert phrase in said("SM8650", android_build=False)

    monkeypatch.setattr(npu, "find_spec", lambda module: True)
    CONSENT.remember(True)
    assert said("SM8650").startswith("ok: the NPU of SM8650 (Hexagon v75) gets its libraries")
    assert maven.downloads == []
    get()
    assert said("SM8650") == "ok: the NPU of SM8650 (Hexagon v75) has its libraries -> None"


def test_the_doctor_reads_the_chip_from_the_phone(rig, cache):
    phone = rig.add(android="arm64-v8a")
    phone.impersonate({"ro.product.cpu.abi": "arm64-v8a", "ro.soc.model": "SM8750P"}, "")
    (report,) = rig.vlmhost("doctor", "--json", env={"VLMHOST_CACHE": cache}).records
    (check,) = (check for check in report["checks"] if check["name"] == f"{phone.serial} npu")
    assert check["status"] == "warn"
    assert "SM8750P (Hexagon v79)" in check["detail"]
    assert "--qnn-terms accept" in check["remedy"]
