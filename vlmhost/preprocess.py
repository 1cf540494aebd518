"""From a picture to the tiles that a model sees, with any doubt about what they show."""

from collections.abc import Iterator
from functools import partial

from PIL import Image

from vlmhost.base.progress import Reporter
from vlmhost.families import family_with_tiling
from vlmhost.inputs import doubts, long_pictures, small_print
from vlmhost.inputs.blank import is_blank
from vlmhost.inputs.long_pictures import Box, Size, size_of
from vlmhost.inputs.pages import dropped_pages
from vlmhost.inputs.pictures import Picture
from vlmhost.inputs.tiles import Preprocessing, Tiling
from vlmhost.inputs.videos import animation_notice
from vlmhost.modelfile.info import ModelInfo
from vlmhost.models.presets import preset_of

_LONG_PICTURE_SHARE = 0.85  # of the context; the rest is for markers, the question and the answer


def make_tiles(image: Image.Image, settings: Preprocessing, *, split: bool = False) -> Tiling:
    """Cut up an RGB image as the model's own processor does."""
    return family_with_tiling(settings.scheme).make_tiles(image, settings, split)


def count_tokens(size: tuple[int, int], settings: Preprocessing, *, split: bool = False) -> int:
    """How many image tokens a picture of this width and height takes."""
    return family_with_tiling(settings.scheme).count_tokens(size, settings, split)


class Tiler:
    """Tiles pictures for one model so that their print can be read, or says that it cannot."""

    def __init__(self, info: ModelInfo, context: int, reporter: Reporter) -> None:
        self._info = info
        self._room = int(context * _LONG_PICTURE_SHARE)
        self._reporter = reporter
        self._always_split = preset_of(info).always_split
        self._has_hinted = False

    def tokens(self, size: Size, split: bool) -> int:
        split = split or self._always_split
        return sum(self._part_tokens(size_of(box), split) for box in self._parts(size, split))

    def tile(self, picture: Picture, split: bool, *, whole: bool = False) -> Tiling:
        """With `whole`, even a very long picture is not cut into parts."""
        split = split or self._always_split
        name, found = picture.name, [*picture.doubts, *self._left_out(picture)]
        image = picture.decode()
        if is_blank(image):
            found.append(doubts.BLANK_PICTURE)
        boxes = [] if whole else self._parts(image.size, split)
        if boxes and long_pictures.is_tall(image.size):
            self._report_cut(name, boxes)
            width, height = size_of(boxes[0])
            if height > 1.5 * long_pictures.part_height(width, _aspect(split)):
                found.append(doubts.SHRUNK_PICTURE)
        tilings = []
        for part in map(image.crop, boxes) if len(boxes) > 1 else [image]:
            tiling = make_tiles(part, self._info.preprocessing, split=split)
            tilings.append(tiling)
            if not split:
                self._hint(name, part, tiling)
        return Tiling.of_parts(tilings).with_doubts(*found)

    def _left_out(self, picture: Picture) -> Iterator[str]:
        if warning := dropped_pages(picture):
            self._reporter.warn(warning)
            yield doubts.DROPPED_PAGES
        if notice := animation_notice(picture):
            self._reporter.note(notice)
            yield doubts.DROPPED_FRAMES

    def _parts(self, size: Size, split: bool) -> list[Box]:
        tokens = partial(self._part_tokens, split=split)
        return long_pictures.parts_of(size, _aspect(split), tokens, self._room)

    def _part_tokens(self, size: Size, split: bool) -> int:
        return count_tokens(size, self._info.preprocessing, split=split)

    def _report_cut(self, name: str, boxes: list[Box]) -> None:
        if len(boxes) > 1:
            self._reporter.note(
                f"{name} is very long, and is cut into {len(boxes)} overlapping parts. "
                "`vlmhost read` gives its text."
            )

    def _hint(self, name: str, image: Image.Image, tiling: Tiling) -> None:
        """Once, and only if splitting would show the model more."""
        if self._has_hinted or not small_print.is_lost(image, tiling.tiles[0].image.size):
            return
        if self._part_tokens(image.size, True) > self._part_tokens(image.size, False):
            self._has_hinted = True
            self._reporter.note(
                f"{name} is shrunk too far for small print. To read it, add --split."
            )


def _aspect(split: bool) -> int:
    """A part of a phone's screenshot is then seen at its own size if split, and else at half."""
    return 2 if split else 1
