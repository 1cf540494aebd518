"""Which of a page's codes is the number of the invoice or the receipt."""

import re

from vlmhost.fields import labels
from vlmhost.fields.candidate import LABELLED, Candidate
from vlmhost.fields.dates import find_dates
from vlmhost.fields.document import Document
from vlmhost.fields.labels import Label

_SAYS_NUMBER = re.compile(r"#|n[or°º]\W*$|num|号", re.IGNORECASE)
_CODE = re.compile(r"(?<![\w/.-])(?!\d+[.,]\d\d\b(?!\.))(?=[A-Za-z/-]*\d)\w[\w/.-]*\w")


def document_numbers(document: Document) -> list[Candidate]:
    found: dict[str, Candidate] = {}
    for row in document.rows:
        dates = [each for each in find_dates(row.text) if not each.is_compact]
        for match in _CODE.finditer(row.text):
            span, before = row.span(*match.span()), row.text[: match.start()][-40:]
            if any(each.start < match.end() and match.start() < each.end for each in dates):
                continue
            for evidence, words in ((LABELLED + 2, before), (LABELLED, document.heading(span))):
                if labels.of_number(words) == Label.NUMBER:  # a title alone can stand over anything
                    evidence -= 2 * (not _SAYS_NUMBER.search(words))
                    found.setdefault(match[0], Candidate(match[0], span, evidence))
    return list(found.values())
