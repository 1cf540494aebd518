"""What goes onto a device, and what comes off it, against a real adbd."""

import os
import shutil

import pytest

from tests.support.running import CAT, Finished, eventually

MODEL = "tiny-f16.gguf"


@pytest.fixture
def deploy(rig, model):
    return lambda *arguments: rig.vlmhost("deploy", "-m", model, *arguments)


@pytest.fixture
def large(model, tmp_path):
    """Makes a copy of the model of any size. The runner ignores what follows the tensors."""

    def make(size):
        path = shutil.copy(model, tmp_path / "large.gguf")
        os.truncate(path, size)
        return path

    return make


def test_the_printed_command_starts_the_runner(rig, phone, deploy):
    command = deploy("--ddir", '/data/local/tmp/it\'s "my" $dir; x').ok().stdout
    assert (phone.tmp / 'it\'s "my" $dir; x' / MODEL).exists()
    by_hand = rig.vlmhost("-c", command, program=["sh"], stdin="70 71\n").ok()
    assert by_hand.stdout.split()[-1] == "END"


def test_a_second_run_pushes_and_hashes_nothing(rig, phone, deploy, tiny):
    assert f"Pushing {MODEL}" in deploy().ok().stderr
    phone.install("sha256sum", "touch /data/local/tmp/hashed")
    assert "Pushing" not in deploy().ok().stderr + rig.vlmhost("ask", *tiny, "Hi").ok().stderr
    assert "hashed" not in phone.files()


@pytest.mark.parametrize("name", [MODEL, "vknn_vlm"])
@pytest.mark.parametrize("damage", ["truncated", "replaced", "removed"])
def test_a_damaged_file_is_pushed_again(rig, phone, tiny, name, damage):
    expected = rig.vlmhost("ask", *tiny, "Hi").ok().stdout
    eventually(lambda: not phone.runners())
    path = phone.ddir / name
    before = path.stat()
    if damage == "removed":
        path.unlink()
    else:
        path.write_bytes(bytes(before.st_size if damage == "replaced" else 99))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    done = rig.vlmhost("ask", *tiny, "Hi").ok()
    assert done.stdout == expected
    assert f"Pushing {name}" in done.stderr


def test_another_build_of_the_runner_is_replaced(rig, phone, deploy, tiny, runner):
    deploy("--runner", shutil.which("cat")).ok()
    assert "Pushing vknn_vlm" in rig.vlmhost("ask", *tiny, "Hi").ok().stderr


def test_a_broken_push_resumes(rig, large):
    phone, model = rig.add("400m"), large(300_000_000)
    pushing = rig.start("ask", "-m", model, "Hi")
    eventually(lambda: any(p.stat().st_size > 5e6 for p in phone.ddir.glob(".vlmhost/*.part")))
    phone.control("unplug")
    Finished(pushing).refused(3, "was lost")
    assert not (phone.ddir / model.name).exists()
    phone.plug()
    done = rig.vlmhost("ask", "-m", model, "Hi").ok()
    assert "Resuming large.gguf" in done.stderr
    assert "Pushing" not in done.stderr


def test_a_damaged_partial_push_is_not_trusted(phone, deploy, model):
    from vlmhost.base.cache import sha256

    (phone.ddir / ".vlmhost").mkdir(parents=True)
    (phone.ddir / f".vlmhost/{sha256(model)}.part").write_bytes(bytes(5000))
    deploy().ok()
    assert (phone.ddir / MODEL).read_bytes() == model.read_bytes()


@pytest.mark.slow
@pytest.mark.matrix
def test_a_file_over_4_gib(rig, large):
    phone, model = rig.add("4200m"), large(2**32 + 12345)
    rig.vlmhost("ask", "-m", model, "Hi").ok()
    assert (phone.ddir / model.name).stat().st_size == 2**32 + 12345
    assert "Pushing" not in rig.vlmhost("deploy", "-m", model).ok().stderr


def test_too_little_space_names_what_would_fit(rig, large):
    phone, model = rig.add("300m"), large(600_000_000)
    fits = "--model smolvlm2-256m --weights q8"
    rig.vlmhost("ask", "-m", model, "Hi").refused(3, "MB free", "needs 600 MB", fits)
    assert not [name for name in phone.files() if "large" in name or ".part" in name]


def test_a_disk_that_fills_during_the_push(rig, large):
    phone, model = rig.add("400m"), large(300_000_000)
    pushing = rig.start("deploy", "-m", model)
    eventually(lambda: any(p.stat().st_size > 5e6 for p in phone.ddir.glob(".vlmhost/*.part")))
    with (phone.tmp / "video").open("wb") as video:
        os.posix_fallocate(video.fileno(), 0, 150_000_000)
    Finished(pushing).refused(3, "free in", "needs 300 MB")
    assert not [name for name in phone.files() if "large" in name or ".part" in name]


def test_a_read_only_device(phone, deploy):
    phone.control("remount", "ro")
    deploy().refused(3, "Read-only file system", "--ddir")


def test_two_hosts_share_a_device(rig, phone, tiny, model_q8):
    questions = [["ask", *tiny, "--json", "-i", CAT, *more] for more in ([], [], ["-m", model_q8])]
    running = [rig.start(*question) for question in questions]
    for process, question in zip(running, questions, strict=True):
        assert Finished(process).ids == rig.vlmhost(*question, "--local").ids


def test_a_model_that_only_the_device_has(rig, phone, model, checkpoint, ask):
    phone.ddir.mkdir()
    shutil.copy(model, phone.ddir / "old.vxm")
    flags = ["--serial", phone.serial, "--tokenizer", checkpoint, "--precision", "high", "--once"]
    flags += ["--image", CAT, "--question", "What?", "--max-tokens", 12]
    done = rig.vlmhost("chat", "--model", "old.vxm", *flags).ok()
    assert done.stdout == ask("-i", CAT, "What?").stdout
    rig.vlmhost("chat", "--model", "none.vxm", *flags).refused(2, "none.vxm")
    rig.vlmhost("clean").ok()
    assert phone.files() == ["vknn/old.vxm"]


@pytest.mark.parametrize("ddir", ["/data/local/tmp", "/data/local/tmp/a 'b' \"c\" $(d) *"])
def test_clean_removes_ours_and_nothing_else(rig, phone, deploy, ddir):
    for name in ("mine.gguf", "mine.part", ".hidden"):
        (phone.tmp / name).write_text("mine")
    before = sorted(phone.tmp.rglob("*"))
    deploy("--ddir", ddir).ok()
    listed = rig.vlmhost("clean", "--ddir", ddir, "--dry-run").ok().stdout
    assert [line.partition("  ")[0] for line in listed.splitlines()] == [
        f"{ddir}/{MODEL}",
        f"{ddir}/vknn_vlm",
    ]
    assert rig.vlmhost("clean", "--ddir", ddir).ok().stdout == listed
    assert sorted(phone.tmp.rglob("*")) == before
    assert "Removed 0 files" in rig.vlmhost("clean", "--ddir", "/").ok().stderr


def test_somebody_elses_file_is_not_overwritten(phone, deploy):
    phone.ddir.mkdir()
    (phone.ddir / MODEL).write_text("mine")
    deploy().refused(3, "did not put there")
    assert (phone.ddir / MODEL).read_text() == "mine"
