"""A network on ONNX Runtime, which stays quiet, idles without spinning, and reports to nobody."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from vlmhost.base.errors import OcrError
from vlmhost.base.formatting import shell_command
from vlmhost.text_layer.ocr.blobs import Array

_FATAL = 4  # as a level of logging. Errors reach us as exceptions.
_NEWEST_PYTHON = 3, 14  # as in pyproject.toml


def check_runtime() -> None:
    if not find_spec("onnxruntime"):
        raise OcrError(f"ONNX Runtime is not installed. {_how_to_install()}")


class Network:
    """Any number of threads may call it at once."""

    def __init__(self, path: Path, threads: int, height: int) -> None:
        """It is tried on a blank picture of that `height`, so that a wrong file shows at once."""
        runtime = _runtime()
        options = runtime.SessionOptions()
        options.log_severity_level = _FATAL
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.enable_mem_pattern = False  # no two inputs have the same size
        try:
            self._session = runtime.InferenceSession(
                str(path), options, ["CPUExecutionProvider"], enable_fallback=False
            )
            self._input = self._session.get_inputs()[0].name
            self.shape = self(np.zeros((3, height, 32), np.float32)).shape
        except Exception as error:  # its errors share no other base
            raise OcrError.of_damaged(path) from error
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def __call__(self, planes: Array) -> Array:
        """The output for one picture, which is given as its blue, green and red planes."""
        output: Array = self._session.run(None, {self._input: planes[None]})[0][0]
        return output


def _runtime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # the library reads it as it loads
    try:
        import onnxruntime
    except ImportError as error:
        cause = " ".join(str(error).split())
        raise OcrError(f"ONNX Runtime does not load ({cause}). {_how_to_install()}") from error
    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(_FATAL)
    return onnxruntime


def _how_to_install() -> str:
    if sys.version_info[:2] > _NEWEST_PYTHON:
        return "Use Python 3.14 or older, or install onnxruntime if there is one for yours by now."
    return f"Run: {shell_command([sys.executable, '-m', 'pip', 'install', '-U', 'onnxruntime'])}"
