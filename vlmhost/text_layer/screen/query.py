"""What a check asks for."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from vlmhost.base.defaults import STATES
from vlmhost.base.errors import InputError
from vlmhost.inputs.text import checked
from vlmhost.text_layer.screen import spelling
from vlmhost.text_layer.screen.element import Element, quoted

if TYPE_CHECKING:
    from regex import Pattern

_REGEX_SECONDS = 1.0


@dataclass(frozen=True)
class Query:
    text: str = ""
    _: KW_ONLY
    contains: bool = False
    regex: bool = False
    id: str | None = None
    near: str | None = None
    nth: int | None = None  # from 1, in reading order
    state: str | None = None
    absent: bool = False

    def __post_init__(self) -> None:
        for each in (self.text, self.id, self.near):  # a garbled one would always be absent
            checked(each or "", "The label")
        if not spelling.folded(self.text) and (self.text or not self.id):
            raise InputError('Give a label to look for, such as "Sign in", or an id.')
        if self.id == "" or (self.near is not None and not spelling.folded(self.near)):
            raise InputError("--id and --near cannot be empty. Give them a value.")
        if self.contains and self.regex:
            raise InputError("--contains and --regex exclude each other. Give one of them.")
        if self.nth is not None and self.nth < 1:
            raise InputError(f"--nth counts from 1, so it cannot be {self.nth}.")
        if self.state is not None and self.state not in STATES:
            raise InputError(f"There is no state {self.state}. Give one of {', '.join(STATES)}.")
        if self.regex:
            self._search("")

    def __str__(self) -> str:
        how = "a label with " if self.contains else "a label like " if self.regex else ""
        parts = [
            self.text and how + quoted(self.text, 200),
            self.id and f"{'with' if self.text else 'a view with'} the id {self.id}",
            self.near and f"near {quoted(self.near)}",
            self.nth and f"(match {self.nth})",
        ]
        return " ".join(part for part in parts if part)

    def to_dict(self) -> dict[str, Any]:
        names = ("text", "contains", "regex", "id", "near", "nth", "state", "absent")
        return {name: getattr(self, name) for name in names}

    def names(self, element: Element) -> bool:
        """Whether the label and the id fit. Where it is, and its state, are not looked at."""
        if self.id and self.id not in (element.id, element.id.partition(":id/")[2]):
            return False
        if not self.text:
            return True
        is_loose = self.contains or self.regex
        if not element.label or (is_loose and element.password and not element.text):
            return False
        if self.regex:
            return self._search(" ".join(element.label.split()))
        if element.source == "ocr":
            wanted, labels = self._as_read, spelling.readings(element.label)
        else:
            wanted, labels = self._folded, {spelling.folded(element.label)}
        return any(wanted in each for each in labels) if self.contains else wanted in labels

    @cached_property
    def _folded(self) -> str:
        return spelling.folded(self.text)

    @cached_property
    def _as_read(self) -> str:
        return spelling.as_read(self.text)

    @cached_property
    def _pattern(self) -> "Pattern[str]":
        import regex

        try:
            return regex.compile(self.text, regex.IGNORECASE)
        except (regex.error, RecursionError) as error:
            raise InputError(
                f"{quoted(self.text)} is not a regular expression ({error}). "
                "Correct it, or use --contains."
            ) from None

    def _search(self, label: str) -> bool:
        try:
            return self._pattern.search(label, timeout=_REGEX_SECONDS) is not None
        except TimeoutError:
            raise InputError(
                f"The regular expression {quoted(self.text)} takes too long. Make it simpler."
            ) from None
