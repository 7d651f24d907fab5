"""Fills that do not flicker: each is carried along the street, and refreshed by MFN in its turn.

Real pixels are never carried, since their source may yet be barred.
"""

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.fill import Filler, Window, plan
from mfn_pipeline.temporal.fields import coordinates, resized, spread
from mfn_pipeline.temporal.shot import Shot
from mfn_pipeline.tiles import Box, shrink

_REFRESH_EVERY = 3
_FRESH = 0.4
"""The share of a refreshed pixel that is new."""
_LEAST_CARRIED = 0.75
"""A hole of which less could be carried does not wait for its turn, unless what it lacks is..."""
_SPECK = 0.001
"""...under this share of the frame."""
_GAP_GRID = 24


class SteadyFill:
    def __init__(self, filler: Filler) -> None:
        self._filler, self._turn = filler, 0
        self._before: tuple[Shot, Bytes, Bytes] | None = None

    def fill(self, shot: Shot, image: Bytes, synthetic: Bytes) -> None:
        """Replace every pixel of `image` that lies under `synthetic`."""
        before, self._before = self._before, None
        if not cv2.countNonZero(synthetic):
            return
        windows = plan(shot.holes, self._filler.tile, synthetic)
        missing, due = synthetic.copy(), windows
        if before and before[0] is shot.previous and shot.street:
            for box in (box for window in windows for box in window.boxes):
                _carry(before[1:], shot.street.back, box, image, missing)
            self._turn += 1
            due = []
            for index, window in enumerate(windows, self._turn):
                if index % _REFRESH_EVERY == 0 or _lacks(window, missing, synthetic):
                    due.append(window)
                else:
                    _close_gaps(window, image, missing)
        for box, patch in self._filler.patches(image, synthetic, due):
            at = box.slices
            mixed = cv2.addWeighted(patch, _FRESH, image[at], 1 - _FRESH, 0)
            cv2.copyTo(cv2.copyTo(patch, missing[at], mixed), synthetic[at], image[at])
        self._before = shot, image.copy(), synthetic


def _carry(
    before: tuple[Bytes, Bytes], back: Bytes, box: Box, image: Bytes, missing: Bytes
) -> None:
    """From the nearest pixel, since interpolating at every frame would wear the grain away."""
    scale = np.divide(missing.shape, back.shape[:2])[::-1].astype(np.float32)
    if not cv2.countNonZero(missing[box.slices]):
        return
    (left, top), (width, height) = (np.array([box[:2], box[2:]]) / scale).astype(int).tolist()
    shift = resized(back[top : top + height + 1, left : left + width + 1] * scale, box[:1:-1])
    places = cv2.add(shift, coordinates(*missing.shape)[box.slices], dtype=cv2.CV_16S)
    pixels, was_synthetic = (cv2.remap(layer, places, None, cv2.INTER_NEAREST) for layer in before)
    cv2.copyTo(pixels, was_synthetic & missing[box.slices], image[box.slices])
    missing[box.slices] = cv2.subtract(missing[box.slices], was_synthetic)


def _lacks(window: Window, missing: Bytes, synthetic: Bytes) -> bool:
    lacking, wanted = (
        sum(cv2.countNonZero(mask[box.slices]) for box in window.boxes)
        for mask in (missing, synthetic)
    )
    return lacking > max((1 - _LEAST_CARRIED) * wanted, _SPECK * missing.size)


def _close_gaps(window: Window, image: Bytes, missing: Bytes) -> None:
    """Interpolate the slivers that an object's motion leaves."""
    for box in window.boxes:
        if not cv2.countNonZero(missing[box.slices]):
            continue
        around = box.grown(4, missing.shape)
        at, known = around.slices, ~missing[around.slices]
        step = max((around.width * around.height) ** 0.5 / _GAP_GRID, 1)
        size = max(round(around.width / step), 1), max(round(around.height / step), 1)
        weights = shrink(known, size).astype(np.float32) / 255
        sums = shrink(cv2.copyTo(image[at], known, np.zeros_like(image[at])), size)
        smooth = spread(sums / (weights[..., None] + np.float32(1e-3)), weights)
        cv2.copyTo(resized(cv2.convertScaleAbs(smooth), known.shape), missing[at], image[at])
