"""--keep, `ps` and `stop`, with real processes, sockets and adbd."""

import os
import shlex
import shutil
import signal
import stat

import pytest

from tests.support.documents import make_pdf, order_list
from tests.support.families import InProcess
from tests.support.running import (
    CAT,
    COFFEE,
    PYTHON,
    ROOT,
    VLMHOST,
    Finished,
    eventually,
    is_running,
    read_until,
    start,
    vlmhost,
)
from vlmhost.cli import cli
from vlmhost.jobs.keep import arguments, control

KEEP = ["--keep", "600"]


@pytest.fixture
def options(tiny, keepers):
    return [*tiny, "--threads", "1"]


@pytest.fixture
def words(options):
    return ["ask", "--local", *options]


@pytest.fixture
def kept(words):
    return lambda *more, **how: vlmhost(*words, *KEEP, *more, **how)


@pytest.fixture
def expected(session):
    """The answer of a model that is not kept, to a question that nothing came before."""

    def expected(prompt, *images):
        session.clear()
        return session.ask(prompt, images, max_tokens=12).text + "\n"

    return expected


def loaded(done):
    return done.ok().records[0]["timings"]["load_ms"] > 0


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: not is_running(pid))


def test_later_commands_find_the_model_and_its_pictures(kept, words, keepers, expected):
    vlmhost(*words, "Hi").ok()
    assert not list(keepers.runtime.iterdir())

    first = kept("-i", CAT, "--json", "--system", "A secret.", "What?")
    again = vlmhost(*words, "-i", CAT, "--json", "Who?", env={"VLMHOST_KEEP": 500})
    (record,) = again.ok().records
    assert loaded(first)
    assert first.records[0]["timings"]["vision_ms"] > 0
    assert (record["timings"]["load_ms"], record["timings"]["vision_ms"]) == (0, 0)
    assert record["text"] + "\n" == expected("Who?", CAT) != first.records[0]["text"] + "\n"
    assert not loaded(vlmhost(*words, "--json", "Hi"))
    assert loaded(vlmhost(*words, "--json", "--keep", "0", "Hi", env={"VLMHOST_KEEP": 500}))

    (socket,) = keepers.sockets()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (socket.parent, socket)] == [0o700, 0o600]
    (listed,) = vlmhost("ps", "--json").ok().records
    assert (listed["state"], listed["device"], listed["commands"]) == ("idle", "local", 3)
    assert 0 < listed["seconds_left"] <= 500
    assert f"\n{listed['pid']} " in InProcess("ps").ok().stdout
    runner = keepers.runner()
    InProcess("stop", "another").refused(2, "Nothing is kept as another")
    assert "Stopped 1 kept model." in vlmhost("stop", listed["model"]).ok().stderr
    assert not is_running(runner)
    assert not keepers.sockets()
    eventually(lambda: not is_running(listed["pid"]))


def test_pages_that_are_read_together_share_the_kept_model(doctags_model, keepers, tmp_path):
    """`read` asks from threads of its own, which end with the command."""
    read = ["read", "--local", "-m", doctags_model, "-n20", make_pdf(str(tmp_path / "a.pdf"))]
    read.append("--no-text-layer")
    alone = InProcess(*read)
    assert alone.stdout.count("[Page") == 3
    assert vlmhost(*read, *KEEP).stdout == alone.stdout
    runner = keepers.runner()
    assert vlmhost(*read, *KEEP).stdout == alone.stdout
    assert (keepers.runner(), keepers.only().commands) == (runner, 2)


@pytest.mark.ocr
def test_one_kept_model_answers_with_the_text_layer_and_without(kept, tmp_path):
    order_list(2).save(shot := tmp_path / "shot.png")
    calls = [kept("-i", shot, "--json", *flags) for flags in ([], ["--no-text-layer"], [])]
    assert [(loaded(each), each.records[0]["sources"]) for each in calls] == [
        (True, ["ocr", "model"]),
        (False, ["model"]),
        (False, ["ocr", "model"]),
    ]


def test_a_warm_call_imports_next_to_nothing(kept, words):
    kept("Hi").ok()
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules))"
    script = f"{report}; from vlmhost.__main__ import main; main()"
    modules = vlmhost(*words, "Hi", program=[PYTHON, "-c", script]).ok().stdout.split()
    assert "vlmhost.jobs.keep.caller" in modules
    assert not {"click", "PIL", "tokenizers", "dataclasses", "json", "subprocess"} & set(modules)


def test_it_ends_when_idle_or_with_nothing_to_keep(kept, keepers):
    kept("-i", "missing.png").refused(2, "missing.png")
    assert not keepers.sockets()
    kept("Hi").ok()
    pids = keepers.only().pid, keepers.runner()
    kept("--keep", "0.01", "Hi").ok()
    eventually(lambda: not any(map(is_running, pids)))
    assert not keepers.sockets()


def test_a_command_has_its_callers_folder_streams_and_status(
    kept, words, keepers, expected, tmp_path
):
    for photo in (CAT, COFFEE):  # one name, and another picture
        shutil.copy(photo, tmp_path / "it.png")
        assert kept("-i", "it.png", "Hi", cwd=tmp_path).ok().stdout == expected("Hi", photo)
    runner = keepers.runner()
    assert kept("-i", "-", "Hi", stdin=CAT.read_bytes()).ok().stdout == expected("Hi", CAT)
    assert kept("-q", "-", stdin="Grüße").ok().stdout == expected("Grüße")
    kept("-i", "it.png").refused(2, "it.png")
    kept("--temp", "hot").refused(2, "--temp")
    assert kept("--choices", "a,b", "--min-probability", "1", "Hi").status == 1

    ask = shlex.join(map(str, [*VLMHOST, *words, *KEEP]))
    script = f"""
        {ask} -i <(cat {CAT}) Hi
        printf 'a\\nb\\n' | while read line; do {ask} "$line"; done
        {ask} Hi | {ask} -
        {ask} -n 1000 Hi | true
    """
    answers = [expected("Hi", CAT), expected("a"), expected("b"), expected(expected("Hi").strip())]
    assert vlmhost("-ec", script, program=["bash"]).ok().stdout == "".join(answers)
    assert keepers.runner() == runner


def test_other_settings_and_changed_files_are_never_served(
    kept, words, keepers, model, speaking, tmp_path
):
    own = shutil.copy(model, tmp_path / "own.gguf")
    template = tmp_path / "template.jinja"
    template.write_text("{{ messages[0].content }}")

    def answer(*more):
        return kept("-m", own, "--chat-template", template, "--json", *more, "Hi")

    before = answer().ok().records[0]
    assert not loaded(answer("--temp", "1", "-n", "3"))
    template.write_text("{{ messages[0].content }} and more")
    assert answer().ok().records[0]["prompt_tokens"] > before["prompt_tokens"]
    stale = answer().ids
    shutil.copy(speaking("X"), tmp_path / "new.gguf").replace(own)
    assert (
        answer().ids
        == kept("-m", own, "--chat-template", template, "--json", "--keep", 0, "Hi").ids
        != stale
    )
    assert loaded(answer("--precision", "low"))

    runner = keepers.runner()
    assert loaded(vlmhost(*words, "-m", own, "--json", "Hi"))  # it keeps nothing, so evicts nothing
    answer("--context", "1").refused(2, "--context")
    assert keepers.runner() == runner


def test_another_version_is_never_served(words, keepers, runner, tmp_path):
    shutil.copytree(ROOT / "vlmhost", tmp_path / "vlmhost")

    def ask(folder):
        command = [*words, *KEEP, "--runner", runner, "Hi"]
        return vlmhost(*command, cwd=folder, env={"PYTHONPATH": ""}).ok().stderr

    ask(ROOT)
    assert "was cut at" in ask(tmp_path)
    assert len(keepers.all()) == 2
    printer = tmp_path / "vlmhost/jobs/terminal/printer.py"
    printer.write_text(printer.read_text().replace("was cut at", "has been cut at"))
    assert "has been cut at" in ask(tmp_path)
    assert "was cut at" in ask(ROOT)


def test_a_dead_runner_or_keeper_is_replaced_without_a_word(kept, keepers):
    def outputs():
        done = kept("-q", "Hi").ok()
        return done.stdout, done.stderr

    first = outputs()
    kill(keepers.runner())
    assert outputs() == first
    runner = keepers.runner()
    kill(keepers.only().pid)
    eventually(lambda: not is_running(runner))
    assert outputs() == first


def test_a_frozen_keeper_is_shown_and_stopped(kept, keepers, monkeypatch):
    kept("Hi").ok()
    pid = keepers.only().pid
    os.kill(pid, signal.SIGSTOP)
    eventually(lambda: "(stopped)" in open(f"/proc/{pid}/status").read())  # noqa: PTH123, SIM115
    monkeypatch.setattr(control, "_STATUS_TIMEOUT", 0.1)
    assert [(each.pid, each.state) for each in control.stop_named([])] == [(pid, "frozen")]
    eventually(lambda: not is_running(pid))


def test_callers_at_once_get_their_own_answers_from_one_keeper(words, keepers, expected):
    questions = ["One", "Two", "Three", "Four"]
    callers = [start(*words, *KEEP, question) for question in questions]
    answers = [Finished(caller).ok().stdout for caller in callers]
    assert answers == list(map(expected, questions))
    assert len(set(answers)) > 1
    assert keepers.only().state == "idle"


@pytest.fixture
def stuck(words, kept):
    """Starts a command that cannot end, as nobody reads all that it writes."""
    kept("Hi").ok()

    def stuck():
        questions = [f"--prompt={'long ' * 20}"] * 1500
        caller = start(*words, *KEEP, "-q", "--raw", "--echo", *questions, stderr=None)
        read_until(caller.stdout, b"long")
        return caller

    return stuck


def test_ctrl_c_and_a_killed_caller_leave_the_model(stuck, kept, keepers, expected):
    runner = keepers.runner()
    for number, status in ((signal.SIGINT, 130), (signal.SIGKILL, -9)):
        caller = stuck()
        assert keepers.only().state == "busy"
        caller.send_signal(number)
        done = Finished(caller)  # its pipe closes only when the keeper lets go of it
        assert done.status == status
        assert done.stdout.count("\n") < 1500
        assert kept("Hi").ok().stdout == expected("Hi")
        assert keepers.runner() == runner


def test_a_command_that_waits_for_its_reader_holds_up_nobody(stuck, kept, keepers, expected):
    caller = stuck()
    assert kept("Hi").ok().stdout == expected("Hi")
    InProcess("stop").ok()
    assert Finished(caller).status == 4


def test_on_a_phone(rig, phone, options, keepers, expected):
    phone.install("screencap", "cat /data/local/tmp/shown.png")

    def look(photo):
        shutil.copy(photo, phone.tmp / "shown.png")
        done = rig.vlmhost("ask", *options, *KEEP, "--screen", "--json", "Hi").ok()
        (record,) = done.records
        assert (record["text"] + "\n", record["device"]) == (expected("Hi", photo), phone.serial)
        return record["timings"]["load_ms"] > 0, record["timings"]["vision_ms"] > 0

    assert [look(CAT), look(CAT), look(COFFEE)] == [(True, True), (False, False), (False, True)]
    phone.control("unplug")
    rig.adb("disconnect")
    phone.plug()
    assert look(CAT) == (True, True)
    assert keepers.only().device == phone.serial

    assert "Stopped the kept" in rig.vlmhost("clean").ok().stderr
    assert not keepers.sockets()
    assert phone.files() == ["shown.png"]
    eventually(lambda: not phone.runners())

    assert look(CAT) == (True, True)
    rig.adb("disconnect")
    here = rig.vlmhost("ask", *options, *KEEP, "--json", "Hi").ok()
    assert here.records[0]["device"] == keepers.only().device == "local"


def test_a_folder_that_others_can_enter_is_not_used(kept, words, keepers):
    kept("Hi").ok()
    (socket,) = keepers.sockets()
    socket.parent.chmod(0o755)
    kept("Hi").refused(2, socket.parent, "yours alone")
    assert loaded(vlmhost(*words, "--json", "Hi"))


def test_a_wrong_time_is_refused(words, keepers):
    for seconds in ("-1", "nan", "1e9", "soon"):
        InProcess(*words, "--keep", seconds, "Hi").refused(2, "--keep")
    vlmhost(*words, "Hi", env={"VLMHOST_KEEP": "soon"}).refused(2, "VLMHOST_KEEP")
    assert not keepers.sockets()


def test_the_caller_knows_the_commands_that_keep_and_their_models():
    commands = {name: cli.get_command(None, name) for name in cli.list_commands(None)}
    keeping = {name for name, each in commands.items() if "keep" in [p.name for p in each.params]}
    lasting = {"chat", "watch"}  # which send each answer as a command of its own
    assert keeping - lasting | {arguments.ANSWER_COMMAND} == set(arguments.COMMANDS)
    assert lasting <= keeping
    spellings = (["-m", "a"], ["-ma"], ["--model=a"], ["--model", "b", "-m", "a", "--", "-mb"])
    assert len({arguments.keeper_name(["ask", *each], []) for each in spellings}) == 1
    assert len({arguments.keeper_name(["ask", "-m", model], []) for model in "ab"}) == 2
