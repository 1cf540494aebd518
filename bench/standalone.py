"""`vknn_vlm --prompt` in turns with `vlmhost ask --local`, at their defaults. Linux only.

python -m bench.standalone [MODEL] [ROUNDS]
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from PIL import Image

from bench.peers.contestants import CAT, PROMPT, VLMHOST, first_token, output
from bench.peers.results import cpu_name, markdown
from vlmhost.base import defaults


def main(name=defaults.MODEL, rounds=7):
    with tempfile.TemporaryDirectory() as folder:
        model, picture = Path(folder, "model.gguf"), Path(folder, "cat.ppm")
        output(VLMHOST, "convert", name, "--out", model)
        Image.open(CAT).convert("RGB").save(picture)
        runner = output(VLMHOST, "build")[0].strip()
        alone = [runner, model, "--image", picture, "--prompt", PROMPT, "--timings"]
        hosted = [VLMHOST, "ask", "--local", "-m", model, "-i", CAT, PROMPT]

        def decoding(record):
            return json.loads(record)["timings"]["decode_tok_s"]

        def one_round():
            first = (first_token(*each, "--max-tokens=1")[0] for each in (alone, hosted))
            return *first, decoding(output(*alone)[1]), decoding(output(*hosted, "--json")[0])

        one_round()
        results = [one_round() for _ in range(int(rounds))]

    rows = [[f"{name}, {cpu_name()}", "Alone", "vlmhost ask", "Ratio"]]
    for title, at in (("Process start to first token, ms", 0), ("Decoding, tok/s", 2)):
        medians = (f"{statistics.median(each[i] for each in results):.0f}" for i in (at, at + 1))
        ratio = statistics.median(each[at] / each[at + 1] for each in results)
        rows.append([title, *medians, f"{ratio:.2f}"])
    print(markdown(rows), end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
