"""Finds a label, or else asks a model for a box and takes that back to the picture's pixels."""

import math
import time
from collections.abc import Callable

from PIL import Image

from vlmhost.base.cancel import CancelToken
from vlmhost.base.errors import ContextError, InputError
from vlmhost.base.progress import Reporter
from vlmhost.base.settings import Generation
from vlmhost.constraints.pattern import Pattern
from vlmhost.families import pointing_format, why_not_pointing
from vlmhost.inputs.doubts import BLANK_PICTURE
from vlmhost.inputs.long_pictures import Box
from vlmhost.inputs.pictures import PictureSource
from vlmhost.library.answer import Answer
from vlmhost.library.model import Model
from vlmhost.library.pointing import by_label
from vlmhost.library.pointing.location import Location
from vlmhost.library.request import Request
from vlmhost.library.screen.saved import saved_screen
from vlmhost.prompt.messages import Message
from vlmhost.text_layer.screen.query import Query
from vlmhost.text_layer.screen.screen import Screen

_GREEDY = Generation(max_tokens=512)  # more than the pattern's longest answer has bytes
_STALE_SECONDS = 10  # a model's first load can take minutes, which a screenshot does not last


def locate(
    model: Model,
    thing: str,
    picture: PictureSource | None,
    *,
    split: bool,
    parent: CancelToken | None = None,
) -> Location:
    """By its label, or else by the model. With no picture, it looks at the device's screen."""
    query, loader, look = Query(by_label.checked(thing)), model.pictures, None
    if picture is None:
        from vlmhost.library.screen.live import LiveScreen

        look = LiveScreen(loader.link, Reporter(), loader.layers).look
        screen = look()
    else:
        screen = saved_screen(loader.fetched(picture), None, loader.layers)
    location = by_label.locate(screen, query, text_layer=loader.text_layer)
    if not by_label.is_for_model(location, query):
        return location
    return by_model(model, thing, location, look, split=split, parent=parent)


def by_model(
    model: Model,
    thing: str,
    unfound: Location,
    look: Callable[[], Screen] | None,
    *,
    split: bool,
    parent: CancelToken | None = None,
) -> Location:
    """For what no label matched. `look` gives a device's screen afresh."""
    if "vision.pointing" not in model.info.metadata:
        return by_label.unfound(unfound, why_not_pointing(model.info.name))
    form, screen, began = pointing_format(model.info), unfound.screen, time.monotonic()
    assert screen
    if look:
        model.load()
        screen = look() if time.monotonic() - began > _STALE_SECONDS else screen
    picture = screen.picture
    attachment = model.pictures.attach(picture, split=split, pointing=True)
    request = Request(
        [Message.of("user", form.prompt(thing.strip()), [attachment.tiling])],
        _GREEDY,
        Pattern(form.ANSWER),
        preprocess_ms=attachment.preprocess_ms,
        cancel_token=CancelToken(parent),
    )
    answer = model.complete(request)
    if answer.finish_reason != "stop":
        raise ContextError("The context ended before the box did. Raise --context.")
    image = attachment.picture.decode()
    box = form.parse(answer.text)
    box = box and _in_pixels(box, form.SCALE, image)
    if box and BLANK_PICTURE in attachment.tiling.doubts and image.crop(box).getcolors(1):
        box = None  # a guess: the screen is off or hidden, and the box holds one colour
    message = "" if box else f"Not found: {thing}. {_why_not(answer)}"
    return Location(box, image, answer, message=message, screen=screen)


def tap(model: Model, location: Location) -> None:
    if not location:  # before there is any need of a device
        raise InputError(by_label.why_not_to_tap(location))
    by_label.tap(model.pictures.link, location)


def _why_not(answer: Answer) -> str:
    if BLANK_PICTURE in answer.flags:
        return "The picture is blank."
    if answer.text[:1].isalpha():
        return f"The model says: {answer.text.strip()}"
    return "If it is there but small, try --split."


def _in_pixels(box: Box, scale: int, image: Image.Image) -> Box:
    """The model saw the whole picture, stretched and never padded, so each axis scales alone."""
    left, top, right, bottom = (
        edge * side / scale for edge, side in zip(box, image.size * 2, strict=True)
    )
    return math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)
