"""Reads one line of print. The network gives a class for each column of 8 pixels (CTC)."""

from pathlib import Path

import numpy as np
from PIL import Image

from vlmhost.base.errors import OcrError
from vlmhost.text_layer.ocr.blobs import Array
from vlmhost.text_layer.ocr.network import Network
from vlmhost.text_layer.ocr.reading import Character, Reading
from vlmhost.text_layer.ocr.region import Region

_HEIGHT, _COLUMN = 48, 8  # pixels
_MAX_WIDTH = 4800  # some 300 letters. A longer line is squeezed.


class Recogniser:
    def __init__(self, path: Path, alphabet: list[str] | None) -> None:
        """With no `alphabet`, the one in the network's file is used."""
        self._network = Network(path, 1, _HEIGHT)  # lines are small: each thread takes its own
        alphabet = alphabet or self._network.metadata.get("character", "").split("\n")
        self._classes = ["", *alphabet, " "]  # the first stands for no new character
        if self._network.shape[-1] != len(self._classes):
            raise OcrError(f"The list of characters does not fit {path}. Get the models again.")

    def read(self, image: Image.Image, region: Region) -> Reading:
        columns = round(region.aspect * _HEIGHT / _COLUMN)
        strip = region.cut_from(image, (min(max(columns, 2) * _COLUMN, _MAX_WIDTH), _HEIGHT))
        planes = np.ascontiguousarray(np.asarray(strip).transpose(2, 0, 1)[::-1], np.float32)
        probabilities = self._network(planes / 127.5 - 1)
        return Reading(region, np.asarray(strip.convert("L")), self._decode(probabilities))

    def _decode(self, probabilities: Array) -> list[Character]:
        """The likeliest class of each column, with repeats merged."""
        best = probabilities.argmax(axis=1)
        starts = np.flatnonzero(np.diff(best, prepend=-1)).tolist()
        characters, after_last, has_space = [], 0, False
        for start, stop in zip(starts, [*starts[1:], len(best)], strict=True):
            text = self._classes[best[start]]
            has_space |= text.isspace()
            if text.strip():
                space = 1 if has_space else probabilities[after_last:start, -1].max(initial=0)
                confidence = float(probabilities[start:stop, best[start]].max())
                x = (start + stop) / 2 * _COLUMN
                characters.append(Character(text, x, confidence, float(space)))
                after_last, has_space = stop, False
        return characters
