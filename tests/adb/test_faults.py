"""Links that break and runners that die, for real, behind a real adbd."""

import os
import select
import shutil
import time

import pytest

from tests.support.checkpoints import make_checkpoint
from tests.support.running import CAT, Finished, eventually, read_until

IMPATIENT = {"VLMHOST_HANG_TIMEOUT": 5}


@pytest.fixture(scope="module")
def slow(tmp_path_factory, convert):
    """Options under which an answer, and the encoding of a split picture, take a while."""
    vision = {"image_size": 672, "num_hidden_layers": 8}
    folder = make_checkpoint(
        tmp_path_factory.mktemp("slow"), vision=vision, shuffle=12, text={"num_hidden_layers": 24}
    )
    return ["-m", convert(folder), "--precision", "high", "--threads", 1]


@pytest.fixture
def answering(rig, phone, slow):
    """Starts an `ask`, and returns it in the middle of its answer."""

    def start(*more, **options):
        process = rig.start("ask", *slow, *more, "-n", 8000, "Hello", bufsize=0, **options)
        assert process.stdout.read(1)
        return process

    return start


@pytest.mark.parametrize("fault", ["unplug", pytest.param("freeze", marks=pytest.mark.slow)])
def test_a_link_lost_during_an_answer(phone, answering, fault):
    phone.support_wake_locks()
    process = answering()
    eventually(lambda: phone.wake_locks() == 1)
    phone.control(fault)
    done = Finished(process)
    assert done.status == 3
    assert f"The link to {phone.serial} was lost" in done.stderr
    assert done.stdout.endswith("\n")
    eventually(lambda: phone.wake_locks() == 0)


def test_a_link_that_stalls_and_comes_back(rig, phone, slow):
    question = ["ask", *slow, "-n", 1500, "Hello"]
    process = rig.start(*question, bufsize=0, env=IMPATIENT)
    printed = process.stdout.read(1)
    phone.control("freeze")
    time.sleep(7)
    assert process.poll() is None
    phone.control("thaw")
    rest = Finished(process).ok().stdout
    assert printed.decode() + rest == rig.vlmhost(*question, "--local").ok().stdout


@pytest.mark.slow
def test_a_slow_upload_is_neither_a_hang_nor_a_lost_link(rig, phone, convert, tmp_path):
    """A tile of 1.35 MB at 50 kB/s, at which one full adb packet would outlast a probe."""
    model = convert(make_checkpoint(tmp_path, vision={"image_size": 336}, shuffle=12))
    question = ["ask", "-m", model, "--precision=high", "-n", 5, "--json", "-i", CAT]
    expected = rig.vlmhost(*question).ids
    phone.support_wake_locks()
    with phone.slow_link(50_000) as serial:
        process = rig.start(*question, "-s", serial, env=IMPATIENT)
        eventually(lambda: phone.wake_locks() == 1)
        eventually(lambda: phone.wake_locks() == 0, seconds=300)
        answered, _, _ = select.select([process.stdout], [], [], 0)
        assert answered, "the wake lock's lease was not renewed"
        assert Finished(process).ids == expected


@pytest.mark.slow
def test_an_idle_chat_lets_the_phone_sleep(rig, phone, tiny):
    phone.support_wake_locks()
    process = rig.start("chat", *tiny, bufsize=0)
    process.stdin.write(b"Hello\n")
    read_until(process.stdout, b"\n")
    eventually(lambda: phone.wake_locks() == 1)
    eventually(lambda: phone.wake_locks() == 0)
    runners = phone.runners()
    process.stdin.write(b"Again\n")
    eventually(lambda: phone.wake_locks() == 1)
    assert phone.runners() == runners != []
    Finished(process).ok()
    eventually(lambda: phone.wake_locks() == 0)


def test_a_link_lost_during_an_encode(rig, phone, slow):
    process = rig.start("ask", *slow, "-v", "--split", "-i", CAT, bufsize=0)
    read_until(process.stderr, b"decoder on cpu")
    phone.control("unplug")
    done = Finished(process)
    assert (done.status, done.stdout) == (3, "")
    assert "was lost" in done.stderr


@pytest.mark.parametrize(
    ("signal", "cause"),
    [("SEGV", "crashed (SIGSEGV)"), ("KILL", "lack of memory"), ("STOP", "hung: no sign of life")],
)
def test_a_runner_that_dies_or_hangs_is_replaced(rig, phone, slow, runner, tmp_path, signal, cause):
    shutil.copy(runner, phone.tmp)
    talker = tmp_path / "talker"
    talker.write_text(
        '#!/system/bin/sh\necho its last words >&2\nexec /data/local/tmp/vknn_vlm "$@"'
    )
    question = ["ask", *slow, "-n", 1000, "Hello"]
    process = rig.start(*question, "--runner", talker, bufsize=0, env=IMPATIENT)
    printed = process.stdout.read(1).decode()
    phone.shell(f"kill -{signal} {phone.runners()[0]}")
    done = Finished(process).ok()
    assert printed + done.stdout == rig.vlmhost(*question, "--local").stdout
    assert cause in done.stderr
    assert "its last words" in done.stderr
    eventually(lambda: not phone.runners())


def test_a_runner_that_keeps_crashing_fails_the_answer(rig, phone, slow):
    process = rig.start("ask", *slow, "-n", 8000, "Hello", bufsize=0)
    killed = []
    for _ in range(3):
        (pid,) = eventually(lambda: set(phone.runners()) - set(killed))
        os.set_blocking(process.stdout.fileno(), False)
        process.stdout.read()
        os.set_blocking(process.stdout.fileno(), True)
        assert process.stdout.read(1)  # from this runner
        phone.shell(f"kill -SEGV {pid}")
        killed.append(pid)
    done = Finished(process)
    assert done.status == 4
    assert done.stderr.count("crashed (SIGSEGV)") == 3


def test_a_runner_that_is_alive_but_stuck(rig, phone, tiny, tmp_path):
    stuck = tmp_path / "stuck"
    stuck.write_text("#!/system/bin/sh\nwhile echo ALIVE work=7; do sleep 0.2; done\n")
    done = rig.vlmhost("ask", *tiny, "--runner", stuck, "Hi", env=IMPATIENT)
    done.refused(4, "hung: no progress")


def test_a_slow_runner_is_not_timed_out(rig, phone, tiny, runner, tmp_path):
    shutil.copy(runner, phone.tmp)
    dawdler = tmp_path / "dawdler"
    dawdler.write_text(
        "#!/system/bin/sh\nfor n in $(seq 16); do echo ALIVE work=$n; sleep 0.5; done\n"
        'exec /data/local/tmp/vknn_vlm "$@"'
    )
    assert rig.vlmhost("ask", *tiny, "--json", "--runner", dawdler, "Hi", env=IMPATIENT).ids


def test_no_runner_or_wake_lock_outlives_a_killed_host(phone, answering):
    phone.support_wake_locks()
    with answering() as process:
        assert phone.runners()
        eventually(lambda: phone.wake_locks() == 1)
        process.kill()
    eventually(lambda: not phone.runners() and phone.wake_locks() == 0)


@pytest.mark.parametrize("fault", ["cable", "crash"])
def test_chat_goes_on_with_its_history(rig, phone, slow, fault):
    chat = ["chat", *slow, "-n", 1500]
    first = f"/set max-tokens 5\n/img {CAT}\nWhat?\n/set max-tokens 1500\nWhy?\n"
    last = "/set max-tokens 5\nAnd?\n"
    process = rig.start(*chat, bufsize=0)
    process.stdin.write(first.encode())
    printed = read_until(process.stdout, b"\n") + process.stdout.read(1)
    if fault == "cable":
        phone.control("unplug")
        read_until(process.stderr, b"Waiting for")
        phone.plug(connect=False)
    else:
        phone.shell(f"kill -SEGV {phone.runners()[0]}")
        read_until(process.stderr, b"Starting the runner again")
    done = Finished(process, last).ok()
    assert (
        printed.decode() + done.stdout == rig.vlmhost(*chat, "--local", stdin=first + last).stdout
    )
