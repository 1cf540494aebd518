"""One run of each program on the same work: by default SmolVLM2-256M, one tile, two threads."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

from vlmhost import Session
from vlmhost.library.session import Turn

ROOT = Path(__file__).parents[2]
PEERS = ROOT / "build/peers"
CAT = ROOT / "examples/cat.png"
MODEL, THREADS, PROMPT = "smolvlm2-256m", 2, "Describe this image."
FILE_PREFIXES = {"smolvlm2-256m": "", "smolvlm2-500m": "500m-"}  # as in bench/peers/install
VLMHOST = Path(sys.executable).with_name("vlmhost")
RELEASE = PEERS / "release/bin/vlmhost"  # f78cc7c, to be run in place of VLMHOST
LAVAPIPE = {
    "VK_ICD_FILENAMES": ":".join(map(str, PEERS.glob("vulkan/share/vulkan/icd.d/lvp*.json"))),
    "LP_NUM_THREADS": str(THREADS),
    # llama.cpp passes over a software driver unless told, and its matrix extensions fail there.
    "GGML_VK_VISIBLE_DEVICES": "0",
    "GGML_VK_DISABLE_COOPMAT": "1",
    "GGML_VK_DISABLE_COOPMAT2": "1",
}


def converted(model, kind):
    """What a peer's conversion is called in PEERS, less any suffix. `kind` is like "q8_0"."""
    return FILE_PREFIXES[model] + kind


def output(*command, env=None):
    """A command's stdout and stderr. If it fails, so do we."""
    done = subprocess.run(
        list(map(str, command)),
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout, done.stderr


def first_token(*command, env=None):
    """The milliseconds until a process prints anything but blanks, its peak MiB, and its log."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        began = time.perf_counter()
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": log}
        process = subprocess.Popen(list(map(str, command)), env=os.environ | (env or {}), **streams)
        while process.stdout.read(1).isspace():
            pass
        elapsed = (time.perf_counter() - began) * 1000
        process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        log.seek(0)
        assert status == 0, log.read()
        return elapsed, usage.ru_maxrss / 1024, log.read()


def bench(*flags, model=MODEL, program=VLMHOST, env=None):
    command = [program, "bench", "--local", "-m", model, "--threads", THREADS, "--json"]
    results = json.loads(output(*command, "--runs=1", "--warmup=0", *flags, env=env)[0])
    (result,) = results.get("results", [results])  # an earlier commit prints one by itself
    return {name: spread["median"] for name, spread in result["figures"].items()}


def vlmhost(model, program=VLMHOST):
    on_cpu = partial(bench, "--backend=cpu", model=model, program=program)
    q8 = on_cpu()
    ask = [program, "ask", "--local", "-m", model, "--threads", THREADS, "-n1", "-i", CAT, PROMPT]
    return {
        "vision": q8["vision_ms"],
        "prefill": q8["prefill_tok_s"],
        "decode q8": q8["decode_tok_s"],
        "decode q4": on_cpu("--weights=q4")["decode_tok_s"],
        "decode deep": on_cpu("--prompt-tokens=4096")["decode_tok_s"],
        "first token": first_token(*ask, env={"VLMHOST_KEEP": "0"})[0],
        "memory": q8["peak_memory_mib"],
    }


def ratios_within_vlmhost():
    """A tile of --split against a tile alone, and --help against the least that Python needs."""
    alone, split = (bench("--backend=cpu", *flags)["vision_ms"] for flags in ([], ["--split"]))
    least = first_token(sys.executable, "-c", "import click; print(1)")[0]
    return {"split": split / alone, "help": first_token(VLMHOST, "--help")[0] / least}


def host_share_of_a_follow_up():
    """In percent, of a 64-token answer to a follow-up in a context that is nearly full."""
    with Session(MODEL, local=True, backend="cpu", threads=THREADS) as session:
        cat = session.model.pictures.attach(CAT)
        session.turns = [
            Turn(
                f"What is in picture {n}?",
                (cat,) * (n % 4 == 0),
                f"Picture {n} shows a tabby cat with green eyes. " * 5,
            )
            for n in range(80)
        ]
        for question in ("Describe the last picture.", "Describe it again, at length."):
            began = time.perf_counter()
            record = session.ask(question, max_tokens=64).to_dict()
            elapsed = (time.perf_counter() - began) * 1000
    assert record["cached_tokens"] > 7400, record
    steps = len(record["token_ids"]) - (record["finish_reason"] == "length")
    timings = record["timings"]
    return 100 * (1 - (timings["prefill_ms"] + 1000 * steps / timings["decode_tok_s"]) / elapsed)


def vlmhost_on_vulkan(model, program=VLMHOST):
    _tune(program)
    flags = ("--backend=vulkan", "--max-tokens=32")
    on_vulkan = partial(bench, *flags, model=model, program=program, env=LAVAPIPE)
    q8, q4 = on_vulkan(), on_vulkan("--weights=q4")
    return {
        "vulkan vision": q8["vision_ms"],
        "vulkan prefill": q8["prefill_tok_s"],
        "vulkan decode q8": q8["decode_tok_s"],
        "vulkan decode q4": q4["decode_tok_s"],
    }


@cache
def _tune(program):
    """Stores the self-test's choice of kernels, as the first question does on a real GPU."""
    from vlmhost.device import LocalDevice

    folder = PEERS / "release/cache/gpu" if program == RELEASE else LocalDevice().state_folder()
    Path(folder).mkdir(exist_ok=True)
    runner, state = output(program, "build")[0].strip(), f"--state={folder}"
    print(output(runner, "--self-test=again", "--backend=vulkan", state, env=LAVAPIPE)[0])


def llama_bench(programs, weights, *flags, env=None):
    command = [programs / "llama-bench", "-m", PEERS / f"{weights}.gguf", "-t", THREADS]
    tests = json.loads(output(*command, "-r", 1, "-o", "json", *flags, env=env)[0])
    return [test["avg_ts"] for test in tests]


def llama_ask(programs, *flags, weights="q8_0", picture=CAT, env=None):
    """The first token, the peak memory, and the vision encode."""
    files = ["-m", PEERS / f"{weights}.gguf", "--mmproj", PEERS / f"mmproj-{weights}.gguf"]
    files += ["--image", picture]
    settings = ["-p", PROMPT, "-t", THREADS, "-n", 1, "--temp", 0, "--no-warmup", "-lv", 4]
    first, memory, log = first_token(
        programs / "llama-mtmd-cli", *files, *settings, *flags, env=env
    )
    (encode,) = re.findall(r"encod(?:ed|ing done) in (\d+) ms", log)
    return first, memory, float(encode)


def llama(model):
    programs = PEERS / "llama/build/bin"

    def best(kind, *work, flash="0,1"):
        """With or without its flash attention, whichever is faster."""
        return max(llama_bench(programs, converted(model, kind), *work, "-fa", flash))

    figures = {
        "prefill": best("q8_0", "-p", 128, "-n", 0),
        "decode q8": best("q8_0", "-p", 0, "-n", 64, "-d", 128),
        "decode q4": best("q4_0", "-p", 0, "-n", 64, "-d", 128),
        # At this depth, flash attention halves its speed.
        "decode deep": best("q8_0", "-p", 0, "-n", 64, "-d", 4096, flash="0"),
    }
    q8 = converted(model, "q8_0")
    (PEERS / f"mmproj-{q8}.gguf").read_bytes()  # into the page cache, where our file is
    asked = llama_ask(programs, weights=q8)
    return figures | dict(zip(("first token", "memory", "vision"), asked, strict=True))


def llama_on_vulkan(model):
    """It decodes from an empty context, and without flash attention: both are faster."""
    programs, flags = PEERS / "vulkan/bin", ["-ngl", 99, "-fa", 0, "-n", 32]
    q8, q4 = converted(model, "q8_0"), converted(model, "q4_0")
    prefill, decode = llama_bench(programs, q8, *flags, "-p", 128, env=LAVAPIPE)
    return {
        "vulkan vision": llama_ask(programs, "-ngl", 99, weights=q8, env=LAVAPIPE)[2],
        "vulkan prefill": prefill,
        "vulkan decode q8": decode,
        "vulkan decode q4": llama_bench(programs, q4, *flags, "-p", 0, env=LAVAPIPE)[0],
    }


def openvino(model):
    process = _openvino_process(model)
    print(file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


@cache
def _openvino_process(model):
    script = Path(__file__).with_name("openvino_side.py")
    folder = PEERS / converted(model, "openvino-int8")
    command = [PEERS / "openvino/bin/python", script, folder, str(THREADS)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
