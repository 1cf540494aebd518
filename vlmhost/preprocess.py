"""From a picture to the tiles that a model sees, with its print and any doubt about them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import NamedTuple, Self, get_args

from PIL import Image

from vlmhost.base.progress import Reporter
from vlmhost.families import family_with_tiling
from vlmhost.families.presets import preset_of
from vlmhost.inputs import doubts, long_pictures, small_print
from vlmhost.inputs.blank import is_blank
from vlmhost.inputs.long_pictures import Box, Size, size_of
from vlmhost.inputs.pages import dropped_pages
from vlmhost.inputs.pictures import Picture
from vlmhost.inputs.tiles import Preprocessing, Tiling
from vlmhost.inputs.videos import animation_notice
from vlmhost.modelfile.info import ModelInfo
from vlmhost.text_layer.layer import Source, TextLayer, turned
from vlmhost.text_layer.rows import rows_of, text_of

_LONG_PICTURE_SHARE = 0.85  # of the context; the rest is for markers, the question and the answer
_SURE, _MOST_UNSURE = 0.6, 1 / 3  # OCR's confidence in a word, and the share of words below it

FindLayer = Callable[[Picture, Image.Image, Callable[[], Tiling]], TextLayer]
"""Its last argument gives the tiles with which the picture begins, if it is upright."""


def make_tiles(image: Image.Image, settings: Preprocessing, *, split: bool = False) -> Tiling:
    """Cut up an RGB image as the model's own processor does."""
    return family_with_tiling(settings.scheme).make_tiles(image, settings, split)


def count_tokens(size: tuple[int, int], settings: Preprocessing, *, split: bool = False) -> int:
    """How many image tokens a picture of this width and height takes."""
    return family_with_tiling(settings.scheme).count_tokens(size, settings, split)


@dataclass(frozen=True)
class CloseUp:
    """The split tiles of a picture, which are made only if a prompt has room for them."""

    picture: Picture
    turn: int
    settings: Preprocessing
    tokens: int  # that they add to a prompt, without their markers

    @cached_property
    def tiling(self) -> Tiling:
        return make_tiles(turned(self.picture.decode(), self.turn), self.settings, split=True)


@dataclass(frozen=True, kw_only=True)
class LayeredTiling(Tiling):
    """The tiles of a picture whose print was looked for. Of a long picture, it is the last part."""

    name: str  # the picture's
    layer: TextLayer
    print_rows: tuple[str, ...]  # what a prompt says of the layer
    close_up: CloseUp | None = None  # if the model itself has to read small print

    def closer(self) -> Self:
        assert self.close_up
        split = self.close_up.tiling
        return replace(self, tiles=split.tiles, rows=split.rows, cols=split.cols, close_up=None)


def layered(tilings: Iterable[Tiling]) -> list[LayeredTiling]:
    """One for each picture or page. Videos have none, and nor has anything with the layer off."""
    parts = (part for each in tilings for part in each.parts or [each])
    return [part for part in parts if isinstance(part, LayeredTiling)]


def layer_of(tiling: Tiling) -> TextLayer | None:
    """Of one picture. It has no lines if the picture has no print."""
    return next((each.layer for each in layered([tiling])), None)


def sources_of(tilings: Iterable[Tiling]) -> list[Source]:
    """Where their print comes from."""
    layers = (each.layer for each in layered(tilings) if each.print_rows)
    found = {line.source for layer in layers for line in layer.lines}
    return [source for source in get_args(Source) if source in found]


class _Cut(NamedTuple):
    upright: Image.Image
    boxes: list[Box]  # of its parts
    tilings: tuple[Tiling, ...]


class Tiler:
    """Tiles pictures for one model so that their print can be read, or says that it cannot."""

    def __init__(self, info: ModelInfo, context: int, reporter: Reporter) -> None:
        self._info = info
        self._room = int(context * _LONG_PICTURE_SHARE)
        self._reporter = reporter
        self._preset = preset_of(info)

    def tokens(self, size: Size, split: bool) -> int:
        split = split or self._preset.always_split
        return sum(self._part_tokens(size_of(box), split) for box in self._parts(size, split))

    def tile(
        self,
        picture: Picture,
        split: bool,
        *,
        whole: bool = False,
        find_layer: FindLayer | None = None,
    ) -> Tiling:
        """With `whole`, even a very long picture is not cut into parts."""
        split = split or self._preset.always_split
        name, found = picture.name, [*picture.doubts, *self._left_out(picture)]
        image = picture.decode()
        cut = cache(partial(self._cut, image, split=split, whole=whole))
        layer = find_layer(picture, image, lambda: cut(0).tilings[0]) if find_layer else None
        image, boxes, (*tilings,) = cut(layer.turn if layer else 0)
        # A page whose font is missing is drawn empty. OCR finds a clock on a blank screen.
        has_own_text = layer and any(line.source == "pdf" for line in layer.lines)
        if not has_own_text and is_blank(image):
            found.append(doubts.BLANK_PICTURE)
        rows = tuple(map(text_of, rows_of(layer))) if layer and self._preset.takes_print else ()
        if boxes and long_pictures.is_tall(image.size):
            self._report_cut(name, boxes)
            width, height = size_of(boxes[0])
            is_shrunk = height > 1.5 * long_pictures.part_height(width, _aspect(split))
            if is_shrunk and not (layer and rows and _is_well_read(layer)):
                found.append(doubts.SHRUNK_PICTURE)
        if layer:
            found += layer.doubts if self._preset.takes_print else ()
            may_split = not split and len(tilings) == 1 and not _is_well_read(layer)
            tilings[-1] = LayeredTiling(
                **vars(tilings[-1]),
                name=name,
                layer=layer,
                print_rows=rows,
                close_up=self._close_up(picture, layer, image, tilings[0]) if may_split else None,
            )
        return Tiling.of_parts(tilings).with_doubts(*found)

    def _cut(self, image: Image.Image, turn: int, *, split: bool, whole: bool) -> _Cut:
        upright = turned(image, turn)
        boxes = [] if whole else self._parts(upright.size, split)
        parts = map(upright.crop, boxes) if len(boxes) > 1 else [upright]
        tilings = (make_tiles(part, self._info.preprocessing, split=split) for part in parts)
        return _Cut(upright, boxes, tuple(tilings))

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

    def _close_up(
        self, picture: Picture, layer: TextLayer, image: Image.Image, tiling: Tiling
    ) -> CloseUp | None:
        """None unless print is lost in `tiling`, and splitting would show the model more."""
        more = self._part_tokens(image.size, True) - tiling.tokens
        if more <= 0 or not small_print.is_lost(image, tiling.tiles[0].image.size):
            return None
        plain = Picture(picture.name, picture.data)  # a page may hold on to its whole document
        return CloseUp(plain, layer.turn, self._info.preprocessing, more)


def _is_well_read(layer: TextLayer) -> bool:
    """Whether it can stand for the print, if there is any."""
    words = layer.words
    unsure = sum(word.confidence < _SURE for word in words)
    return not layer.doubts and unsure <= len(words) * _MOST_UNSURE


def _aspect(split: bool) -> int:
    """A part of a phone's screenshot is then seen at its own size if split, and else at half."""
    return 2 if split else 1
