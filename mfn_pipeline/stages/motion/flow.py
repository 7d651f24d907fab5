"""The one optical flow of each frame, back to the frame before it."""

from dataclasses import dataclass

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes, Samples
from mfn_pipeline.stages.fields import coordinates, grow, resized, sample, spread
from mfn_pipeline.tiles import Box, shrink

GRID_SIDE = 192
"""The short side of the grid on which motion is known. Flow is measured at twice that."""
_CUT = 0.6
"""Frames are unrelated if warping leaves this share of their contrast unexplained."""
_SEARCH = 0.4
"""How far an object is sought after a gap, as a share of the frame's short side."""
_MISMATCH, _NOISE = 0.4, 10.0
"""It is found if the squared error is under this share of its own variance, plus this much."""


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


def displacement(earlier: Bytes, later: Bytes, box: Box, mask: Bytes) -> Samples | None:
    """How far, in x and y, what `mask` covers in `box` has moved. None if nothing looks like it."""
    template, inside = earlier[box.slices], (mask[box.slices] > 0).view(np.uint8)
    if not inside.any():
        return None
    reach = round(_SEARCH * min(mask.shape))
    # Padded, since an object may have moved partly out of the frame.
    padded = cv2.copyMakeBorder(later, reach, reach, reach, reach, cv2.BORDER_REPLICATE)
    area = padded[box._replace(width=box.width + 2 * reach, height=box.height + 2 * reach).slices]
    errors = cv2.matchTemplate(area, template, cv2.TM_SQDIFF, mask=inside) / (3 * inside.sum())
    shifts = np.stack(list(np.indices(errors.shape)[::-1]), -1) - reach
    # The nearest of equal matches, or a plain object would be found anywhere.
    best = (errors + _NOISE * np.abs(shifts).sum(2) / reach).argmin()
    if errors.flat[best] > _MISMATCH * template[inside > 0].var(0).mean() + _NOISE:
        return None
    shift: Samples = shifts.reshape(-1, 2)[best]
    return shift


def _energy(image: Samples, size: tuple[int, int]) -> Samples:
    detail = cv2.subtract(image, cv2.blur(image, (9, 9)))
    return cv2.blur(shrink(cv2.multiply(detail, detail), size), (3, 3))
