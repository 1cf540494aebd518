"""A screenshot that comes with its view tree."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from vlmhost.inputs.pictures import Screenshot

if TYPE_CHECKING:
    from vlmhost.text_layer.screen.screen import Screen


@dataclass(frozen=True)
class ScreenPicture(Screenshot):
    """It can stand wherever a picture can. Its text layer is the screen's."""

    screen: "Screen" = field(repr=False, compare=False)

    @classmethod
    def of(cls, screen: "Screen") -> Self:
        return cls(screen.picture.name, screen.picture.data, screen)
