"""Recognises a picture that shows nothing. A model answers about one as readily as about any."""

from PIL import Image, ImageStat

_TOLERANCE = 6  # levels of 255, for JPEG's noise and for dithering
_SAMPLE_EDGE = 512  # averaging down to about this size removes noise, and keeps a line of text
_SCREEN_ASPECT = 1.55  # phones and tablets are 16:10 or longer; A4 and Letter are not

# How far a system bar can reach into a screen, as shares of its shorter side. Android's are up to
# 50 dp, on screens from 360 dp wide. Sideways, those along the longer edges are about half that.
_BAR, _LOW_BAR = 0.14, 0.08

_PAPER_ASPECTS = (1.294, 1.414)  # Letter and A4
_SMALLEST_SCAN = 800  # pixels on the longer side: A4 at 72 dots to the inch
_DARKEST_PAPER = 200


def is_blank(image: Image.Image) -> bool:
    """Whether an RGB picture is one flat colour, but for a phone's bars or a scan's specks."""
    return _is_blank_screen(image) or (_may_be_blank_paper(image) and is_blank_page(image))


def is_blank_page(image: Image.Image) -> bool:
    """The same for what is known to be a page. It has no bars: a heading alone is content."""
    from vlmhost.inputs.specks import has_only_specks  # which imports numpy

    return has_only_specks(image)


def _may_be_blank_paper(image: Image.Image) -> bool:
    aspect = max(image.size) / min(image.size)
    if max(image.size) < _SMALLEST_SCAN or all(abs(aspect - of) > 0.02 for of in _PAPER_ASPECTS):
        return False
    return ImageStat.Stat(image.resize((8, 8), Image.Resampling.NEAREST)).median[1] > _DARKEST_PAPER


def _is_blank_screen(image: Image.Image) -> bool:
    small = _flat_middle_reduced(image)
    if small is None:
        return False
    if _spread(small) <= _TOLERANCE:
        return True
    if max(image.size) < _SCREEN_ASPECT * min(image.size):
        return False
    from vlmhost.inputs.system_bars import has_only_system_bars  # which imports numpy

    return has_only_system_bars(small, _middle(small))


def _flat_middle_reduced(image: Image.Image) -> Image.Image | None:
    """The picture at a size that has no noise. None if its middle is not flat."""
    # Most pictures are told apart by a few pixels, which saves reading them all.
    if _spread(image.resize((8, 8), Image.Resampling.NEAREST, _middle(image))) > 8 * _TOLERANCE:
        return None
    small = image.reduce(max(min(image.size) // _SAMPLE_EDGE, 2))
    return small if _spread(small.crop(_middle(small))) <= _TOLERANCE else None


def _middle(image: Image.Image) -> tuple[int, int, int, int]:
    """The part where no system bar can be. A phone on its side has its buttons left or right."""
    width, height = image.size
    across, down = (_BAR * height, _LOW_BAR * height) if width > height else (0, _BAR * width)
    return int(across), int(down), width - int(across), height - int(down)


def _spread(image: Image.Image) -> int:
    """The widest range of levels in any channel."""
    return max(high - low for low, high in ImageStat.Stat(image).extrema)
