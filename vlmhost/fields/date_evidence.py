"""Which of a page's dates is that of the sale, or the day on which it is due."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date

from vlmhost.fields import labels
from vlmhost.fields.candidate import LABELLED, Candidate
from vlmhost.fields.date_order import DateOrder
from vlmhost.fields.dates import find_dates, find_time
from vlmhost.fields.document import GAP, Document
from vlmhost.fields.folding import squeeze
from vlmhost.fields.labels import Label
from vlmhost.fields.roles import Role

_AS_DATE = {Label.ISSUED: LABELLED + 3, Label.DATE: LABELLED, Label.NONE: 1.0}


@dataclass(frozen=True)
class _Dated:
    candidate: Candidate
    words: str  # of its label
    is_below: bool  # its label, which may then head a column of dates
    has_time: bool
    is_compact: bool


class DateEvidence:
    def __init__(self, document: Document, order: DateOrder) -> None:
        self._dates: list[_Dated] = []
        for row in document.rows:
            start = 0
            for found in find_dates(row.text):
                span = row.span(found.start, found.end)
                reading = order.read(found, document.printed(span))
                words = row.text[start : found.start].strip().rpartition(GAP)[2][-40:]
                if not any(map(str.isalpha, words)):
                    words = row.text[start : found.start][-40:]
                if is_below := not any(map(str.isalpha, words)):
                    words = document.heading(span)
                has_time = find_time(f"{row.text[: found.start]} {row.text[found.end :]}")
                candidate = Candidate(reading.day, span, 0, reading.others)
                dated = _Dated(candidate, words, is_below, has_time is not None, found.is_compact)
                self._dates.append(dated)
                start = found.end

    @property
    def everywhere(self) -> list[Candidate]:
        return [each.candidate for each in self._dates]

    def candidates(self, role: Role, name: str) -> list[Candidate]:
        """One for each day, where it is best labelled."""
        alike: dict[object, list[Candidate]] = defaultdict(list)
        for each in self._dates:
            evidence = _by_label(each, role, name) - 3 * each.is_compact
            alike[each.candidate.value].append(replace(each.candidate, evidence=evidence))
        found = []
        for same in alike.values():
            best = max(same, key=lambda each: each.evidence)
            is_repeated = role == Role.DATE and len(same) > 1
            found.append(replace(best, evidence=best.evidence + is_repeated))
        return found


def _by_label(dated: _Dated, role: Role, name: str) -> float:
    label = labels.of_date(dated.words)
    if role == Role.DATE:
        day = dated.candidate.value
        is_likely = isinstance(day, date) and 1990 <= day.year <= date.today().year + 1
        evidence = _AS_DATE.get(label, -2) - 2.5 * (dated.is_below and label == Label.DATE)
        return evidence + 2.5 * dated.has_time - 4 * (not is_likely)
    if role == Role.DUE_DATE:
        return (LABELLED + 1) * (label == Label.DUE_DATE)
    telling = [word for word in name.split() if word not in ("date", "of")]
    is_named = telling and all(squeeze(word) in squeeze(dated.words) for word in telling)
    return (LABELLED + 1) * bool(is_named)
