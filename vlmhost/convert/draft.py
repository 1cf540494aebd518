"""The draft of a q8 output matrix: a 4-bit copy that tells the runner which logits cannot win.

The rows have much in common, so their mean is taken out before rounding. Each row's rounding error
is stored with it, and bounds how far its draft logit can be from its real one. With 3 bits that
bound is too loose: 39% of the 256M's panels and 81% of the 500M's would still have to be computed.
"""

import numpy as np

from vlmhost.convert import q4
from vlmhost.convert.q4 import Floats
from vlmhost.convert.quantise import MIN_GROUP, PANEL, Arrays, Forms, Layout

NAME = "decoder.draft"
MEAN = "decoder.draft_mean"

_PANELS_FOR_MEAN = 64


def tensors(matrix: Layout) -> Forms:
    """In the order of `round_panels`."""
    forms = Layout(matrix.rows, matrix.cols, 4).arrays()
    panels = forms["scales"][0][0]
    forms["errors"] = ((panels, PANEL), np.float32)
    return {f"{NAME}.{ending}": form for ending, form in forms.items()}


def mean_of(matrix: Arrays, cols: int) -> Arrays:
    """A q8 matrix of one row. Any row would keep the bound true, so a sample of panels does."""
    step = max(len(matrix["scales"]) // _PANELS_FOR_MEAN, 1)
    sample = _weights({ending: array[::step] for ending, array in matrix.items()})
    layout = Layout(1, cols, 8)
    arrays = layout.allocate()
    layout.fill(arrays, range(1), sample.mean(axis=(0, 3)).reshape(1, -1)[:, :cols])
    return arrays


def round_panels(matrix: Arrays, mean: Arrays) -> Arrays:
    """The draft of some panels of the q8 matrix, computed in their own layout."""
    weights = _weights(matrix)
    centre = _weights(mean)[:, :, :, :1]
    # The kernels add up in fp32, whose rounding must be within the bound too.
    cols = weights.shape[1] * MIN_GROUP
    slack = (_norms(weights) + np.linalg.norm(centre)) * cols * 2.0**-21
    weights -= centre

    low, high = weights.min(axis=2).min(axis=3), weights.max(axis=2).max(axis=3)
    scales = q4.as_stored(np.where(-low > high, low, high) / np.float32(q4.LOW))
    steps = scales.repeat(4, axis=2).reshape(len(scales), -1, 1, PANEL, 4)
    levels = q4.nearest_levels(weights, steps)
    weights -= levels * steps
    nibbles = (levels - q4.LOW).astype(np.uint8).reshape(len(levels), -1, 2, PANEL, 4)
    return {
        "nibbles": (nibbles[:, :, 0] | nibbles[:, :, 1] << 4).view(np.int8),
        "scales": scales.astype(np.float16),
        "errors": (_norms(weights) + slack).astype(np.float32),
    }


def _weights(matrix: Arrays) -> Floats:
    """Of q8 panels, as [panel][group][quad of columns][row][column]."""
    panels, groups, _ = matrix["scales"].shape
    steps = matrix["scales"].astype(np.float32).repeat(4, axis=2)
    values = matrix["weight"].reshape(panels, groups, -1, PANEL * 4)
    return np.asarray(values * steps[:, :, None]).reshape(panels, groups, -1, PANEL, 4)


def _norms(weights: Floats) -> Floats:
    """Of each row, as [panel][row]."""
    squares = np.square(weights).reshape(len(weights), -1, PANEL * 4).sum(axis=1)
    return np.asarray(np.sqrt(squares.reshape(-1, PANEL, 4).sum(axis=2)))
