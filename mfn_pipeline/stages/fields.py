"""Small float32 maps: sampling them, and spreading sparse values over them."""

from functools import lru_cache

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes, Samples
from mfn_pipeline.tiles import Box


@lru_cache(16)
def coordinates(height: int, width: int) -> Samples:
    """HxWx2, x before y. Shared, so read-only."""
    grid = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
    grid.flags.writeable = False
    return grid


def sample(field: Samples, at: Samples, border: int = cv2.BORDER_REPLICATE) -> Samples:
    return cv2.remap(field, at, None, cv2.INTER_LINEAR, borderMode=border)


def grow(mask: Bytes, cells: int) -> Bytes:
    return cv2.dilate(mask, np.ones((2 * cells + 1,) * 2, np.uint8))


def spread(values: Samples, weights: Samples) -> Samples:
    """Push-pull: HxWxC values stay where their weight is 1, and are interpolated where it is 0."""
    levels = [np.dstack([values * weights[..., None], weights])]
    while max(levels[-1].shape[:2]) > 2:
        levels.append(cv2.pyrDown(levels[-1]))
    top = levels.pop().sum((0, 1), keepdims=True)
    filled: Samples = top / (top[..., -1:] + 1e-12)
    for level in reversed(levels):
        coarse = cv2.resize(filled, level.shape[1::-1])
        known = level[..., -1:]
        gain = np.minimum(2, 1 / (known + 1e-12))
        filled = coarse + gain * (level - known * coarse)
    return filled[..., :-1]


def rescaled(box: Box, shape: tuple[int, ...], other: tuple[int, ...]) -> Box:
    """The least box on a map of the `other` shape that holds this one on a map of `shape`."""
    rows, columns = (
        (span.start * new // old, -(-span.stop * new // old))
        for span, old, new in zip(box.slices, shape, other, strict=False)
    )
    return Box(columns[0], rows[0], columns[1] - columns[0], rows[1] - rows[0])


def resized(field: Samples, shape: tuple[int, ...]) -> Samples:
    return cv2.resize(field, (shape[1], shape[0]))
