"""Asks a model for a box, and takes that back to the picture's own pixels."""

import math

from PIL import Image

from vlmhost.base.cancel import CancelToken
from vlmhost.base.errors import ContextError, InputError, ModelError
from vlmhost.base.settings import Generation
from vlmhost.constraints.pattern import Pattern
from vlmhost.families.qwen3_vl import pointing as qwen_box
from vlmhost.families.qwen3_vl.pointing import Box
from vlmhost.inputs import text
from vlmhost.inputs.doubts import BLANK_PICTURE
from vlmhost.inputs.pictures import PictureSource
from vlmhost.library.model import Model
from vlmhost.library.pointing.location import Location
from vlmhost.library.request import Request
from vlmhost.modelfile.info import ModelInfo
from vlmhost.models.catalogue import ALIASES
from vlmhost.prompt.messages import Message

_GREEDY = Generation(max_tokens=512)  # more than the pattern's longest answer has bytes


def check(model: ModelInfo, thing: str) -> None:
    """Refuse what can be refused before there is a picture."""
    if not text.checked(thing).strip():
        raise InputError('Say what to locate, such as "the Sign in button".')
    scheme = model.metadata.get("vision.pointing")
    if scheme is None:
        able = [name for name, alias in ALIASES.items() if "pointing" in alias.good_for]
        raise InputError(
            f"{model.name} was not trained to point at things. "
            f"Give --model one that was: {', '.join(able)}."
        )
    if scheme != qwen_box.NAME:
        raise ModelError(f"{model.name} points by the unknown scheme {scheme}. Upgrade vlmhost.")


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
    if picture is None:
        model.pictures.link.probe()
        model.load()  # which can take minutes, by when a screenshot would be stale
        picture = model.pictures.screen()
    attachment = model.pictures.attach(picture, split=split, pointing=True)
    request = Request(
        [Message.of("user", qwen_box.prompt(thing.strip()), [attachment.tiling])],
        _GREEDY,
        Pattern(qwen_box.ANSWER),
        preprocess_ms=attachment.preprocess_ms,
        cancel_token=CancelToken(parent),
    )
    answer = model.complete(request)
    if answer.finish_reason != "stop":
        raise ContextError("The context ended before the box did. Raise --context.")
    image = attachment.picture.decode()
    box = qwen_box.parse(answer.text)
    box = box and _in_pixels(box, image)
    if box and BLANK_PICTURE in attachment.tiling.doubts and image.crop(box).getcolors(1):
        box = None  # a guess: the screen is off or hidden, and the box holds one colour
    return Location(box, image, answer)


def tap(model: Model, location: Location) -> None:
    from vlmhost.adb import touch

    if not (location.box and location.centre):
        raise InputError("Nothing was found, so there is nothing to tap.")
    touch.tap(model.pictures.link, location.image, location.box, location.centre)


def _in_pixels(box: Box, image: Image.Image) -> Box:
    """The model saw the whole picture, stretched and never padded, so each axis scales alone."""
    left, top, right, bottom = (
        edge * side / qwen_box.SCALE for edge, side in zip(box, image.size * 2, strict=True)
    )
    return math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)
