"""`vlmhost ask` as scripts use it."""

import shlex
import signal
import subprocess
import sys

import pytest
from PIL import Image

from tests.support.running import (
    CAT,
    OFFLINE,
    VLMHOST,
    Finished,
    children,
    eventually,
    is_running,
    start,
    vlmhost,
)
from tests.support.terminal import Terminal

ENDLESS = ["-n", 8000]
C_LOCALE = {"LANG": "C", "LC_ALL": "C"}


def test_stdout_has_the_answer_alone(ask, reference):
    plain, (record,) = ask("-i", CAT, "What?").ok(), ask("-i", CAT, "What?", "--json").records
    assert plain.stdout == record["text"] + "\n"
    assert record["text"] == reference.tokenizer.decode(record["token_ids"])
    assert "cut at --max-tokens 12" in plain.stderr
    assert "[12 tokens, TTFT " in plain.stderr
    assert ask("-i", CAT, "What?", "-q").stderr == "The answer was cut at --max-tokens 12.\n"


def test_json_fields(ask):
    (record,) = ask("-i", CAT, "--json").ok().records
    timings = record.pop("timings")
    assert " ".join(timings) == (
        "load_ms preprocess_ms vision_ms prefill_ms ttft_ms decode_tok_s total_ms"
    )
    assert all(value > 0 for value in timings.values())
    assert " ".join(record) == (
        "text token_ids finish_reason prompt_tokens cached_tokens model weights device backend "
        "flags sources"
    )
    assert (record["finish_reason"], record["cached_tokens"]) == ("length", 0)
    assert (record["weights"], record["device"]) == ("f16", "local")


def test_standard_input(ask):
    described = ask("--json", "-i", CAT, "Describe this image.").ids
    assert ask("--json", "-i", "-", stdin=CAT.read_bytes()).ids == described
    assert ask("--json", "-i", CAT, "-", stdin="\ufeffDescribe this image.\r\n").ids == described
    assert ask("--json", stdin="Hi\nthere\n").ids == ask("--json", "Hi\nthere").ids
    ask("-i", "-", "-").refused(2, "only once")
    ask().refused(2, "empty")


def test_standard_input_is_left_alone_in_a_loop(tiny):
    command = shlex.join([*VLMHOST, "ask", "--local", *map(str, tiny), "-i", str(CAT)])
    loop = f"while read -r line; do {command} >/dev/null; echo $line; done"
    assert vlmhost("-c", loop, program=["sh"], stdin="a\nb\n").ok().stdout == "a\nb\n"


def test_a_blank_picture_reaches_no_probability(ask, tmp_path):
    Image.new("RGB", (90, 200), "white").save(tmp_path / "white.png")
    check = ["Login?", "--choices=yes,no", "--min-probability=0.5"]
    ask(CAT, *check).ok()
    done = ask(tmp_path / "white.png", *check)
    assert done.status == 1
    assert "A blank picture never passes --min-probability" in done.stderr


def test_stop_holds_across_tokens(ask):
    whole = ask("Hello", "-n40").stdout
    stop = whole[20:24]
    (record,) = ask("Hello", "-n40", "--stop", stop, "--stop", "ZZ", "--json").ok().records
    assert (record["text"], record["finish_reason"]) == (whole.partition(stop)[0], "stop")


def test_an_empty_answer_says_so(ask):
    done = ask("Hello", "--stop", ask("Hello").stdout[0]).ok()
    assert done.stdout == "\n"
    assert "The answer is empty." in done.stderr


def test_a_closed_stdout_ends_quietly(tiny):
    process = start("ask", "--local", *tiny, *ENDLESS, "Hello")
    process.stdout.read(1)
    process.stdout.close()
    assert (process.wait(), process.stderr.read()) == (141, b"")


def test_ctrl_c_exits_130_and_keeps_what_was_printed(tiny):
    process = start("ask", "--local", *tiny, *ENDLESS, "Hello")
    eventually(lambda: process.stdout.peek())
    (runner,) = children(process.pid)
    process.send_signal(signal.SIGINT)
    done = Finished(process)
    assert (done.status, done.stderr) == (130, "")
    assert not is_running(runner)


def test_no_runner_outlives_a_killed_host(tiny):
    with start("ask", "--local", *tiny, *ENDLESS, "Hello") as process:
        process.stdout.read(1)
        (runner,) = children(process.pid)
        process.kill()
    eventually(lambda: not is_running(runner))


@pytest.mark.parametrize(
    "text", ["猫 🐈 שלום", "<image><end_of_utterance>", 'it\'s "$HOME" {{7*7}}']
)
def test_any_text_goes_in_under_the_c_locale(ask, session, text):
    expected = session.ask(text, max_tokens=12).to_dict()
    for done in (ask("--json", text, env=C_LOCALE), ask("--json", stdin=text, env=C_LOCALE)):
        assert done.ids == [expected["token_ids"]]
        assert done.records[0]["prompt_tokens"] == expected["prompt_tokens"]


def test_any_text_comes_out_under_the_c_locale(ask, tmp_path):
    (tmp_path / "schema.json").write_text('{"const": "שלום"}', encoding="utf-8")
    question = ["--schema", tmp_path / "schema.json", "-n20", "Hi"]
    answer = ask(*question, env=C_LOCALE | {"PYTHONUTF8": 0, "PYTHONCOERCECLOCALE": 0}).ok().stdout
    assert answer == '"שלום"\n' == ask(*question, "--json").records[0]["text"] + "\n"


def test_control_characters_do_not_reach_a_terminal(tiny, speaking, tmp_path):
    question = ["ask", "--local", *tiny, "-m", speaking("\x1b\a"), "-q", "Hi"]
    assert "\x1b" in vlmhost(*question).stdout  # a pipe gets them
    for arguments in (question, [*question, "--json"], [*question, "-i", "\x1b]0;title\a.png"]):
        with Terminal(*arguments) as terminal:
            terminal.finish()
        assert "\x1b" not in terminal.raw
        assert "\a" not in terminal.raw
        assert any(spelled in terminal.raw for spelled in ("\\x1b", "\\u001b", "\\x07"))


def test_no_color(tiny):
    def coloured(**env):
        with Terminal("ask", "--local", *tiny, "-i", CAT, env=env) as terminal:
            assert terminal.finish() == 0
        return any(f"\x1b[{code}" in terminal.raw for code in ("33m", "38;", "91m", "35m"))

    assert coloured()
    assert not coloured(NO_COLOR="1")


def test_shell_completion():
    def complete(words):
        env = {"_VLMHOST_COMPLETE": "bash_complete", "COMP_WORDS": words}
        return vlmhost(env=env | {"COMP_CWORD": len(words.split()) - 1}).stdout.split()

    assert complete("vlmhost as") == ["plain,ask"]
    assert complete("vlmhost ask --backend v") == ["plain,vulkan"]
    assert complete("vlmhost ask -m smolvlm2-25") == ["plain,smolvlm2-256m"]
    assert complete("vlmhost ask --image ca") == ["file,ca"]


def test_help_loads_nothing_heavy():
    script = (
        "import sys, vlmhost.cli as c; c.cli(['-h'], standalone_mode=False); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "PIL", "rich", "adbutils", "tokenizers"} & set(loaded)


def test_a_question_imports_nothing_slow(ask):
    absent = "torch=None, transformers=None, numpy=None"
    script = f"import sys; sys.modules.update({absent}); from vlmhost.__main__ import main; main()"
    ask("-i", CAT, program=[sys.executable, "-c", script]).ok()


@pytest.mark.parametrize(
    ("arguments", "phrases"),
    [
        (["-i", "nowhere.jpg"], ["nowhere.jpg", "No such file"]),
        (["-i", __file__], ["test_ask.py", "not a picture"]),
        (["--temp=-1", "Hi"], ["temp", "from 0"]),
        (["--temp=nan", "Hi"], ["temp", "from 0"]),
        (["--top-p=2", "Hi"], ["top-p"]),
        (["-n0", "Hi"], ["max-tokens"]),
        (["--stop=", "Hi"], ["stop string"]),
        (["--threads=0", "Hi"], ["--threads"]),
        ([b"caf\xe9"], ["UTF-8"]),
    ],
)
def test_bad_input_is_refused_before_the_model_is_fetched(tmp_path, arguments, phrases):
    fresh = {"VLMHOST_CACHE": tmp_path, "HF_HOME": tmp_path}
    vlmhost("ask", "--local", *arguments, env=fresh, prefix=OFFLINE).refused(2, *phrases)


def test_a_prompt_that_cannot_fit_is_refused_before_converting_or_building(checkpoint, tmp_path):
    def ask(*arguments, **options):
        env = {"VLMHOST_CACHE": tmp_path}
        return vlmhost("ask", "--local", "-m", checkpoint, *arguments, env=env, **options)

    ask("--context=40", "-i", CAT, "--split").refused(2, "context of 40", "for pictures", "--split")
    ask("Hi", "--prompt", "x" * 9000).refused(2, "9019 tokens", "context of 8192")
    ask("--context=9000", "Hi").refused(2, "8192")
    ask("-", stdin="x" * 1_000_001).refused(2, "1 MB")
    assert list(tmp_path.iterdir()) == []


def test_an_answer_ends_with_the_context(ask):
    done = ask("--context=30", "-n99", "--json", "Hi").ok()
    assert done.records[0]["prompt_tokens"] + len(done.ids[0]) == 30
    assert "cut at the end of the context" in done.stderr


def test_a_traceback_only_under_verbose(ask):
    assert "Traceback" in ask("-v", "-i", "nowhere.jpg").stderr
