"""Asks a model for a box, and takes that back to the picture's own pixels."""

import math

from PIL import Image

from vlmhost.base.cancel import CancelToken
from vlmhost.base.errors import ContextError, InputError
from vlmhost.base.settings import Generation
from vlmhost.constraints.pattern import Pattern
from vlmhost.families import pointing_format
from vlmhost.inputs import text
from vlmhost.inputs.doubts import BLANK_PICTURE
from vlmhost.inputs.long_pictures import Box
from vlmhost.inputs.pictures import PictureSource
from vlmhost.library.model import Model
from vlmhost.library.pointing.location import Location
from vlmhost.library.request import Request
from vlmhost.modelfile.info import ModelInfo
from vlmhost.prompt.messages import Message

_GREEDY = Generation(max_tokens=512)  # more than the pattern's longest answer has bytes


def check(model: ModelInfo, thing: str) -> None:
    """Refuse what can be refused before there is a picture."""
    if not text.checked(thing).strip():
        raise InputError('Say what to locate, such as "the Sign in button".')
    pointing_format(model)


def locate(
    model: Model,
    thing: str,
    picture: PictureSource | None,
    *,
    split: bool,
    parent: CancelToken | None = None,
) -> Location:
    """With no picture, it looks at the device's screen."""
    check(model.info, thing)
    form = pointing_format(model.info)
    if picture is None:
        model.pictures.link.probe()
        model.load()  # which can take minutes, by when a screenshot would be stale
        picture = model.pictures.screen()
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
    return Location(box, image, answer)


def tap(model: Model, location: Location) -> None:
    from vlmhost.adb import touch

    if not (location.box and location.centre):
        raise InputError("Nothing was found, so there is nothing to tap.")
    touch.tap(model.pictures.link, location.image, location.box, location.centre)


def _in_pixels(box: Box, scale: int, image: Image.Image) -> Box:
    """The model saw the whole picture, stretched and never padded, so each axis scales alone."""
    left, top, right, bottom = (
        edge * side / scale for edge, side in zip(box, image.size * 2, strict=True)
    )
    return math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)
