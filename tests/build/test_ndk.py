"""Getting Android's sysroot: from an NDK, a named zip or a download, and the consent to that."""

import signal
import stat
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.ndk import NEEDED, SYSROOT, ZipServer, make_ndk, make_zip, pinned_to
from tests.support.running import eventually, start, vlmhost
from tests.support.terminal import Terminal
from vlmhost import BuildError, InputError
from vlmhost.base.progress import Reporter
from vlmhost.build import ndk, toolchains
from vlmhost.build.download import DownloadError
from vlmhost.build.plan import Plan

BUILD = ["build", "--target", "android-arm64"]
QUESTION = "Accept the terms and download? [y/N]"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("VLMHOST_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("CI", raising=False)
    return tmp_path / "cache"


@pytest.fixture(autouse=True)
def server(monkeypatch):
    server = ZipServer()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(ndk, "OFFICIAL_ZIP", server.file)
    yield server
    server.close()


@pytest.fixture
def program(server):
    return pinned_to(server.file)


def files_in(folder):
    found = filter(Path.is_file, folder.rglob("[!.]*"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def assert_has_sysroot(cache):
    assert files_in(ndk.find_sysroot()) == {name: name.encode() for name in NEEDED}
    assert not list(cache.glob("ndk/*.part"))


def test_finding_an_ndk(tmp_path, monkeypatch):
    assert ndk.find_sysroot() is None
    make_ndk(tmp_path / "Android/Sdk/ndk/9.0.1", "9.0.1")
    newest = make_ndk(tmp_path / "Android/Sdk/ndk/27.2.1", "27.2.1")
    (tmp_path / "Android/Sdk/ndk/30.0.0").mkdir()  # a download that never finished
    assert ndk.find_sysroot() == newest / SYSROOT
    monkeypatch.setenv("ANDROID_HOME", str(tmp_path / "sdk"))
    assert make_ndk(tmp_path / "sdk/ndk-bundle", "28.0.0") / SYSROOT == ndk.find_sysroot()
    monkeypatch.setenv("ANDROID_NDK_HOME", str(newest))
    assert ndk.find_sysroot() == newest / SYSROOT
    monkeypatch.setenv("ANDROID_NDK_HOME", str(tmp_path))
    with pytest.raises(BuildError, match=r"ANDROID_NDK_HOME is .* not an Android NDK"):
        ndk.find_sysroot()


@pytest.mark.parametrize(("target", "machine"), [("arm64", "aarch64"), ("x86_64", "x86_64")])
def test_zig_reads_the_sysroots_headers(tmp_path, target, machine):
    folder = make_ndk(tmp_path / "my ndk")
    includes = folder / SYSROOT / f"usr/include/{machine}-linux-android"
    includes.mkdir(exist_ok=True)
    (includes / "features.h").write_text(
        f"#if __ANDROID_API__ == 28 && defined(__{machine}__)\n#error as it should be\n#endif\n"
    )
    done = vlmhost("build", "--target", f"android-{target}", env={"ANDROID_NDK_HOME": folder})
    done.refused(4, "Building the runner failed", "as it should be")


def test_a_named_zip_is_cut_down_and_replaces_the_last(tmp_path, cache, server):
    archive = tmp_path / "my ndk.zip"
    archive.write_bytes(make_zip([*NEEDED, "usr/include/outdated.h"]))
    ndk.import_sysroot(archive, Reporter())
    archive.write_bytes(make_zip())
    vlmhost(*BUILD, "--ndk-zip", archive).refused(4, "Building the runner failed")
    assert_has_sysroot(cache)
    assert "aarch64-linux-android.28" in toolchains.for_target("android-arm64")[0].compiler
    assert archive.exists()


def test_a_copy_without_the_files_for_libraries_still_serves_the_runner(tmp_path, cache, program):
    (archive := tmp_path / "ndk.zip").write_bytes(make_zip())
    ndk.import_sysroot(archive, Reporter())
    for file in ndk.find_sysroot().rglob("*_so.o"):
        file.unlink()
    vlmhost(*BUILD, program=program).refused(4, "Building the runner failed")
    vlmhost(*BUILD, "--library", program=program).refused(4, "--library --ndk-terms accept")
    vlmhost(*BUILD, "--library", "--ndk-terms=accept", program=program).refused(4, "Building")
    assert_has_sysroot(cache)


def damaged():
    content = make_zip()
    at = content.index(NEEDED[0].encode()) + len(NEEDED[0]) + 2
    return content[:at] + b"\xff\xff\xff" + content[at + 3 :]


def with_header(name):
    return make_zip(more=[(f"ndk/{SYSROOT}/usr/include/{name}", "x")])


BAD_ZIPS = {
    "not a zip": (lambda: b"<html>", "not a zip"),
    "cut short": (lambda: make_zip()[:-500], "not a zip"),
    "damaged": (damaged, "cannot be used"),
    "incomplete": (lambda: make_zip(NEEDED[:-1]), "no sysroot with .*libdl.so"),
    "parent": (lambda: with_header("../../../../escaped"), "points outside"),
    "backslash": (lambda: with_header("..\\..\\..\\escaped"), "points outside"),
    "drive": (lambda: with_header("C:escaped"), "points outside"),
    "file as folder": (lambda: with_header("stdio.h/escaped"), "cannot be used"),
}


@pytest.mark.parametrize("fault", BAD_ZIPS)
def test_a_bad_zip_is_refused_and_the_last_sysroot_stays(tmp_path, cache, fault):
    archive = tmp_path / "ndk.zip"
    archive.write_bytes(make_zip())
    ndk.import_sysroot(archive, Reporter())
    before = files_in(cache)
    content, reason = BAD_ZIPS[fault]
    archive.write_bytes(content())
    with pytest.raises(InputError, match=reason):
        ndk.import_sysroot(archive, Reporter())
    assert files_in(cache) == before
    assert not list(tmp_path.rglob("*escaped"))


def test_a_zip_that_swells_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(ndk, "_MAX_SYSROOT_SIZE", 100)
    (tmp_path / "ndk.zip").write_bytes(make_zip())
    with pytest.raises(InputError, match="its sysroot is over"):
        ndk.import_sysroot(tmp_path / "ndk.zip", Reporter())


def test_links_and_entries_outside_the_sysroot_lead_nowhere(tmp_path):
    link = zipfile.ZipInfo(f"ndk/{SYSROOT}/usr/include/link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    more = [(link, str(tmp_path)), ("../escaped", "x"), (f"{tmp_path}/escaped", "x")]
    (tmp_path / "ndk.zip").write_bytes(make_zip(more=more))
    ndk.import_sysroot(tmp_path / "ndk.zip", Reporter())
    assert not [path for path in tmp_path.rglob("*") if path.is_symlink() or path.name == "escaped"]


def test_a_download_that_keeps_breaking_is_completed(server, cache):
    server.limit = 300_000
    ndk.download_sysroot(Reporter())
    assert len(server.starts) >= 4
    assert server.starts == sorted(set(server.starts))
    assert_has_sysroot(cache)


@pytest.mark.parametrize("takes_ranges", [True, False])
def test_a_killed_download_is_resumed(server, program, cache, takes_ranges):
    server.limit, server.stalls = 600_000, True
    with start(*BUILD, "--ndk-terms=accept", program=program) as process:
        eventually(lambda: any(path.stat().st_size > 500_000 for path in cache.glob("ndk/*.part")))
        process.kill()
    assert ndk.find_sysroot() is None
    server.limit, server.stalls, server.takes_ranges = None, False, takes_ranges
    ndk.download_sysroot(Reporter())
    assert server.starts[0] == 0
    assert server.starts[1] > 500_000
    assert_has_sysroot(cache)


def test_ctrl_c_while_unpacking_keeps_the_download(server, cache, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(zipfile.ZipFile, "read", lambda *_: signal.default_int_handler(2, None))
        with pytest.raises(KeyboardInterrupt):
            ndk.download_sysroot(Reporter())
    assert ndk.find_sysroot() is None
    ndk.download_sysroot(Reporter())
    assert server.starts == [0]
    assert_has_sysroot(cache)


def test_a_wrong_checksum_keeps_nothing(server, cache):
    server.content = server.content[:1000] + b"!" + server.content[1001:]
    with pytest.raises(DownloadError, match="wrong checksum") as caught:
        ndk.download_sysroot(Reporter())
    assert caught.value.lasting
    assert files_in(cache) == {}


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"status": 503}, "status 503"),
        ({"content": b"Log in to the hotel", "takes_ranges": False}, "something other"),
        ({"limit": 0}, "no working connection"),
        ({"limit": 100_000, "takes_ranges": False}, "no working connection"),
    ],
)
def test_a_failed_request_keeps_what_came_before(server, cache, fault, reason):
    part = cache / f"ndk/{server.file.sha256[:16]}.zip.part"
    part.parent.mkdir(parents=True)
    part.write_bytes(before := server.content[:200_000])
    vars(server).update(fault)
    with pytest.raises(DownloadError, match=reason):
        ndk.download_sysroot(Reporter())
    assert part.read_bytes() == before


@pytest.mark.parametrize(("lasting", "requests"), [(False, 2), (True, 1)])
def test_a_failed_download_is_not_repeated_for_every_question(
    server, monkeypatch, lasting, requests
):
    def ask():
        with pytest.raises(BuildError, match=r"could not be downloaded.*To try again"):
            Plan("android-arm64", Reporter(), backend="vulkan").runner()

    ndk.CONSENT.remember(True)
    server.content = bytes(len(server.content)) if lasting else b""
    ask()
    ask()
    assert len(server.starts) == 1
    monkeypatch.setattr("vlmhost.build.plan._RETRY_DOWNLOAD_AFTER", 0)
    ask()
    assert len(server.starts) == requests


def test_a_script_consents_by_a_flag_or_a_variable(server, program, cache):
    def build(*flags, **env):
        return vlmhost(*BUILD, *flags, program=program, env=env, stdin="y\n")

    build().refused(4, "No Android NDK", "--ndk-terms accept", ndk.TERMS)
    build(VLMHOST_NDK_TERMS="sure").refused(2, "accept or decline")
    assert ndk.CONSENT.given() is None
    build("--ndk-terms=decline", VLMHOST_NDK_TERMS="accept").refused(4, "No Android NDK")
    assert server.starts == []

    server.status = 503
    build(VLMHOST_NDK_TERMS="accept").refused(4, "status 503")
    assert ndk.CONSENT.given() is False
    build("--ndk-terms=accept").refused(4, "status 503")
    build(VLMHOST_NDK_TERMS="decline").refused(4, "No Android NDK")
    server.status = None
    build().refused(4, "Downloading the Android NDK", "Building the runner failed")
    assert len(server.starts) == 3
    assert_has_sysroot(cache)


@pytest.mark.parametrize(
    ("keys", "status", "remembered"),
    [("y\r", 4, True), ("\r", 4, False), ("ls\r", 4, None), ("\4", 4, None), ("\3", 130, None)],
)
def test_a_terminal_is_asked_once(server, program, keys, status, remembered):
    with Terminal(*BUILD, program=program) as terminal:
        terminal.await_text(QUESTION)
        assert ndk.TERMS in terminal.lines
        terminal.type(keys)
        assert terminal.finish() == status
        assert "Traceback" not in terminal.raw
    assert ndk.CONSENT.given() is remembered
    assert bool(server.starts) == bool(remembered)
    if remembered is not None:
        with Terminal(*BUILD, program=program) as terminal:
            terminal.finish()
            assert QUESTION not in terminal.raw


@pytest.mark.parametrize(
    "line",
    ['echo y | "$@"', '"$@" | cat', '"$@" --quiet', 'CI=1 "$@"', 'set -m; "$@" & wait'],
)
def test_a_script_on_a_terminal_is_not_asked(server, program, line):
    with Terminal("-c", line, "bash", *program, *BUILD, program=["bash"]) as terminal:
        terminal.finish()
        assert "No Android NDK" in terminal.raw
        assert "y/N" not in terminal.raw
    assert server.starts == []


@pytest.mark.parametrize(
    "call",
    [
        "print(ThreadPoolExecutor().submit(confirm.confirm, 'Well?').result())",
        "confirm._PATIENCE = 0.1; print(confirm.confirm('Well?'))",
    ],
)
def test_a_worker_thread_and_an_unattended_terminal_get_no_answer(call):
    code = "from concurrent.futures import *; from vlmhost.jobs.terminal import confirm; " + call
    with Terminal("-c", code, program=[sys.executable]) as terminal:
        assert terminal.finish() == 0
        assert terminal.lines[-1] == "None"
