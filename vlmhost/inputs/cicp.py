"""Colour spaces that are named by the codes of ITU-T H.273, as in HEIC, AVIF and videos."""

from typing import TYPE_CHECKING, NamedTuple

from PIL import Image

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Floats = NDArray[np.float32]

_PQ, _HLG, _LINEAR = 16, 18, 8  # transfer characteristics; viewers take the others for sRGB's
_FROM_P3 = ((1.22494, -0.22494, 0.0), (-0.04206, 1.04206, 0.0), (-0.01964, -0.07864, 1.09828))
_FROM_BT2020 = (
    (1.66049, -0.58764, -0.07285),
    (-0.12455, 1.13290, -0.00835),
    (-0.01815, -0.10058, 1.11873),
)
_TO_SRGB = {9: _FROM_BT2020, 11: _FROM_P3, 12: _FROM_P3}  # by colour primaries, in linear light
_LUMINANCE = (0.2627, 0.6780, 0.0593)  # BT.2100's

_WHITE_NITS = 203  # of paper, in an HDR picture (ITU-R BT.2408)
_HLG_NITS, _HLG_GAMMA = 1000, 1.2  # its reference display
_KNEE = 0.5  # of white; only light above it is compressed
_LEVELS = 16384  # of linear light, in the table that encodes it
_BAND = 1 << 17  # pixels at a time, which keeps the floats in the CPU's cache


class ColourSpace(NamedTuple):
    primaries: int
    transfer: int

    @property
    def is_hdr(self) -> bool:
        return self.transfer in (_PQ, _HLG)

    @property
    def is_like_srgb(self) -> bool:
        return not (self.is_hdr or self.transfer == _LINEAR or self.primaries in _TO_SRGB)

    def as_nclx(self) -> dict[str, int]:
        """As pillow_heif puts it in a picture's `info`, under "nclx_profile"."""
        return {"color_primaries": self.primaries, "transfer_characteristics": self.transfer}


def to_srgb(image: Image.Image, space: ColourSpace) -> Image.Image:
    """Converts an RGB picture in place. HDR's highlights are compressed, and not cut off."""
    import numpy as np

    peak = 1.0
    if space.is_hdr:
        glance = image.resize((128, 128), Image.Resampling.NEAREST)
        peak = float(np.percentile(_brightest(_light(glance, space)), 99.5))
    light = np.linspace(0, 1, _LEVELS)
    encoded = np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)
    levels = np.rint(255 * encoded).astype(np.uint8)
    rows = max(_BAND // image.width, 1)
    for top in range(0, image.height, rows):
        box = (0, top, image.width, min(top + rows, image.height))
        band = _light(image.crop(box), space)
        if peak > 1:
            _compress_highlights(band, peak)
        indices = (band.clip(0, 1) * (_LEVELS - 1) + 0.5).astype(np.uint16)
        image.paste(Image.fromarray(levels.take(indices)), box)
    return image


def _light(image: Image.Image, space: ColourSpace) -> "Floats":
    """Linear light in sRGB's primaries, where 1 is white."""
    import numpy as np

    light: Floats = _curve(space.transfer).take(np.asarray(image))
    if space.transfer == _HLG:  # from the scene's light to the display's
        luminance = light @ np.array(_LUMINANCE, np.float32)
        light *= (luminance ** (_HLG_GAMMA - 1) * (_HLG_NITS / _WHITE_NITS))[..., None]
    if matrix := _TO_SRGB.get(space.primaries):
        light = light @ np.array(matrix, np.float32).T
    return light


def _curve(transfer: int) -> "Floats":
    """The light of each 8-bit level. The constants are those of BT.2100 and of sRGB."""
    import numpy as np

    signal = np.linspace(0, 1, 256)
    if transfer == _PQ:
        root = signal ** (32 / 2523)
        ratio = np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)
        light = ratio ** (8192 / 1305) * 10_000 / _WHITE_NITS
    elif transfer == _HLG:
        upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(signal <= 0.5, signal**2 / 3, upper)
    elif transfer == _LINEAR:
        light = signal
    else:
        light = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    return light.astype(np.float32)


def _brightest(light: "Floats") -> "Floats":
    import numpy as np

    return np.maximum(np.maximum(light[..., 0], light[..., 1]), light[..., 2])


def _compress_highlights(light: "Floats", peak: float) -> None:
    """Reinhard's curve from the knee on, which takes `peak` to white and keeps each hue."""
    brightest = _brightest(light).clip(_KNEE, None)
    over, most = (brightest - _KNEE) / (1 - _KNEE), (peak - _KNEE) / (1 - _KNEE)
    compressed = _KNEE + (1 - _KNEE) * over * (1 + over / most**2) / (1 + over)
    light *= (compressed / brightest)[..., None]
