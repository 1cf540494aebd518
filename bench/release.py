"""Whole commands at their defaults, in turns with the last release's. Linux only.

    python -m bench.release CHECKOUTS SROIE [JOB]... [--rounds N] [--receipts N]

Run `bench/peers/install release llama` first. CHECKOUTS is as for bench/documents/accuracy.py,
and SROIE as for bench/receipts.py. No OCR result is stored between runs.
"""

import argparse
import json
import operator
import statistics
import tempfile
import time
import urllib.request
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bench.batch import PHOTO, make_pictures
from bench.keep import ROOT, Job, Version
from bench.peers.contestants import PEERS, THREADS, output
from bench.peers.results import cpu_name, markdown
from vlmhost.families.smolvlm.doctags import DOCTAGS
from vlmhost.text_layer import store

HERE = Job("local", [], [], [], [])
PAGE = "pdfplumber/tests/pdfs/federal-register-2020-17221.pdf"
SCAN = "OCRmyPDF/tests/resources/epson.pdf"
THREE = ["shop", "date", "total"]
TEN = [*THREE, "address", "phone", "invoice_number", "time", "cashier", "subtotal", "tax"]


def question_with_schema(names):
    properties = {name: {"type": "string", "maxLength": 80} for name in names}
    schema = {"type": "object", "properties": properties, "required": names}
    return [f"--prompt=Give the {', '.join(names)}, in JSON.", "--schema", json.dumps(schema)]


def seconds(version, *arguments):
    store.clear()
    began = time.perf_counter()
    version.run(HERE, *map(str, arguments), "--local", "-q")
    return time.perf_counter() - began


def seconds_of_batch(version, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        return seconds(version, "batch", *arguments, "--out", Path(folder, "out.jsonl"))


def decoding(version, *arguments):
    """Seconds for 100 tokens."""
    record = json.loads(version.run(HERE, "ask", "--local", "--json", *map(str, arguments)))
    return 100 / record["timings"]["decode_tok_s"]


def kept_loop(version, photos):
    taken = sum(seconds(version, "ask", "--keep=60", "-n32", "-i", each) for each in photos)
    version.run(HERE, "stop")
    return taken


def served(version, photos):
    def ask(photo):
        url = {"url": f"data:image/jpeg;base64,{b64encode(photo.read_bytes()).decode()}"}
        content = [
            {"type": "image_url", "image_url": url},
            {"type": "text", "text": "Describe it."},
        ]
        body = {"messages": [{"role": "user", "content": content}], "max_tokens": 32}
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(address, json.dumps(body).encode(), headers)
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read()

    with version.start(HERE, "-m", "vlmhost", "serve", "--local", "--port=0") as server:
        try:
            address = server.stdout.readline().strip() + "/chat/completions"
            ask(photos[0])
            began = time.perf_counter()
            with ThreadPoolExecutor(4) as clients:
                list(clients.map(ask, photos[1:]))
            return time.perf_counter() - began
        finally:
            server.terminate()


def first_result(version, photos):
    began = time.perf_counter()
    command = ["batch", *map(str, photos), "--local", "--split", "-n32", "-q"]
    with version.start(HERE, "-m", "vlmhost", *command) as batch:
        batch.stdout.readline()
        taken = time.perf_counter() - began
        batch.terminate()
    return taken


def read_by_llama(pdf, work):
    """From a picture of the page, with the same model in 8 bits."""
    output("pdftoppm", "-png", "-singlefile", "-scale-to", 2048, pdf, work / "page")
    files = ["-m", PEERS / "reading.gguf", "--mmproj", PEERS / "mmproj-reading.gguf"]
    asked = ["--image", work / "page.png", "-p", DOCTAGS.prompt, "--temp", 0, "-n", 4096]
    began = time.perf_counter()
    program = PEERS / "llama/build/bin/llama-mtmd-cli"
    output(program, *files, *asked, "-t", THREADS, "--no-warmup", env={"ALL_TILES": "1"})
    return time.perf_counter() - began


def jobs(ours, release, given, work):
    """For each job, what it is, our run, and the run that it is held against."""

    def both(measure, *arguments):
        return partial(measure, ours, *arguments), partial(measure, release, *arguments)

    make_pictures(work / "photos", 9, (1600, 1200))
    photos = sorted((work / "photos").iterdir())
    receipts = sorted((given.sroie / "data/img").iterdir())[201::2][: given.receipts]
    fields = "--fields=shop,date:date,total:money"
    return {
        "ask": ("`ask` about a photo, 32 tokens", *both(seconds, "ask", "-n32", "-i", PHOTO)),
        "keep": ("Four of those with `--keep`", *both(kept_loop, photos[:4])),
        "batch": ("`batch` of 9 photos", *both(seconds_of_batch, *photos, "-n32")),
        "plain": (
            "The same; ours with `--no-text-layer`",
            partial(seconds_of_batch, ours, *photos, "-n32", "--no-text-layer"),
            partial(seconds_of_batch, release, *photos, "-n32"),
        ),
        "serve": ("`serve`, 8 photos from 4 clients", *both(served, photos)),
        "caption": ("Decoding 100 tokens of a caption", *both(decoding, "-i", PHOTO, "-n128")),
        "schema": (
            "Decoding 100 tokens of a receipt's ten fields",
            *both(decoding, "-i", receipts[0], *question_with_schema(TEN)),
        ),
        "page": (
            "`read`, a born-digital page",
            *both(seconds, "read", given.checkouts / PAGE, "--pages=1"),
        ),
        "llama": (
            "The same, against llama.cpp",
            partial(seconds, ours, "read", given.checkouts / PAGE, "--pages=1"),
            partial(read_by_llama, given.checkouts / PAGE, work),
        ),
        "scan": ("`read`, a scan", *both(seconds, "read", given.checkouts / SCAN, "--pages=1")),
        "receipts": (
            f"Three fields of {len(receipts)} receipts; the release with `--split`",
            partial(seconds_of_batch, ours, *receipts, fields),
            partial(seconds_of_batch, release, *receipts, "--split", *question_with_schema(THREE)),
        ),
        "first": (
            "The first result of `batch --split`; against that picture alone",
            partial(first_result, ours, photos),
            partial(first_result, ours, photos[:1]),
        ),
    }


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("checkouts", type=Path)
    parser.add_argument("sroie", type=Path)
    parser.add_argument("jobs", nargs="*")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--receipts", type=int, default=48)
    given = parser.parse_args()
    print(markdown([[cpu_name(), "Ours, s", "The other, s", "Advantage"]]), end="")
    with tempfile.TemporaryDirectory() as folder:
        work, checkout = Path(folder), (PEERS / "release").resolve()
        versions = (
            Version("ours", ROOT, work),
            Version("release", checkout, work, checkout / "cache"),
        )
        known = jobs(*versions, given, work)
        for title, *runs in (known[name] for name in given.jobs or known):
            rounds = [[run() for run in runs] for _ in range(given.rounds)]
            ours, theirs = zip(*rounds, strict=True)
            ratio = statistics.median(map(operator.truediv, theirs, ours))
            medians = (f"{statistics.median(each):.2f}" for each in (ours, theirs))
            print(markdown([[title, *medians, f"{ratio:.2f}x"]]), end="", flush=True)


if __name__ == "__main__":
    main()
