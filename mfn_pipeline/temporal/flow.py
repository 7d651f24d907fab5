"""The one optical flow of each frame, back to the frame before it."""

from dataclasses import dataclass

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes, Samples
from mfn_pipeline.temporal.fields import coordinates, grow, resized, sample, spread
from mfn_pipeline.tiles import shrink

GRID_SIDE = 192
"""The short side of the grid on which motion is known. Flow is measured at twice that."""
_CUT = 0.6
"""Frames are unrelated if warping leaves this share of their contrast unexplained."""


def grid_size(frame: Bytes) -> tuple[int, int]:
    scale = GRID_SIDE / min(frame.shape[:2]) / 2
    return 2 * round(frame.shape[1] * scale), 2 * round(frame.shape[0] * scale)


def thumbnails(frame: Bytes, hidden: Bytes | None) -> tuple[Bytes, Bytes]:
    """Grey for the flow, and colour on the grid. What `hidden` covers is smoothed over unseen."""
    width, height = size = grid_size(frame)
    if hidden is not None:
        frame = cv2.copyTo(frame, ~hidden, np.zeros_like(frame))
    double = shrink(frame, (2 * width, 2 * height))
    grey, colour = cv2.cvtColor(double, cv2.COLOR_BGR2GRAY), shrink(double, size)
    if hidden is not None and hidden.any():
        hole = grow(shrink(hidden, size), 1)
        smooth = spread(
            shrink(grey, size)[..., None].astype(np.float32), (hole == 0).astype(np.float32)
        )
        cv2.copyTo(resized(smooth, grey.shape).astype(np.uint8), resized(hole, grey.shape), grey)
    return grey, colour


@dataclass(frozen=True)
class Flow:
    """For each grid cell: where it was, relative to where it is, and how well that is known."""

    shift: Samples
    confidence: Samples


def measure(grey: Bytes, earlier: Bytes, guess: Samples | None) -> Flow | None:
    """None at a cut."""
    solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    solver.setFinestScale(1)
    solver.setPatchStride(5)
    solver.setGradientDescentIterations(10)
    solver.setVariationalRefinementIterations(0)
    start = None if guess is None else 2 * resized(guess, grey.shape)
    shift = solver.calc(grey, earlier, start)  # type: ignore[arg-type]
    size = grey.shape[1] // 2, grey.shape[0] // 2
    change = cv2.subtract(grey, sample(earlier, coordinates(*grey.shape) + shift), dtype=cv2.CV_32F)
    coarse_change, coarse = shrink(change, size)[::4, ::4], grey[::8, ::8]
    unexplained = np.abs(coarse_change - coarse_change.mean()).mean()
    if unexplained > _CUT * np.abs(coarse - coarse.mean()).mean() + 3:
        return None
    error, texture = _energy(change, size), _energy(grey.astype(np.float32), size)
    return Flow(shrink(shift, size) / 2, texture / (texture + 3 + 6 * error))


def _energy(image: Samples, size: tuple[int, int]) -> Samples:
    detail = cv2.subtract(image, cv2.blur(image, (9, 9)))
    return cv2.blur(shrink(cv2.multiply(detail, detail), size), (3, 3))
