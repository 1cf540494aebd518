"""Paragraphs and tables that go on in the next column or on the next page."""

import dataclasses
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from vlmhost.jobs.read import blocks
from vlmhost.jobs.read.blocks import Block, Cell, Place, Rows, Span, header_rows
from vlmhost.jobs.read.line_ends import LineEnds
from vlmhost.jobs.read.merge.runs import is_number
from vlmhost.jobs.read.page import Page

# What may stand between the two parts.
_ASIDE = (blocks.HEADER, blocks.FOOTER, blocks.IN_MARGIN, blocks.FOOTNOTE, blocks.REMARK)
_FLOATING = (*_ASIDE, blocks.FIGURE, blocks.IN_FIGURE, blocks.CAPTION, blocks.TABLE)
ENDED = re.compile(r"""[.!?:\u3002\uff01\uff1f]["'\u201d\u2019)\]]*\s*(?:\$\^\{[^$]*\}\$)?\Z""")
_SHORTEST = 40  # characters of a paragraph that was cut by the end of a column
_MAX_ROWS = 2000  # then a table begins anew under the same header, so that memory does not grow
_MAX_WAITING = 500  # blocks between two parts


def with_joints(page: Page, previous: Page | None, line_ends: LineEnds) -> Page:
    """Marks each block that goes on with an earlier one."""
    is_next = previous is not None and previous.number + 1 == page.number
    earlier = list(previous.blocks) if previous and is_next else []
    count, marked = len(earlier), []
    for block in page.blocks:
        if block.kind in (blocks.TEXT, blocks.TABLE):
            at = _last_before(block, earlier)
            joint = None
            if at is not None and block.rows:
                if previous and at < count:
                    joint = "" if _is_same_table(earlier[at], block, previous) else None
                else:
                    joint = "" if _is_next_rows(earlier[at], block) else None
            elif at is not None:
                joint = _joint(earlier[at], block, at < count, line_ends)
            block = dataclasses.replace(block, joint=joint)
        earlier.append(block)
        marked.append(block)
    return dataclasses.replace(page, blocks=tuple(marked))


def joined(pages: Iterable[Page]) -> Iterator[Block]:
    """All blocks, each as soon as it is known to be whole. What parted one comes after it."""
    waiting: list[Block] = []
    for page in pages:
        remark = [Block(blocks.REMARK, text=(Span(f"[{page.problem}]"),))] if page.problem else []
        for block in (*_with_captions(_placed(page)), *remark):
            at = None if block.joint is None else _last_before(block, waiting)
            if at is not None:
                first, *rest = _united(waiting[at], block)
                waiting[at : at + 1] = [first]
                if not rest:
                    continue
                yield from waiting
                waiting, block = [], rest[0]
            elif block.kind not in _FLOATING or len(waiting) > _MAX_WAITING:
                yield from waiting
                waiting = []
            waiting.append(block)
        # Or else an album's figures, or a ledger's tables, would pile up until a paragraph came.
        whole = _count_whole(waiting, page.number)
        yield from waiting[:whole]
        del waiting[:whole]
    yield from waiting


def _count_whole(waiting: Sequence[Block], page: int) -> int:
    """How many come before the first that reaches this page and may go on in the next."""
    for at, block in enumerate(waiting):
        may_go_on = block.kind in (blocks.TEXT, blocks.ITEM, blocks.TABLE)
        if may_go_on and block.places and block.places[-1].page == page:
            return at
    return len(waiting)


def _last_before(block: Block, earlier: Sequence[Block]) -> int | None:
    """The index of the block that this one could go on with."""
    passed = _ASIDE if block.rows else _FLOATING
    for at in reversed(range(max(len(earlier) - _MAX_WAITING, 0), len(earlier))):
        if earlier[at].kind not in passed:
            kinds = [blocks.TABLE] if block.rows else [blocks.TEXT, blocks.ITEM]
            return at if earlier[at].kind in kinds else None
    return None


def _joint(first: Block, second: Block, is_over_pages: bool, line_ends: LineEnds) -> str | None:
    a, b = first.plain, second.plain
    if not (first.box and second.box and a and b) or len(a) < _SHORTEST or ENDED.search(a):
        return None
    if first.size and second.size and not 0.75 < first.size / second.size < 1.33:
        return None
    end, start = a.split()[-1], b.split()[0]
    left, space = line_ends.joint(end, start)
    is_new_column = second.box.left > first.box.right and second.box.top < first.box.bottom
    has_lines = first.box.height > 2 * first.size > 0
    is_just_under = has_lines and abs(second.box.top - first.box.bottom) < 0.6 * first.size
    # A line alone may be a list's entry, but several lines that end in a small word are cut.
    is_cut = (
        has_lines and len(b) > _SHORTEST and ((end.isalpha() and end.islower()) or end[-1] in ",-")
    )
    goes_on = start[0].islower() or is_cut or (not space and start[0].isalnum())
    if not (goes_on and (is_over_pages or is_new_column or is_just_under)):
        return None
    return space if left == end else "-"


def _is_same_table(first: Block, second: Block, page: Page) -> bool:
    if not (first.box and _columns_in(first, second)):
        return False
    count = header_rows(second.rows)
    if not count or _texts(second.rows[:count]) == _texts(first.rows[:count]):
        return True
    # In a table of words alone, any top row looks like a header.
    above, below = (
        [is_number(blocks.plain(cell.text)) for cell in row]
        for row in (first.rows[-1], second.rows[0])
    )
    is_at_end = first.box.bottom > 0.8 * page.size[1]
    return above == below and (any(above) or (is_at_end and not second.is_bold))


def _is_next_rows(first: Block, second: Block) -> bool:
    """Whether it follows with no header and no break, and in the very same columns."""
    if not (first.box and second.box and first.columns) or header_rows(second.rows):
        return False
    is_close = 0 <= second.box.top - first.box.bottom < 1.2 * first.box.height / len(first.rows)
    pairs = zip(first.columns, second.columns, strict=False)
    are_aligned = all(min(abs(a[0] - b[0]), abs(a[1] - b[1])) < first.size for a, b in pairs)
    return is_close and are_aligned and len(first.columns) == len(second.columns)


def _texts(rows: Rows) -> list[str]:
    return [blocks.plain(cell.text) for row in rows for cell in row if cell.text]


def _columns_in(first: Block, second: Block) -> list[int]:
    """Where each column of the second is in the first. A column may be empty on a page."""
    if len(first.rows[0]) == len(second.rows[0]):
        return list(range(len(first.rows[0])))
    under = [
        [at for at, (start, end) in enumerate(first.columns) if start < right and left < end]
        for left, right in second.columns
    ]
    places = [each[0] for each in under if len(each) == 1]
    return places if len(set(places)) == len(under) > len(first.columns) / 2 else []


def _united(first: Block, second: Block) -> list[Block]:
    """As one block, or as two if that would be too long."""
    places, sources = first.places + second.places, first.sources | second.sources
    if second.rows:
        if not (rows := _as_rows_of(first, second)):
            return [first, second]
        if len(first.rows) > _MAX_ROWS:
            rows = first.rows[: header_rows(first.rows)] + rows
            return [first, dataclasses.replace(second, rows=rows, columns=first.columns)]
        return [dataclasses.replace(first, rows=first.rows + rows, places=places, sources=sources)]
    *start, end = first.text
    if second.joint == "-":
        end = end._replace(text=end.text[:-1])
    text = blocks.text_of([*start, end, Span(" " * (second.joint == " ")), *second.text])
    return [dataclasses.replace(first, text=text, places=places, sources=sources)]


def _as_rows_of(first: Block, second: Block) -> Rows:
    count = header_rows(second.rows)
    is_repeated = _texts(second.rows[:count]) == _texts(first.rows[:count])
    places, rows = _columns_in(first, second), []
    for row in second.rows[count if is_repeated else 0 :] if places else ():
        cells = [Cell()] * len(first.rows[0])
        for at, cell in zip(places, row, strict=True):
            cells[at] = Cell(cell.text) if cell.kind == blocks.COLUMN_HEADER else cell
        rows.append(tuple(cells))
    return tuple(rows)


def _placed(page: Page) -> list[Block]:
    return [
        dataclasses.replace(block, places=(Place(page.number, block.box),)) if block.box else block
        for block in page.blocks
    ]


def _with_captions(page: list[Block]) -> list[Block]:
    """A caption goes to the figure or table before it, or else to the one after it."""
    outside = [at for at, block in enumerate(page) if block.kind != blocks.IN_FIGURE]
    pairs = list(itertools.pairwise(outside))
    taken = set[int]()
    for owner, at in (*pairs, *((b, a) for a, b in pairs)):
        is_free = at not in taken and not page[owner].caption
        if page[at].kind == blocks.CAPTION and page[owner].kind in (blocks.FIGURE, blocks.TABLE):
            is_for_table = page[at].plain.lower().startswith("tab")
            if is_free and (page[owner].rows or not is_for_table) and page[owner].joint is None:
                page[owner] = dataclasses.replace(page[owner], caption=page[at])
                taken.add(at)
    return [block for at, block in enumerate(page) if at not in taken]
