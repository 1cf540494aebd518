"""Which of a page's lines names the shop."""

import re
import statistics
from collections.abc import Iterator

from vlmhost.fields.amounts import CURRENCY_SIGN
from vlmhost.fields.candidate import Candidate
from vlmhost.fields.document import GAP, Document, Row, Span
from vlmhost.fields.folding import fold, narrow, squeeze

_HEAD = 10  # rows, among which a shop's name can stand with nothing else to show for it
_MOST_NAMES = 50
_MOST_WORDS = 8  # with more it is a sentence
_HOUSE_NUMBER = re.compile(r"^\d+ |[ ,]\d+(?:-\d+)?$")
_LEGAL_FORM = re.compile(
    r"(?:\b(?:inc|llc|llp|ltd|limited|corp|corporation|plc|plt|gmbh|mbh|ohg|kg|ag|e\.k|b\.?v|n\.v|"
    r"s\.?a\.?r\.?l|sas|s\.a(?:\.u)?|s\.l(?:\.u)?|s\.r\.[lo]|s\.p\.a|"
    r"(?:d\.|z )[o0]\.[o0]|oü|a/s|aps|ab|oy|"
    r"ltda|kft|uab|s/b|berhad)|bhd|sdn\W*b\w\w)(?!\w)\.?|有限公司|株式会社",
    re.IGNORECASE,
)
_TRADE = re.compile(
    r"enterprises?|trading|public|company|\bco\b|restaura\w*|restoran|ristorante|\bcafe|coffee|"
    r"bistro|\bbar\b|bakery|backerei|hotel|\bshop\b|\bstores?\b|mar[kc]e?t\b|\bmart\b|mercado|"
    r"pharma|apotheke|hardware"
)
_ADDRESS = re.compile(
    r"\b(?:street|st|road|rd|avenue|ave|blvd|boulevard|parkway|highway|lane|drive|suite|floor|"
    r"level|lot|unit|jalan|jln|taman|rue|via|calle|avda|plaza|p\.?o\.? box)\b|"
    r"(?:strasse|str\.|platz|weg|straat|gatan)(?!\w)|^c[l/]\W|"
    r"\bno\W*\d|^\d+\w?[,-]|"  # a house's number
    r"\b\d{4,6},? [^\W\d]{2}|\b[a-z]{2},? \d{5}\b"  # a postcode
)
_NO_NAME = re.compile(
    r"invoice|receipt|rechnung|quittung|beleg|fa[ck]tu+ra?|\bbill\b|ticket$|\bcopy\b|reprint|"
    r"duplicate|\border\b|\bpage\b|thank|danke|welcome|willkommen|formerly|licensee|"
    r"\btel\b|\bfax\b|phone|www\.|\.com\b|\w@\w+\.|\bgst\b|\bvat\b|\breg\b|number|"
    rf"cashier|\bdate\b|\btable\b|^store\W*(?:#|$)|\d[.,:]\d\d|[:?]|{CURRENCY_SIGN}"
)
_SOMEONE_ELSE = re.compile(
    r"(?:bill(?:ed)?|sold|ship|invoice|deliver) ?to\b|^to\b|customer|client|kunde|formerly|\bfka\b"
)
_LEAD_IN = re.compile(
    r"\W*(?:(?:welcome to|willkommen (?:bei|im|in)|thank you for \w+ (?:at|with)|"
    r"(?:owned|operated|managed) by|from:|seller:|vendor:|supplier:)\W*)?",
    re.IGNORECASE,
)
# A number in the companies' register, a branch's number, or ornament.
_TAIL = re.compile(r"(?:\W*\([^()]*\d{3}[^()]*\)?|\s*#.*|\s+[A-Z]{0,2}\d{6,}\S*)?[^\w.)!&]*$")


def shops(document: Document) -> list[Candidate]:
    found: dict[str, Candidate] = {}
    for span in _names(document)[:_MOST_NAMES]:
        each = _weighed(document, span)
        key = squeeze(str(each.value))
        if key not in found or each.evidence > found[key].evidence:
            found[key] = each
    return list(found.values())


def shop_at(document: Document, span: Span) -> Candidate:
    """Without what follows the name in its line, which a model copies too."""
    return _weighed(document, _trimmed(document, span) or span)


def _weighed(document: Document, span: Span) -> Candidate:
    """The weights were tuned on receipts 000 to 199 of SROIE, and on some from other countries."""
    name, row = document.printed(span), document.row_at(span.start)
    text, last = fold(name), document.row_at(span.end - 1)
    below = [fold(each.text) for each in document.rows[last.index + 1 : last.index + 4]]
    above = [fold(each.text) for each in document.rows[max(row.index - 2, 0) : row.index + 1]]
    form = _LEGAL_FORM.search(name)
    in_head = row.index < _HEAD
    evidence = (
        (3 - 0.4 * row.index if in_head else -1)
        + 3.5 * bool(form)
        + 1.5 * bool(_TRADE.search(text) and not form)
        + 1.0 * bool(below and _ADDRESS.search(below[0]))
        + 1.0 * any(map(_ADDRESS.search, below))
        + 1.0 * (_height(document, span) > 1.3 * _usual_height(document))
        + 2.0 * _is_in_a_web_address(text, document)
        + 1.0 * (len(document.find(name)) > 1)
        - 4 * (len(name.split()) > _MOST_WORDS)
        - 1.5 * bool(_HOUSE_NUMBER.search(name) and not form)
        - 4 * bool(_ADDRESS.search(text) and not form)
        - 4 * bool(_NO_NAME.search(text))
        - 4 * any(map(_SOMEONE_ELSE.search, above))
        - 2 * any(_ADDRESS.search(each) for each in above[:-1] if in_head)
        - 4 * (_is_only_a_form(name) or sum(map(str.isalpha, name)) < max(3, len(name) / 3))
    )
    return Candidate(name, span, evidence)


def _names(document: Document) -> list[Span]:
    """The lines at the head and those with a legal form. A name can take two lines."""
    names: list[Span] = []
    may_go_on = False
    for row in document.rows:
        is_wanted = row.index < _HEAD or _LEGAL_FORM.search(row.text)
        pieces = list(_pieces(row)) if is_wanted else []
        spans = [span for each in pieces if (span := _trimmed(document, each))]
        if may_go_on and len(spans) == 1 and _continues(document, names[-1], spans[0]):
            names[-1] = Span(names[-1].start, spans[0].end)
        else:
            names += spans
        may_go_on = len(spans) == 1
    return names


def _pieces(row: Row) -> Iterator[Span]:
    """Display type has such wide spaces that one name can be several lines."""
    at, boxes = 0, [line.box for line in row.lines]
    start = 0
    for line, box, following in zip(row.lines, boxes, [*boxes[1:], None], strict=True):
        at += len(line.text)
        if not following or following.left - box.right > 1.5 * box.height:
            yield row.span(start, at)
            start = at + len(GAP)
        at += len(GAP)


def _trimmed(document: Document, span: Span) -> Span | None:
    text = re.split(" [|·•] ", narrow(document.text[span.start : span.end][:200]))[0]
    lead_in, tail = _LEAD_IN.match(text), _TAIL.search(text)
    assert lead_in
    assert tail
    start, end = lead_in.end() - text[: lead_in.end()].endswith("("), tail.start()
    if forms := list(_LEGAL_FORM.finditer(text)):
        start = max(start, text.rfind(": ", 0, forms[0].start()) + 1)
        start += text.startswith(" ", start)
        if re.search(r"[\d,]", text[forms[-1].end() :]):  # it goes on with the address
            end = forms[-1].end()
    has_letters = any(map(str.isalpha, text[start:end]))
    return Span(span.start + start, span.start + end) if has_letters else None


def _continues(document: Document, first: Span, second: Span) -> bool:
    start, end = narrow(document.printed(first)), narrow(document.printed(second))
    is_open = start.endswith("&") or end.startswith("&") or start.count("(") > start.count(")")
    is_on_one = document.row_at(first.start).picture == document.row_at(second.start).picture
    is_name = not (re.search(r"\d{4}", end) or _NO_NAME.search(fold(start)))
    return (is_open or _is_only_a_form(end)) and is_on_one and is_name


def _is_only_a_form(name: str) -> bool:
    """Such as "Co. (M) Sdn Bhd" or "Trading Ltd", under the rest of the name."""
    rest = _TRADE.sub("", fold(_LEGAL_FORM.sub("", re.sub(r"\(.*?\)", "", name))))
    return len(squeeze(rest)) < 2


def _is_in_a_web_address(name: str, document: Document) -> bool:
    domains = re.findall(r"(?i)(?:www\.|@|://(?!www))([a-z\d-]{3,63})\.[a-z]{2}", document.text)
    pairs = ((squeeze(name), squeeze(each)) for each in domains)
    return any(a.startswith(b) or (len(a) > 4 and b.startswith(a)) for a, b in pairs)


def _height(document: Document, span: Span) -> float:
    return statistics.median(word.box.height for word in document.words(span))


def _usual_height(document: Document) -> float:
    rows = document.rows[: 4 * _HEAD]
    return statistics.median(line.words[0].box.height for row in rows for line in row.lines)
