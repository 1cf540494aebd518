"""One thing on a screen that can be checked: a label, or a view that has none."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from vlmhost.text_layer.layer import Box
from vlmhost.text_layer.screen.tree import Node

Kind = Literal["text", "description", "hint", "none"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Element:
    """Its states are None where no tree knows them."""

    text: str  # without any password
    kind: Kind
    box: Box
    source: Literal["tree", "ocr"]
    id: str = ""
    role: str = ""  # its class, without the package
    checked: bool | None = None  # of its switch, which can be another view in its row
    enabled: bool | None = None
    selected: bool | None = None
    focused: bool | None = None
    clickable: bool = False
    editable: bool = False
    password: bool = False
    covered: bool = False  # it can be read, and a tap would not reach it
    label: str = field(default="", repr=False)  # what is matched, which can hold a password
    confidence: float = field(default=1.0, repr=False)
    node: Node | None = field(default=None, repr=False)

    @property
    def centre(self) -> tuple[int, int]:
        x, y = self.box.centre
        return int(x), int(y)

    @property
    def states(self) -> list[str]:
        holds = {
            "on": self.checked,
            "off": self.checked is False,
            "enabled": self.enabled,
            "disabled": self.enabled is False,
            "selected": self.selected,
            "focused": self.focused,
        }
        return [state for state, is_so in holds.items() if is_so]

    @property
    def traits(self) -> list[str]:
        names = ("clickable", "editable", "password", "covered")
        return [name for name in names if getattr(self, name)]

    def __str__(self) -> str:
        name = quoted(self.text) if self.text else self.id or self.role
        return "{} at {},{}".format(name, *self.centre)

    def to_dict(self) -> dict[str, Any]:
        return {
            "text": self.text,
            "kind": self.kind,
            "id": self.id or None,
            "role": self.role or None,
            "box": [round(edge) for edge in self.box],
            "centre": list(self.centre),
            "states": self.states,
            "traits": self.traits,
            "source": self.source,
        }


def quoted(text: str, limit: int = 80) -> str:
    """On one line, for a message."""
    text = " ".join(text.split())
    return json.dumps(text if len(text) <= limit else f"{text[:limit]}\u2026", ensure_ascii=False)


def in_reading_order(elements: list[Element]) -> list[Element]:
    rows: list[list[Element]] = []
    for each in sorted(elements, key=lambda each: each.box.centre[1]):
        first = rows[-1][0].box if rows else None
        if (
            not first
            or each.box.centre[1] - first.centre[1] > min(first.height, each.box.height) / 2
        ):
            rows.append([])
        rows[-1].append(each)
    return [each for row in rows for each in sorted(row, key=lambda each: each.box.left)]
