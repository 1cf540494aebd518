"""How often `vlmhost batch` gets the shop, the date and the total of real receipts right.

    python -m bench.receipts SROIE --out results.jsonl [--schema] [-- OPTION...]

SROIE is a checkout of github.com/zzzDavid/ICDAR-2019-SROIE, whose labels are those of the ICDAR
2019 competition's organisers. Receipts 000 to 199 and the even ones after them were used for
tuning, so the default is the odd ones from 201 to 399. It goes on after an interruption.

A value is right only if it is the label's: the same day, the same amount, and for a shop the same
letters and digits, whatever their case. A receipt is flagged if its answer has any flag. A wrong
value counts as flagged only if that field has one.
"""

import argparse
import json
import re
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from pathlib import Path

FIELDS = ["--fields", "shop,date:date,total:money"]
SCHEMA = {
    "type": "object",
    "properties": {
        "shop": {"type": "string"},
        "date": {"type": "string", "format": "date"},
        "total": {"type": "number"},
    },
    "required": ["shop", "date", "total"],
}
QUESTION = "Give the shop, the date and the total of this receipt, in JSON."

# The labels are as printed. They are read without vlmhost's own code, and the day comes first.
_DATE_FORMATS = [
    *(f"%d {month} {year}" for month in ("%m", "%b", "%B") for year in ("%Y", "%y")),
    *("%Y %m %d", "%m %d %Y", "%m %d %y", "%b %d %Y", "%B %d %Y", "%d%b%Y", "%d%b%y"),
    *("%Y%m%d", "%d%m%Y"),
]


def labels_of(folder, number):
    """Without those that the organisers left empty."""
    key = json.loads((folder / f"data/key/{number:03}.json").read_text())
    total = re.search(r"-?\d*\.?\d+", re.sub("[^-.0-9]", "", key.get("total", "")))
    labels = {
        "shop": _letters(key.get("company", "")),
        "date": _day(key.get("date", "")),
        "total": total and Decimal(total[0]),
    }
    return {name: label for name, label in labels.items() if label not in (None, "")}


def is_right(name, text, label):
    if name == "total":
        return bool(text) and Decimal(text) == label
    return (_letters(text) if name == "shop" else text) == label


def _letters(text):
    return "".join(filter(str.isalnum, text.casefold()))


def _day(printed):
    for form in _DATE_FORMATS if printed else ():
        with suppress(ValueError):
            day = datetime.strptime(" ".join(re.findall(r"\w+", printed)), form).date()
            if 2000 <= day.year <= 2019:
                return day.isoformat()
    if printed:
        raise SystemExit(f"Cannot read the label {printed}.")
    return None


def tally(folder, records):
    """`records` are a batch's, by the receipt's number."""
    counts = Counter(receipts=len(records))
    for number, record in records.items():
        verdicts = []
        for name, label in labels_of(folder, number).items():
            field = record.get("fields", {}).get(name, {"text": "", "flags": ["error"]})
            verdicts.append(right := is_right(name, field["text"], label))
            counts.update({"values": 1, name: 1, "right": right, f"right {name}": right})
            unflagged = not right and not field["flags"]
            counts.update({"unflagged": unflagged, f"unflagged {name}": unflagged})
        counts.update(whole=all(verdicts), needless=all(verdicts) and bool(record.get("flags")))
    return counts


def report(counts):
    def share(part, whole):
        return f"{counts[part]} of {counts[whole]} ({counts[part] / counts[whole]:.1%})"

    print("Values that are right:", share("right", "values"))
    print("Values that are wrong, with no flag:", share("unflagged", "values"))
    print("Receipts that are wholly right:", share("whole", "receipts"))
    print("... and flagged all the same:", share("needless", "receipts"))
    for name in ("shop", "date", "total"):
        unflagged = counts[f"unflagged {name}"]
        print(f"{name}: right {share(f'right {name}', name)}, wrong with no flag {unflagged}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("options", nargs="*", help="of `vlmhost batch`, after --")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--schema", action="store_true", help="a JSON Schema in place of --fields")
    parser.add_argument("--range", type=int, nargs=3, default=(201, 400, 2), metavar="N")
    args = parser.parse_intermixed_args()

    numbers = range(*args.range)
    images = [args.folder.resolve() / f"data/img/{number:03}.jpg" for number in numbers]
    asked = ["--schema", json.dumps(SCHEMA), "--prompt", QUESTION] if args.schema else FIELDS
    command = ["batch", *images, *asked, "--local", "--out", args.out, *args.options]
    status = subprocess.run([sys.executable, "-m", "vlmhost", *command], check=False).returncode
    if status > 1:  # 1 is for a question that failed, which counts as wrong
        sys.exit(status)
    lines = map(json.loads, args.out.read_text().splitlines())
    records = {int(Path(record["image"]).stem): record for record in lines}
    report(tally(args.folder, {number: records[number] for number in numbers}))


if __name__ == "__main__":
    main()
