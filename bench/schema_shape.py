"""Whether a model fills a schema better when the prompt shows it the schema's shape.

    python bench/schema_shape.py [MODEL] [RECEIPTS]

The receipts are drawn here, so the truth is known. Each answer scores the F1 of its facts against
the true ones, and 0 if it is invalid. These means over 10 receipts, at q8 on the CPU, are why the
prompt leaves the shape out:

                                  256M    with the shape    500M    with the shape
    an array of strings           0.85    0.30              0.95    0.73
    an array of objects           0.72    0.65              0.86    0.85
    an object                     0.80    0.60              1.00    0.70
    an object with an array       0.83    0.59              0.84    0.85
    an object, only "Describe"    0.80    0.75              1.00    1.00
"""

import random
import sys
from collections import defaultdict
from statistics import mean
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from vlmhost import Session

SHOPS = ["Corner Cafe", "Green Market", "Daily Foods", "Sunny Store", "River Deli"]
GOODS = ["Tea", "Cake", "Milk", "Bread", "Soup", "Rice", "Juice", "Eggs", "Cheese", "Apples"]
STRING, NUMBER = {"type": "string"}, {"type": "number"}


def record(**properties: object) -> dict[str, Any]:
    """As pydantic writes it."""
    return {"type": "object", "properties": properties, "required": list(properties)}


def array(items: object) -> dict[str, Any]:
    return {"type": "array", "items": items}


JOBS = {
    "array of strings": ("List the items that were bought.", array(STRING)),
    "array of objects": (
        "List the items and their prices.",
        array(record(name=STRING, price=NUMBER)),
    ),
    "object": ("Give the shop and the total.", record(shop=STRING, total=NUMBER)),
    "object with an array": ("List the items that were bought.", record(items=array(STRING))),
    "object, vague question": ("Describe this picture.", record(shop=STRING, total=NUMBER)),
}


def shape(schema: dict[str, Any]) -> str:
    """Such as `{"items": ["...", ...]}`. After the word "string", the models write empty ones."""
    if "properties" in schema:
        pairs = (f'"{key}": {shape(inner)}' for key, inner in schema["properties"].items())
        return f"{{{', '.join(pairs)}}}"
    if "items" in schema:
        return f"[{shape(schema['items'])}, ...]"
    return '"..."' if schema == STRING else schema["type"]


def receipt(rng: random.Random) -> tuple[Image.Image, dict[str, object]]:
    """A picture, and the right answer to each job."""
    shop = rng.choice(SHOPS)
    prices = {
        name: rng.randrange(100, 999, 5) / 100 for name in rng.sample(GOODS, rng.randint(2, 3))
    }
    total = round(sum(prices.values()), 2)
    image = Image.new("RGB", (512, 512), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(40)
    draw.text((256, 50), shop, "black", font, "mm")
    for row, (name, price) in enumerate([*prices.items(), ("Total", total)]):
        draw.text((60, 140 + 70 * row), name, "black", font)
        draw.text((450, 140 + 70 * row), f"{price:.2f}", "black", font, "ra")
    priced = [{"name": name, "price": price} for name, price in prices.items()]
    summary = {"shop": shop, "total": total}
    truths = [list(prices), priced, summary, {"items": list(prices)}, summary]
    return image, dict(zip(JOBS, truths, strict=True))


def facts(value: object, path: str = "") -> set[tuple[str, object]]:
    if isinstance(value, dict):
        return set().union(*(facts(inner, f"{path}.{key}") for key, inner in value.items()))
    if isinstance(value, list):
        return set().union(*(facts(inner, path) for inner in value))
    return {(path, value.strip().lower() if isinstance(value, str) else value)}


def f1(answer: object, truth: object) -> float:
    given, true = facts(answer), facts(truth)
    return 2 * len(given & true) / (len(given) + len(true))


def main(model: str = "smolvlm2-256m", receipts: str = "10") -> None:
    rng = random.Random(0)
    scores: dict[tuple[str, bool], list[float | None]] = defaultdict(list)
    with Session(model, local=True, threads=1, text_layer=False) as session:
        for _ in range(int(receipts)):
            image, truths = receipt(rng)
            for job, (question, schema) in JOBS.items():
                for shown in (False, True):
                    session.clear()
                    prompt = f"{question}\nAnswer in JSON: {shape(schema)}" if shown else question
                    answer = session.ask(prompt, [image], schema=schema, max_tokens=128)
                    score = None if answer.schema_error else f1(answer.parsed, truths[job])
                    scores[job, shown].append(score)
                    print(job, shown, score, answer.text, sep="\t", file=sys.stderr)
    for (job, shown), each in scores.items():
        valid = sum(score is not None for score in each)
        quality = mean(score or 0 for score in each)
        print(f"{job}, shape {'shown' if shown else 'hidden'}: F1 {quality:.2f}, {valid} valid")


if __name__ == "__main__":
    main(*sys.argv[1:])
