"""Where the OCR models are: in the folder that the user names, or from their makers' hub."""

import os
import shutil
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from vlmhost.base import cache
from vlmhost.base.errors import ModelError, OcrError, VlmhostError, explain
from vlmhost.base.progress import Reporter
from vlmhost.build.failure_cache import FailureCache

VARIABLE = "VLMHOST_OCR_MODELS"
OWNER, DETECTOR, RECOGNISER = "PaddlePaddle", "PP-OCRv6_small_det_onnx", "PP-OCRv6_small_rec_onnx"
_NETWORK, _SETTINGS = "inference.onnx", "inference.yml"
_FLAT = "PP-OCRv6_det_small.onnx", "PP-OCRv6_rec_small.onnx"  # as in RapidOCR's models/

_INSTEAD = f"set {VARIABLE} to a folder with the OCR models"
_SLOW, _PAUSE = 3, 600  # seconds: a download that took that long to fail is not tried for a while


@dataclass(frozen=True)
class ModelFiles:
    detector: Path
    recogniser: Path
    settings: Path | None = None  # the recogniser's, if its own file does not list the characters

    @classmethod
    def in_folder(cls, folder: Path) -> Self | None:
        """It has a folder for each of the hub's repositories, or else two files."""
        recogniser = folder / RECOGNISER
        as_on_hub = folder / DETECTOR / _NETWORK, recogniser / _NETWORK, recogniser / _SETTINGS
        for paths in (as_on_hub, [folder / name for name in _FLAT]):
            if all(map(os.path.isfile, paths)):
                return cls(*paths)
        return None

    def alphabet(self) -> list[str] | None:
        if self.settings is None:
            return None
        import yaml

        loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # both make nothing but strings
        try:
            settings = yaml.load(self.settings.read_bytes(), loader)
            return list(map(str, settings["PostProcess"]["character_dict"]))
        except (OSError, yaml.YAMLError, KeyError, TypeError, RecursionError) as error:
            raise OcrError.of_damaged(self.settings) from error


def at_hand() -> ModelFiles | None:
    """None if they have yet to be downloaded."""
    if not (named := os.environ.get(VARIABLE)):
        return ModelFiles.in_folder(_downloads())
    if files := ModelFiles.in_folder(Path(os.path.expanduser(named))):  # noqa: PTH111
        return files
    raise OcrError(
        f"{VARIABLE} names {named}, which lacks the OCR models. Unset it to have them downloaded, "
        f"or put the repositories {DETECTOR} and {RECOGNISER} there."
    )


def obtain(reporter: Reporter) -> ModelFiles:
    if files := at_hand():
        return files
    failures, start = FailureCache("ocr"), time.monotonic()
    # A change to any of these may be the remedy.
    route = sorted(
        (name, value)
        for name, value in os.environ.items()
        if name.upper().startswith(("HF_", "SSL_")) or name.upper().endswith("_PROXY")
    )
    if reason := failures.recall(route, within=_PAUSE):
        raise OcrError(f"{reason} It is tried again {_PAUSE // 60} minutes after the last try.")
    try:
        detector, _ = _download(DETECTOR, reporter)
        recogniser, settings = _download(RECOGNISER, reporter)
    except (VlmhostError, OSError) as error:
        reason = _with_remedy(error)
        if time.monotonic() - start > _SLOW:
            failures.remember(route, reason)
        raise OcrError(reason) from error
    return ModelFiles(detector, recogniser, settings)


def _downloads() -> Path:
    """Copies of the hub's files, which can be found without the slow import of its client."""
    return cache.directory() / "ocr-v1"


def _download(name: str, reporter: Reporter) -> list[Path]:
    from vlmhost.build.hub import Repository

    source = Repository(f"{OWNER}/{name}", None, reporter, [_SETTINGS], _INSTEAD)
    source.fetch_files([_NETWORK])
    return [
        cache.produce(
            _downloads() / name / file, partial(shutil.copyfile, source.folder / file), reporter
        )
        for file in (_NETWORK, _SETTINGS)
    ]


def _with_remedy(error: Exception) -> str:
    if not isinstance(error, ModelError | OSError):
        return f"huggingface.co does not offer the OCR models. Try again later, or {_INSTEAD}."
    reason = explain(error)
    return reason if VARIABLE in reason else f"{reason} Or {_INSTEAD}."
