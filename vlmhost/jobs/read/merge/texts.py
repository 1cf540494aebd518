"""Blocks of text, filled with the layer's words."""

import dataclasses
import statistics
from collections.abc import Sequence

from vlmhost.jobs.read import blocks
from vlmhost.jobs.read.blocks import Block, Span, Text
from vlmhost.jobs.read.merge.runs import Run, box_of, rows_of
from vlmhost.jobs.read.merge.wording import Wording

_BOXES = {"\u2610": blocks.UNTICKED, "\u2611": blocks.TICKED, "\u2612": blocks.TICKED}


def filled(block: Block, runs: Sequence[Run], wording: Wording) -> Block:
    """`block` has the model's reading, or else only a kind."""
    text: Text
    printed_box = box_of(runs)
    if block.kind == blocks.CODE:
        text, sources = (Span(_as_typed(runs)),), frozenset(run.source for run in runs)
        said, printed = block.plain, blocks.plain(text)
        # Gaps in print do not say how many spaces they are, and the model knows how code is spaced.
        if "".join(said.split()) == "".join(printed.split()) and said.count("\n") == printed.count(
            "\n"
        ):
            text = block.text
    else:
        text, sources = wording.text(runs, block.text, block.box or printed_box)
    kind, marker = block.kind, ""
    if kind == blocks.ITEM:
        marker, text = blocks.without_marker(text)
    elif kind in (blocks.TICKED, blocks.UNTICKED):
        kind, text = _as_ticked(kind, text)
    return dataclasses.replace(
        block,
        kind=kind,
        text=text,
        marker=marker,
        box=block.box if block.box and blocks.MODEL in sources else printed_box,
        indent=box_of(rows_of(runs)[0]).left - printed_box.left,
        size=statistics.median(run.size for run in runs),
        is_bold=all(run.is_bold for run in runs),
        sources=sources,
    )


def _as_ticked(kind: str, text: Text) -> tuple[str, Text]:
    """Where the layer has the boxes, it knows better than the model which are ticked."""
    count = sum(character in _BOXES for character in blocks.plain(text))
    if not count:
        return kind, text
    if count > 1 or text[0].text[0] not in _BOXES:
        return blocks.TEXT, text
    rest = text[0]._replace(text=text[0].text[1:].lstrip())
    return _BOXES[text[0].text[0]], blocks.text_of([rest, *text[1:]])


def _as_typed(runs: Sequence[Run]) -> str:
    """Code keeps its lines and its indents."""
    words = [word for run in runs for word in run.words]
    pitch = max(statistics.median(word.box.width / len(word.text) for word in words), 1)
    left, lines = box_of(runs).left, []
    for row in rows_of(runs):
        line, end = "", left
        for word in (word for run in row for word in run.words):
            line += " " * max(round((word.box.left - end) / pitch), bool(line)) + word.text
            end = word.box.right
        lines.append(line)
    return "\n".join(lines)
