"""`vlmhost locate`: print where a thing is, and draw or tap it."""

from dataclasses import dataclass
from pathlib import Path

from vlmhost.base.errors import InputError
from vlmhost.base.outputs import Output, model_inputs
from vlmhost.base.settings import ModelSettings
from vlmhost.inputs.doubts import BLANK_PICTURE
from vlmhost.inputs.marked_pictures import PictureKind
from vlmhost.inputs.pictures import from_arguments
from vlmhost.jobs.keep.holder import open_model
from vlmhost.jobs.terminal.console import Console, write, write_json
from vlmhost.library.pointing.location import Location
from vlmhost.library.session import Session

_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
_DRAWING = PictureKind("locate")


@dataclass(frozen=True, kw_only=True)
class Locate:
    thing: str
    images: tuple[str, ...]
    screen: bool
    split: bool
    draw: Path | None
    tap: bool
    as_json: bool

    def __post_init__(self) -> None:
        if len(self.images) + self.screen != 1:
            raise InputError("Give one picture to look in: --screen, or -i PATH.")
        if self.tap and not self.screen:
            raise InputError("--tap needs --screen, since it taps the screen that was captured.")
        if self.draw is not None and self.draw.suffix.lower() not in _FORMATS:
            raise InputError(f"Cannot draw to {self.draw}. End its name in .png or .jpg.")

    def run(self, settings: ModelSettings, console: Console, keep: float | None = None) -> bool:
        """Whether it was found."""
        drawing = None if self.draw is None else Output(self.draw, _DRAWING.kind, "--draw")
        if drawing:
            drawing.check([*self.images, *model_inputs(settings)])
        pictures = from_arguments(self.images)
        with open_model(settings, console, keep) as model:
            session = Session(model)
            location = session.locate(self.thing, *pictures, split=self.split)
            if drawing:
                with drawing.open() as file:
                    _DRAWING.save(location.draw(), file, _FORMATS[drawing.path.suffix.lower()])
            self._show(location, console)
            if location and self.tap:
                session.tap(location)
                console.note("Tapped.")
        return bool(location)

    def _show(self, location: Location, console: Console) -> None:
        if self.as_json:
            write_json(location.to_dict())
        elif location.box and location.centre:
            write("box {} {} {} {}\ncentre {} {}\n".format(*location.box, *location.centre))
        if not location:
            console.warn(f"Not found: {self.thing}. {_why_not(location)}")


def _why_not(location: Location) -> str:
    if BLANK_PICTURE in location.answer.flags:
        return "The picture is blank."
    if location.answer.text[:1].isalpha():
        return f"The model says: {location.answer.text.strip()}"
    return "If it is there but small, try --split."
