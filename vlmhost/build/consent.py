"""Whether the user accepts a vendor's terms, without which its files are never downloaded."""

import os
from dataclasses import dataclass
from pathlib import Path

from vlmhost.base import state
from vlmhost.base.errors import InputError
from vlmhost.base.files import replacing
from vlmhost.base.progress import Reporter

_ANSWERS = {"accept": True, "decline": False}


@dataclass(frozen=True)
class Consent:
    name: str  # of its folder in the state folder, and in the flag --NAME-terms
    variable: str
    explanation: str  # what would be downloaded and why, and where the terms are

    def given(self) -> bool | None:
        """What the variable says, or else what the user once answered. None if neither is there."""
        if value := os.environ.get(self.variable):
            if value not in _ANSWERS:
                raise InputError(f"{self.variable} must be accept or decline, not {value}.")
            return _ANSWERS[value]
        if not self._file.is_file():
            return None
        return _ANSWERS.get(self._file.read_text(errors="replace"))

    def obtain(self, reporter: Reporter) -> bool:
        """Asks if there is no answer yet, and if the reporter has somebody to ask."""
        if (accepted := self.given()) is None:
            accepted = reporter.confirm(
                f"{self.explanation}\n"
                "Your answer is remembered. "
                f"`vlmhost build --{self.name}-terms accept|decline` changes it.\n"
                "Accept the terms and download?"
            )
            if accepted is not None:
                self.remember(accepted)
        return bool(accepted)

    def remember(self, accepted: bool) -> None:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(self._file) as partial:
            partial.write_text("accept" if accepted else "decline")

    @property
    def _file(self) -> Path:
        return state.file(f"{self.name}/terms-v1")
