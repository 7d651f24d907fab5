"""The small shifts that are left between two pictures of the street, once one has been warped."""

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes, FlowField, Mask, Samples
from mfn_pipeline.stages.grid import pooled, resized

_NOISE = 16.0
"""The squared gradient, in levels a cell, at which a cell has half of its say."""
_REACH = 1.5
"""In cells. A difference that only a longer shift would explain is an outlier."""
_STIFFNESS = 0.12
"""The weight of a coarser level's answer, against 1 for a block that is all edges."""
_EDGE = np.ones((3, 3), np.uint8)


def residual_shifts(here: Bytes, there: Bytes, valid: Mask) -> FlowField:
    """From `here` to `there`, at every `MOTION_STEP`th cell: one dense Lucas-Kanade step.

    Each block's equations are solved from coarse to fine. So a lane line fixes only the shift
    across it, and what is plain or not `valid` takes the shift of its surroundings.
    """
    valid = cv2.erode(valid, _EDGE)
    slopes = cv2.spatialGradient(cv2.addWeighted(here, 0.5, there, 0.5, 0))
    x, y = (slope * np.float32(1 / 8) for slope in slopes)
    change: Samples = cv2.subtract(here, there, dtype=cv2.CV_32F)
    change -= cv2.mean(change, valid)[0]
    weights = valid / (255 * (x * x + y * y + change * change * _REACH**-2 + _NOISE))
    across, down = weights * x, weights * y
    products = across * x, across * y, down * y, across * change, down * change
    levels = [cv2.merge([pooled(product) for product in products])]
    while min(levels[-1].shape[:2]) > 2:
        levels.append(cv2.pyrDown(levels[-1]))
    shifts = np.zeros((1, 1, 2), np.float32)
    for level in reversed(levels):
        xx, xy, yy, right, below = cv2.split(level)
        coarse = resized(shifts, level.shape) * np.float32(_STIFFNESS)
        xx, yy = xx + _STIFFNESS, yy + _STIFFNESS
        right, below = right + coarse[..., 0], below + coarse[..., 1]
        scale = 1 / (xx * yy - xy * xy)
        shifts = cv2.merge([(yy * right - xy * below) * scale, (xx * below - xy * right) * scale])
    return shifts
