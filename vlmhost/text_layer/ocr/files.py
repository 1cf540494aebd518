"""Where the OCR models are: in the folder that the user names, or from their makers' hub."""

import os
from dataclasses import dataclass
from pathlib import Path

from vlmhost.base.errors import OcrError
from vlmhost.base.progress import Reporter

VARIABLE = "VLMHOST_OCR_MODELS"
_REPOSITORIES = "PP-OCRv6_small_det_onnx", "PP-OCRv6_small_rec_onnx"
_NETWORK, _SETTINGS = "inference.onnx", "inference.yml"
_FLAT = "PP-OCRv6_det_small.onnx", "PP-OCRv6_rec_small.onnx"  # as in RapidOCR's models/


@dataclass(frozen=True)
class ModelFiles:
    detector: Path
    recogniser: Path
    settings: Path | None = None  # the recogniser's, if its own file does not list the characters

    def alphabet(self) -> list[str] | None:
        if self.settings is None:
            return None
        import yaml

        settings = yaml.load(self.settings.read_bytes(), yaml.BaseLoader)
        return list(settings["PostProcess"]["character_dict"])


def obtain(reporter: Reporter) -> ModelFiles:
    if folder := os.environ.get(VARIABLE):
        return _in_folder(Path(folder).expanduser())
    import huggingface_hub

    try:
        detector, recogniser = (
            Path(huggingface_hub.snapshot_download(f"PaddlePaddle/{name}"))
            for name in _REPOSITORIES
        )
    except Exception as error:
        raise OcrError(f"The OCR models cannot be downloaded. Set {VARIABLE}.") from error
    return ModelFiles(detector / _NETWORK, recogniser / _NETWORK, recogniser / _SETTINGS)


def _in_folder(folder: Path) -> ModelFiles:
    detector, recogniser = (folder / name for name in _REPOSITORIES)
    if (detector / _NETWORK).is_file():
        return ModelFiles(detector / _NETWORK, recogniser / _NETWORK, recogniser / _SETTINGS)
    if all((folder / name).is_file() for name in _FLAT):
        return ModelFiles(folder / _FLAT[0], folder / _FLAT[1])
    raise OcrError(f"{folder} does not hold the OCR models. Correct {VARIABLE}, or unset it.")
