"""Takes a question apart into the texts that it names and its other words."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Self


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_VERBS = _set("is are was were does do did has have had can could will should")
_GRAMMAR = _VERBS | _set(
    "a an the any some there here this that these those it its i you we user be been being "
    "of in on at to for with from by via as and about"
)
# They ask no more than whether something is there.
_SHOWING = _set(
    "visible shown showing show shows displayed displaying display displays present appear appears "
    "appearing exist exists see seen say says read reads written printed screen screenshot page "
    "app phone image picture currently now still anywhere somewhere text label labelled labeled "
    "string message called named saying contain contains containing include includes mention "
    "mentions mentioned word words phrase"
)
# Of a thing that can be tapped, and so may be an icon.
CONTROLS = _set("button buttons icon link tab")
_ROLES = CONTROLS | _set("option options entry entries item items section heading title setting")
_OFFERING = _set(
    "open offer offers offered listed ask asks asked asking requested titled enter value set used"
)
_LOOSE = _set("contain contains containing include includes mention mentions mentioned word words")
_ABSENCE = _set("not no absent gone missing hidden invisible disappeared closed")
_EXCLUDING = _set("neither nor without except unless never")
_LOGIC = _EXCLUDING | _set("or either only if than")

# As in "Answer yes or no.", before or after the question.
_YES_OR_NO = (
    r"(?:please )?(?:(?:answer|reply|respond|say)(?: with| only| just)* )?"
    r"""\(?["']?(?:yes|true)["']?(?: or | ?/ ?)["']?(?:no|false)["']?(?: only)?\)?"""
)
_INSTRUCTION = re.compile(
    rf"^{_YES_OR_NO}[.:,?] |(?:(?<=[?.]) |, | (?=\()){_YES_OR_NO}[.?!]?$", re.IGNORECASE
)
_QUOTE = re.compile(
    r"""["“„«「]([^"“”«»「」]+)["”“»」]|(?<!\w)['‘`](\S(?:.*?\S)??)['’`](?!\w)"""  # noqa: RUF001
)
_WORD = re.compile(r"\d+(?:[.,:]\d+)*%?(?!\w)|\w+")
_CAPITALISED = r"[A-Z][\w'-]*"
_NAMED_ROLE = re.compile(
    rf"\b(?:an?|the|any) ({_CAPITALISED}(?: [\w'-]+){{0,2}}?)(?= (?:{'|'.join(sorted(_ROLES))})\b)"
)
_NAME = re.compile(rf"(?<= )(?![A-Z]{{1,4}}\b){_CAPITALISED}(?: {_CAPITALISED})*")
_AMOUNT = re.compile(r"(?<![\w.])(?!\d \w+s\b)\d+(?:[.,:]\d+)*(?!\w)")  # but not "3 buttons"
_SPELLINGS = {
    r"\bcan(?:no|')t\b": "can not",
    r"\bno longer\b": "not",
    r"n['\u2019]t\b": " not",
    r"['\u2019]s\b": "",
    r"\b(pop|log|sign|check|tool|app|action|title)[ -](up|in|out|box|bar)": r"\1\2",
    r"\bmenu item": "item",
    r"\bon-screen\b": "",
    r"(?<=\w{3})our": "or",
}


def words_of(text: str) -> list[str]:
    """In lower case, and with one spelling for words that have several."""
    text = unicodedata.normalize("NFKC", text).casefold()
    for pattern, spelling in _SPELLINGS.items():
        text = re.sub(pattern, spelling, text)
    return _WORD.findall(text.replace("%", " "))


@dataclass(frozen=True)
class Question:
    text: str
    quotes: tuple[str, ...]
    labels: tuple[str, ...]  # written with no quotation marks, as in "a Save button"
    names: tuple[str, ...]  # other capitalised words, and amounts
    words: tuple[str, ...]  # all the rest

    @classmethod
    def parse(cls, text: str) -> Self:
        rest = text = _INSTRUCTION.sub("", " ".join(text.split()))
        found = []
        for patterns in ([_QUOTE], [_NAMED_ROLE], [_NAME, _AMOUNT]):
            texts = []
            for pattern in patterns:
                texts += [each[each.lastindex or 0] for each in pattern.finditer(rest)]
                rest = pattern.sub(" ", rest)
            found.append(tuple(each for each in texts if each.strip()))
        quotes, labels, names = found
        return cls(text, quotes, labels, names, tuple(words_of(rest)))

    @property
    def is_understood(self) -> bool:
        """Whether it is one English clause, each part of which must be true for it to be."""
        is_english = not _VERBS.isdisjoint(self.words) or self.only_asks_for_quotes
        # "Can it be closed?" asks for no absence, and with "and" only one part may be negated.
        if self.is_negated and not {"can", "and"}.isdisjoint(self.words):
            return False
        return is_english and _LOGIC.isdisjoint(self.words) and self._negations < 2

    @property
    def is_negated(self) -> bool:
        return self._negations > 0

    @property
    def has_denial(self) -> bool:
        """Of any kind, also one that cannot be turned round as `is_negated` can."""
        return self.is_negated or not _EXCLUDING.isdisjoint(self.words)

    @property
    def names_a_screen(self) -> bool:
        """As in "Is the Settings page open?". A screen or an app need not show its name."""
        before = re.findall(r"([\w'\"-]+) (?:screen|page|app|logo)\b(?! bar)", self.text)
        return any(word.lower() not in _GRAMMAR - {"about"} for word in before)

    @property
    def is_loose(self) -> bool:
        """Whether a part of a label will do."""
        return not _LOOSE.isdisjoint(self.words)

    @property
    def only_asks_for_quotes(self) -> bool:
        plain = _GRAMMAR | _SHOWING | _ROLES | _ABSENCE
        if (
            self.labels
            or self.names
            or self.names_a_screen
            or not self.quotes
            or not plain.issuperset(self.words)
        ):
            return False
        # As in 'Is "Wi-Fi" on?', or 'Is "OK" in the title?', these ask where or how it is.
        placed = re.search(r"\b(on|in|at|by|from|to|for)\W*$", self.text, re.IGNORECASE)
        is_single = len(self.quotes) == 1 or ("and" in self.words and not self.is_negated)
        return is_single and not placed and not {"title", "heading"} & set(self.words)

    @property
    def topics(self) -> list[str]:
        """The words that say what it is about."""
        plain = _GRAMMAR | _SHOWING | _ROLES | _OFFERING | _ABSENCE
        return [word for word in self.words if word not in plain]

    @property
    def _negations(self) -> int:
        return sum(word in _ABSENCE for word in self.words)
