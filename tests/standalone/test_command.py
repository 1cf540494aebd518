"""`vknn_vlm --prompt` answers as `vlmhost ask --no-text-layer` does."""

import functools
import json
import os
import struct

import pytest
from PIL import Image

from tests.support import native
from tests.support.checkpoints import make_checkpoint
from tests.support.families import InProcess, converted
from tests.support.running import CAT, COFFEE, ROOT, Finished, start, vlmhost
from tests.support.standalone import as_ppm, real_model

ASKED = ["--prompt", "What is <image> 👩\u200d👧?", "--prompt", " And its colour? "]


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    for photo in (CAT, COFFEE):
        for suffix in (".ppm", ".bmp"):
            Image.open(photo).convert("RGB").save(folder / f"{photo.stem}{suffix}")
    return folder / "cat.ppm", folder / "coffee.ppm"


@pytest.fixture(scope="module")
def alone(runner):
    return functools.partial(vlmhost, program=[runner])


@pytest.fixture(scope="module")
def agree(alone):
    def agree(model, *arguments, env=None):
        options = [*arguments, *["--backend=cpu"] * (not env)]
        same = (str(each).replace(".ppm", ".bmp") for each in options)  # the host reads no PPM
        hosts = InProcess("ask", "--local", "--no-text-layer", "--json", "-m", model, *same)
        done = alone(model, *options, "--timings", env=env).ok()
        records = hosts.ok().records
        assert done.stdout == "".join(f"{record['text']}\n" for record in records)
        ours = [json.loads(line) for line in done.stderr.splitlines() if line.startswith("{")]
        for own, record in zip(ours, records, strict=True):
            for key in ("prompt_tokens", "finish_reason"):
                assert own[key] == record[key]
            assert own["timings"].keys() == record["timings"].keys()
            expected = list(record.get("probabilities", {}).values())
            assert own.get("probabilities", []) == pytest.approx(expected, abs=1e-5)
        return ours

    return agree


@pytest.mark.parametrize("name", ["smolvlm", "qwen3-vl", "qwen3.5"])
@pytest.mark.parametrize("options", [[], ["--split", "--system=Be brief."]])
def test_pictures_and_a_follow_up(agree, pictures, name, options):
    images = [f"--image={each}" for each in pictures]
    _, second = agree(converted(name, "q8"), *images, *ASKED, "--max-tokens=20", *options)
    assert second["cached_tokens"] > 30
    assert second["timings"]["decode_tok_s"] > 0


@pytest.mark.parametrize("name", ["tinyllama", "llama-2", "qwen3"])
def test_text_models(agree, name):
    agree(converted(name), *ASKED, "--system= Be brief. ", "--max-tokens=20", "--precision=high")


def test_sampling(agree, model):
    sampling = ["--temp=1.3", "--top-k=20", "--top-p=.9", "--min-p=.01", "--seed=7"]
    penalties = ["--repetition-penalty=1.2", "--presence-penalty=.3", "--frequency-penalty=-.1"]
    agree(model, *ASKED, "--max-tokens=30", *sampling, *penalties)


def test_an_empty_prompt_and_a_reading_model_have_their_defaults(agree, doctags_model, pictures):
    (answer,) = agree(doctags_model, "--image", pictures[0], "--prompt=", "--context=400")
    assert answer["answer_tokens"] > 256


def test_a_full_context_drops_the_oldest_turns(agree, alone, model, pictures):
    asked = ["--image", pictures[0], *ASKED * 4, "--context=300", "--max-tokens=15"]
    agree(model, *asked)
    assert "the oldest turns were left out" in alone(model, *asked).ok().stderr


@pytest.fixture(scope="module")
def wide_model(tmp_path_factory, convert):
    text = {"hidden_size": 768, "num_hidden_layers": 1}
    return convert(make_checkpoint(tmp_path_factory.mktemp("wide"), text=text))


@pytest.mark.parametrize(
    "choices",
    [
        "yes,no",
        "a,A",
        'red, "green, dark" ,Blue',
        "ßa,ΟΔΟΣ,ǆem,İZ",
        "élan,Éa",
        ",".join("abcdefghijklmnopqrstuvwxyz01"),
    ],
)
def test_choices(agree, model, wide_model, pictures, choices):
    for each in (model, wide_model):
        agree(each, "--image", pictures[0], *ASKED, "--choices", choices)


def test_on_vulkan(agree, model_q8, pictures):
    asked = ["--image", pictures[0], *ASKED, "--max-tokens=8", "--backend=vulkan"]
    first, _ = agree(model_q8, *asked, env={"VKNN_GPU_KERNELS": ""})
    assert first["backend"] == {"vision": "vulkan", "decoder": "vulkan"}


def test_a_screen_on_standard_input(alone, model, pictures):
    cat = Image.open(pictures[0])
    frame = struct.pack("<4I", *cat.size, 1, 1) + cat.convert("RGBA").tobytes()
    asked = [model, "--prompt=What?", "--max-tokens=20", "--image"]
    piped = alone(*asked, "-", stdin=frame).ok()
    assert piped.stdout == alone(*asked, pictures[0]).stdout != alone(*asked, pictures[1]).stdout
    assert "cut after 20 tokens; raise --max-tokens" in piped.stderr


def test_a_terminal_gets_no_control_characters(runner, alone, speaking):
    import pty

    asked = [speaking("\x1b\x07a"), "--prompt=Hi", "--max-tokens=40"]
    text = alone(*asked).ok().stdout
    assert {"\x1b", "\x07"} & set(text)
    screen, terminal = pty.openpty()
    Finished(start(*asked, program=[runner], stdout=terminal)).ok()
    shown = os.read(screen, 1000).decode()
    os.close(screen), os.close(terminal)
    assert shown.rstrip() == text.rstrip().replace("\x1b", "\ufffd").replace("\x07", "\ufffd")


@pytest.mark.parametrize(
    ("data", "phrase"),
    [
        (b"", "it is empty"),
        (CAT.read_bytes(), "screencap` without -p"),
        (b"P6\n1 1\n255\n\0\n\0".replace(b"\n", b"\r\n"), "as binary"),
        (b"P3\n1 1\n255\n0 0 0\n", "neither a binary PPM"),
        (b"P6\n2 2\n255\n" + bytes(11), "truncated"),
        (b"P6\n2 2", "truncated"),
        (b"P6\n0 2\n255\n", "its width"),
        (b"P6\n70000 2\n255\n", "scale it down"),
        (b"P6\n60000 60000\n255\n", "scale it down"),
        (struct.pack("<4I", 2, 2, 1, 0) + bytes(9), "truncated"),
        (struct.pack("<4I", 2, 2, 1, 0) + bytes(19), "adb exec-out"),
    ],
    ids=range(11),
)
def test_a_bad_picture(alone, model, data, phrase):
    alone(model, "--image=-", "--prompt=?", stdin=data).refused(2, "standard input", phrase)


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["--prompt"], "the prompt is empty"),
        (["--prompt= \u3000"], "the prompt is empty"),
        (["--prompt=?", "--image=missing.ppm"], "check the path"),
        (["--prompt=?", "--image=-", "--image=-"], "only once"),
        (["--image=a.ppm"], "add --prompt"),
        (["--prompt=?", "--choices=yes"], "from 2 to 1000"),
        (["--prompt=?", "--choices=a,,b"], "a choice is empty"),
        (["--prompt=?", "--choices=a,b,a"], "given twice"),
        (["--prompt=?", "--eos=1"], "--eos is not for --prompt"),
        (["--prompt=?", "--max-tokens=0"], "at least 1"),
        (["--prompt=" + "x" * 90, "--context=64"], "no room for an answer in a context of 64"),
    ],
)
def test_bad_usage(alone, model, arguments, phrase):
    alone(model, *arguments).refused(2, phrase)


@pytest.mark.posix
def test_a_prompt_that_is_not_utf8(alone, model):
    alone(model, b"--prompt=caf\xe9").refused(2, "not valid UTF-8")


def test_models_that_it_cannot_prompt(alone, pictures):
    alone(ROOT / "tests/stored/model-v1.gguf", "--prompt=?").refused(2, "convert it again")
    alone(converted("moondream"), "--prompt=?").refused(2, "as moondream does", "`vlmhost ask`")
    alone(converted("mistral"), "--prompt=?").refused(2, "no chat template")
    alone(converted("qwen3"), "--prompt=?", "--image", pictures[0]).refused(2, "a text model")
    alone("missing.gguf", "--prompt=?").refused(2, "cannot use missing.gguf")


def test_the_stored_file_with_tables(agree, pictures):
    stored = ROOT / "tests/stored/model-v1-standalone-v1.gguf"
    agree(stored, "--image", pictures[0], "--split", *ASKED, "--max-tokens=12")


def test_the_command_that_deploy_prints(rig, phone, model, alone, pictures):
    (phone.tmp / "screen").write_bytes(as_ppm(Image.open(pictures[0])))
    phone.install("screencap", "cat /data/local/tmp/screen")
    note = rig.vlmhost("deploy", "-m", model, "--ddir", "/data/local/tmp/it's").ok().stderr
    command = note[note.index("screencap |") :]
    done = rig.vlmhost("shell", "-T", command, program=["adb"]).ok()
    assert done.stdout == alone(model, "--image", pictures[0], "--prompt=What is this?").stdout
    old = ROOT / "tests/stored/model-v1.gguf"
    assert "convert the model again" in rig.vlmhost("deploy", "-m", old).ok().stderr


@pytest.mark.slow
@pytest.mark.parametrize("name", ["smolvlm", "qwen3.5"])
def test_under_sanitizers(name, pictures):
    program = [native.build("sanitized") / "runner/vknn_vlm"]
    asked = [converted(name), "--image", pictures[0], *ASKED, "--max-tokens=9"]
    assert vlmhost(*asked, "--split", program=program).ok().stdout.count("\n") >= 2
    assert set(vlmhost(*asked, "--choices=a,É", program=program).ok().stdout.split()) <= {"a", "É"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "smolvlm2-256m",
        *(
            pytest.param(each, marks=pytest.mark.matrix)
            for each in ("smolvlm2-500m", "granite-docling", "smollm2-135m")
        ),
    ],
)
def test_real_weights(agree, name, pictures):
    model, shown = real_model(name), [] if name == "smollm2-135m" else ["--image", pictures[0]]
    agree(
        model, *shown, "--prompt=What is this? 🐈", "--prompt=What colour is it?", "--max-tokens=48"
    )
    if name.startswith("smolvlm"):
        agree(model, *shown, "--prompt=Which animal is it?", "--choices=dog,cat,a horse")
