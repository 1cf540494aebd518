"""`vlmhost locate`: print where a thing is, and draw or tap it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vlmhost.base.errors import CannotTellError, InputError
from vlmhost.base.outputs import Output, model_inputs
from vlmhost.base.settings import ModelSettings
from vlmhost.families import why_not_pointing
from vlmhost.inputs.marked_pictures import PictureKind
from vlmhost.jobs.check import ScreenSource
from vlmhost.jobs.terminal.console import Console, write, write_json
from vlmhost.library.pointing import by_label
from vlmhost.library.pointing.location import Location
from vlmhost.text_layer.screen.query import Query

_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
_DRAWING = PictureKind("locate")


@dataclass(frozen=True, kw_only=True)
class Locate:
    thing: str
    matching: Mapping[str, Any] = field(default_factory=dict)  # the keywords of a Query
    images: tuple[str, ...]
    tree: str | None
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
        """Whether it was found, and tapped if that was asked for."""
        is_by_id = self.matching.get("id") and not self.thing
        query = Query("" if is_by_id else by_label.checked(self.thing), **self.matching)
        source = ScreenSource(next(iter(self.images), None), self.tree, settings.serial)
        drawing = None if self.draw is None else Output(self.draw, _DRAWING.kind, "--draw")
        if drawing:
            drawing.check([*self.images, self.tree, *model_inputs(settings)])
        screen = source.look(console)
        location = by_label.locate(screen, query, text_layer=settings.text_layer)
        if by_label.is_for_model(location, query):
            if by_label.is_known_not_to_point(str(settings.model)):
                location = by_label.unfound(location, why_not_pointing(str(settings.model)))
            else:
                from vlmhost.jobs.keep.holder import open_model
                from vlmhost.library.pointing.find import by_model

                look = (lambda: source.look(console)) if self.screen else None
                with open_model(settings, console, keep) as model:
                    location = by_model(model, self.thing, location, look, split=self.split)
        if drawing:
            with drawing.open() as file:
                _DRAWING.save(location.draw(), file, _FORMATS[drawing.path.suffix.lower()])
        return self._finish(location, source, console)

    def _finish(self, location: Location, source: ScreenSource, console: Console) -> bool:
        refusal = by_label.why_not_to_tap(location) if self.tap and location else ""
        if self.as_json:
            write_json(location.to_dict())
        elif location.box and location.centre and not refusal:
            write("box {} {} {} {}\ncentre {} {}\n".format(*location.box, *location.centre))
        if location.source is None:
            raise CannotTellError(location.message)
        if not location or refusal:
            console.warn(refusal or location.message)
            return False
        if self.tap:
            by_label.tap(source.link, location)
            console.note("Tapped.")
        elif location.message:
            console.note(location.message)
        return True
