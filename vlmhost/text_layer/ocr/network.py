"""A network on ONNX Runtime, which stays quiet, idles without spinning, and reports to nobody."""

import os
from pathlib import Path

from vlmhost.base.errors import OcrError
from vlmhost.text_layer.blobs import Array

_FATAL = 4  # as a level of logging. Errors reach us as exceptions.


class Network:
    """Any number of threads may call it at once. Each call computes on its caller's thread."""

    def __init__(self, path: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # the library reads it as it loads
        try:
            import onnxruntime
        except ImportError as error:
            raise OcrError(f"ONNX Runtime does not load ({error}). Install it again.") from error
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # no two inputs have the same size
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors share no other base
            raise OcrError(f"{path} is damaged. Delete it, and get it again.") from error
        self._input = self._session.get_inputs()[0].name
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def __call__(self, planes: Array) -> Array:
        """The output for one picture, which is given as its blue, green and red planes."""
        output: Array = self._session.run(None, {self._input: planes[None]})[0][0]
        return output
