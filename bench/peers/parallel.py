"""Times several answers at once against an old commit and llama.cpp, and rewrites the docs.

    python bench/peers/parallel.py [decode] [batch] [choices] [--model 256m|500m] [--rounds N]
                                   [--photos N]

The defaults are all three, the 500M, 3 rounds and 48 photos. With another number of photos, the
docs are left alone. Run `bench/peers/install llama release` first, and nothing else meanwhile.
The old commit's figures are only printed.
"""

import argparse
import base64
import compileall
import json
import random
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path

import compare
import contestants
from compare import LLAMA, RELEASE, US, number
from contestants import CAT, PEERS, ROOT, THREADS, VLMHOST, converted, output
from PIL import Image
from results import cpu_name, markdown, publish_rows

from vlmhost.base.settings import Generation, ModelSettings
from vlmhost.library.model import Model

PROGRAMS = PEERS / "llama/build/bin"
SEQUENCES, TOKENS, PHOTOS, SLOTS = 8, 128, 48, 4
PROMPT = "Describe this image in great detail."
ALONE = "vlmhost, 1 sequence"


def decode(model, sequences):
    """All tokens a second, while every sequence is decoding. They share no prefix."""
    settings = ModelSettings(model, local=True, backend="cpu", threads=THREADS)
    with Model(settings) as loaded, ThreadPoolExecutor(sequences) as threads:
        runner = loaded.start()

        def arrivals(seed):
            ids = random.Random(seed).choices(range(1000), k=TOKENS)
            replies = runner.turn(ids, [], Generation(TOKENS + 1), lambda: False, endless=True)
            return [time.perf_counter() for _ in replies][:-1]

        arrivals(sequences)  # brings the weights into memory
        times = list(threads.map(arrivals, range(sequences)))
    begin, end = max(each[0] for each in times), min(each[-1] for each in times)
    assert begin < end, "the sequences did not run together"
    tokens = sum(begin < at <= end for each in times for at in each)
    return {"decode": tokens / (end - begin)}


def llama_decode(model):
    """With or without its flash attention, whichever is faster."""
    command = [PROGRAMS / "llama-batched-bench", "-m", PEERS / f"{converted(model, 'q8_0')}.gguf"]
    command += ["-t", THREADS, "-c", 4 * TOKENS * SEQUENCES, "--output-format", "jsonl"]
    command += ["-npp", TOKENS, "-ntg", TOKENS, "-npl", SEQUENCES]
    logs = ("".join(output(*command, "-fa", flash)) for flash in ("on", "off"))
    return {"decode": max(float(re.search(r'"speed_tg": ([\d.]+)', log)[1]) for log in logs)}


def make_photos(folder, count):
    """Different crops of the two example photos, so that no cache has any."""
    rng = random.Random(0)
    for index in range(count):
        photo = Image.open(CAT.with_name(("cat.png", "coffee.png")[index % 2])).convert("RGB")
        left, top, right, bottom = (rng.uniform(0, 0.15) * side for side in photo.size * 2)
        box = (left, top, photo.width - right, photo.height - bottom)
        photo.resize((1024, 768), box=box).save(folder / f"{index:02}.jpg", quality=90)


class Batches:
    def __init__(self, model, folder):
        self._model, self._folder = model, folder
        self._photos = sorted(folder.iterdir())
        self.lengths = {}  # of each program's answers

    def vlmhost(self, name, program):
        command = [program, "batch", self._folder, "--prompt", PROMPT, "-n", TOKENS, "--local"]
        command += ["-m", self._model, "--backend=cpu", "--threads", THREADS]
        with tempfile.TemporaryDirectory() as results:
            out, began = Path(results, "out.jsonl"), time.perf_counter()
            output(*command, "--out", out)
            seconds = time.perf_counter() - began
            records = map(json.loads, out.read_text().splitlines())
            self.lengths[name] = [len(record["token_ids"]) for record in records]
        return {"batch": seconds}

    def llama(self):
        return {"batch": self._llama(len(self._photos), self._flash())}

    @cache  # noqa: B019
    def _flash(self):
        return min(("on", "off"), key=partial(self._llama, SLOTS))

    def _llama(self, count, flash):
        """Each answer is as long as ours. Its start is not counted."""

        def ask(photo, length):
            url = "data:image/jpeg;base64," + base64.b64encode(photo.read_bytes()).decode()
            parts = [{"type": "image_url", "image_url": {"url": url}}]
            message = {"role": "user", "content": [*parts, {"type": "text", "text": PROMPT}]}
            body = {"messages": [message], "max_tokens": length, "ignore_eos": True}
            usage = fetch("v1/chat/completions", body | {"temperature": 0})["usage"]
            assert usage["completion_tokens"] == length, usage
            assert usage["prompt_tokens"] < 128, usage  # one tile

        with llama_server(self._model, flash) as fetch, ThreadPoolExecutor(SLOTS) as threads:
            began = time.perf_counter()
            list(threads.map(ask, self._photos[:count], self.lengths[US]))
            return time.perf_counter() - began


@contextmanager
def llama_server(model, flash):
    """Yields a function that asks it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def fetch(path, body=None):
        data, headers = body and json.dumps(body).encode(), {"Content-Type": "application/json"}
        request = urllib.request.Request(f"http://127.0.0.1:{port}/{path}", data, headers)
        with direct.open(request) as reply:
            return json.load(reply)

    def is_ready():
        with suppress(OSError):
            return fetch("health")

    q8 = converted(model, "q8_0")
    command = [PROGRAMS / "llama-server", "-m", PEERS / f"{q8}.gguf", "-t", THREADS, "-fa", flash]
    command += ["--mmproj", PEERS / f"mmproj-{q8}.gguf", "--parallel", SLOTS, "-c", 512 * SLOTS]
    command += ["--cache-ram", 0, "--host", "127.0.0.1", "--port", port]
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(list(map(str, command)), stdout=log, stderr=log) as server,
    ):
        try:
            while not is_ready():
                assert server.poll() is None, Path(log.name).read_text()
                time.sleep(0.1)
            yield fetch
        finally:
            server.kill()


def choices(model, **env):
    script = Path(__file__).with_name("choices_side.py")
    return {"choices": float(output(sys.executable, script, model, THREADS, CAT, env=env)[0])}


def lines(label, medians, *, more_is_better=False):
    """Ours and the other's figure, for each program that we are compared with."""
    figures = {name: next(iter(each.values())) for name, each in medians.items()}
    ours = figures.pop(US)
    for name, theirs in figures.items():
        ratio = ours / theirs if more_is_better else theirs / ours
        yield [label, name, number(ours), number(theirs), f"{ratio:.2f}x"]


def decode_lines(model, given):
    programs = {
        US: partial(decode, model, SEQUENCES),
        ALONE: partial(decode, model, 1),
        f"{LLAMA}, `llama-batched-bench`": partial(llama_decode, model),
    }
    medians = compare.measure(programs, given.rounds)
    return lines(f"Decode, {SEQUENCES} sequences, tok/s in all", medians, more_is_better=True)


def batch_lines(model, given):
    with tempfile.TemporaryDirectory() as folder:
        make_photos(Path(folder), given.photos)
        batches = Batches(model, Path(folder))
        programs = {
            US: partial(batches.vlmhost, US, VLMHOST),
            RELEASE: partial(batches.vlmhost, RELEASE, contestants.RELEASE),
            f"{LLAMA}, `llama-server --parallel {SLOTS}`": batches.llama,
        }
        medians = compare.measure(programs, given.rounds)
    means = {name: statistics.mean(lengths) for name, lengths in batches.lengths.items()}
    print("Mean tokens in an answer:", means)
    return lines(f"Batch of {given.photos} photos, {means[US]:.0f} tokens each, s", medians)


def choices_lines(model, given):
    release = PEERS / "release"
    programs = {
        US: partial(choices, model),
        RELEASE: partial(
            choices, model, PYTHONPATH=str(release), VLMHOST_CACHE=str(release / "cache")
        ),
    }
    label = "Choices yes,no on an encoded picture, ms"
    medians = compare.measure(programs, given.rounds)
    return [[label, "", number(medians[US]["choices"]), "", ""], *lines(label, medians)]


ROWS = {"decode": decode_lines, "batch": batch_lines, "choices": choices_lines}


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("rows", nargs="*", default=list(ROWS))
    parser.add_argument("--model", type=str.lower, choices=["256m", "500m"], default="500m")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--photos", type=int, default=PHOTOS)
    given = parser.parse_args()
    if unknown := set(given.rows) - set(ROWS):
        parser.error(f"there is no row {unknown.pop()}")
    model, method = f"smolvlm2-{given.model}", [str(given.rounds), cpu_name()]
    compileall.compile_dir(ROOT / "vlmhost", quiet=1)  # as installing does
    output(VLMHOST, "ask", "--local", "-m", model, "-n1", "Hi")  # builds and converts
    for row in given.rows:
        measured = [[model, *line, *method] for line in ROWS[row](model, given)]
        print(markdown(measured))
        if given.photos == PHOTOS:  # the docs have no row for the old commit
            publish_rows("parallel", measured, key_cells=3)


if __name__ == "__main__":
    main()
