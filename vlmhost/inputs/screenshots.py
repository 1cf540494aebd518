"""Tells a screenshot from a photo or a scan."""

from PIL import Image, ImageChops

_PAPER_ASPECTS = (297 / 210, 11 / 8.5)
_PHONE_ASPECTS = (1.75, 2.4)
_SAMPLE = 128  # rows and columns
_FLAT_SHARE, _PAINTED_SHARE = 0.4, 0.02
_WHITE = 250  # of 255: a scanner makes paper this flat


def looks_like_a_screenshot(image: Image.Image) -> bool:
    """A camera's noise makes neighbouring pixels differ. What a program draws has flat areas."""
    aspect = max(image.size) / min(image.size)
    if any(abs(aspect - paper) < 0.012 for paper in _PAPER_ASPECTS):
        return False
    has_round_size = image.width % 10 == image.height % 10 == 0  # as most displays have
    if has_round_size and _PHONE_ASPECTS[0] <= image.height / image.width <= _PHONE_ASPECTS[1]:
        return True  # even if a photo or a gradient fills it
    grey = image.resize((_SAMPLE, _SAMPLE), Image.Resampling.NEAREST).convert("L")
    steps = ImageChops.difference(grey, ImageChops.offset(grey, 1, 0))
    flat = grey.histogram(steps.point(lambda step: 255 * (step == 0)))
    has_bars_or_buttons = sum(flat[:_WHITE]) >= _PAINTED_SHARE * _SAMPLE**2
    return sum(flat) >= _FLAT_SHARE * _SAMPLE**2 and (has_bars_or_buttons or has_round_size)
