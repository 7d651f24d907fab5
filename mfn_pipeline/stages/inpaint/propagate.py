"""Fills that do not flicker: each is carried along the street, and refreshed by MFN in its turn.

Real pixels are never carried, since their source may yet be barred.
"""

from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes, FlowField, Mask
from mfn_pipeline.stages.grid import (
    both,
    coordinates,
    pixel_places,
    rescaled,
    resized,
    shifts_at,
    spread,
)
from mfn_pipeline.stages.inpaint.filler import Filler, Window, plan
from mfn_pipeline.stages.inpaint.taint import grainless, tainted
from mfn_pipeline.stages.records import FrameState
from mfn_pipeline.tiles import Box, boxes_of

_REFRESH_FRAMES, _REFRESH_S = 3, 0.24
"""A hole's turn comes after so many frames or seconds, whichever is longer."""
_FRESH = 0.4
"""The share of a refreshed pixel that is new."""
_LEAST_CARRIED = 0.75
"""A hole of which less could be carried does not wait for its turn, unless what it lacks is..."""
_SPECK = 0.001
"""...under this share of the frame."""
_GAP_GRID = 24


class _Fill(NamedTuple):
    """A frame's fill. Its pixels are in the frame's own image."""

    state: FrameState
    synthetic: Mask
    windows: list[Window]
    barred: Mask


class FillPropagator:
    def __init__(self, filler: Filler) -> None:
        self._filler, self._turn = filler, 0
        self._before: _Fill | None = None
        self._lent: WeakKeyDictionary[FrameState, Mask] = WeakKeyDictionary()
        """On each frame's grid: what gave grain."""

    def fill(self, state: FrameState, earlier: Sequence[FrameState], synthetic: Mask) -> None:
        """Replace every pixel of the frame that lies under `synthetic`."""
        before, self._before = self._before, None
        extent, image = state.extent, state.frame.image
        outlines = boxes_of(state.holes[extent.slices]) if extent.width else []
        windows = plan([box.moved(*extent[:2]) for box in outlines], self._filler.tile, synthetic)
        if not windows:
            return
        missing, due, barred = np.zeros(state.shape, np.uint8), windows, grainless(state)
        missing[extent.slices] = synthetic[extent.slices]
        if before and state.motion and earlier and before.state is earlier[0]:
            for box in tainted(before.state, before.windows, before.barred, self._spoilt(earlier)):
                before.synthetic[box.slices] = 0
            for box in (box for window in windows for box in window.boxes):
                _carry(before, state, state.motion.back, box, missing)
            step = max(state.time - before.state.time, 0.01)
            self._turn, due = self._turn + 1, []
            period = max(_REFRESH_FRAMES, round(_REFRESH_S / step))
            for index, window in enumerate(windows, self._turn):
                if index % period == 0 or _lacks(window, missing, synthetic):
                    due.append(window)
                else:
                    _close_gaps(window, image, missing)
        for box, patch, sources in self._filler.patches(image, synthetic, due, barred):
            at = box.slices
            mixed = cv2.addWeighted(patch, _FRESH, image[at], 1 - _FRESH, 0)
            cv2.copyTo(cv2.copyTo(patch, missing[at], mixed), synthetic[at], image[at])
            lent = self._lent.setdefault(state, np.zeros_like(barred))
            for source in sources:
                lent[rescaled(source, state.shape, lent.shape).slices] = 255
        self._before = _Fill(state, synthetic, windows, barred)

    def _spoilt(self, earlier: Sequence[FrameState]) -> Mask:
        """Where these frames gave grain from what proved to be an object. Each is told once."""
        spoilt = np.zeros_like(earlier[0].revealed)
        for state in earlier:
            if (lent := self._lent.get(state)) is not None:
                spoilt |= (found := lent & state.revealed)
                lent ^= found
        return spoilt


def _carry(before: _Fill, state: FrameState, back: FlowField, box: Box, missing: Mask) -> None:
    """From the nearest pixel, since interpolating at every frame would wear the grain away."""
    wanted = missing[box.slices]
    if not cv2.countNonZero(wanted):
        return
    cells = coordinates(*state.grey.shape)[rescaled(box, state.shape, state.grey.shape).slices]
    places = pixel_places(shifts_at(back, cells), box, state.shape)
    pixels, carried = (
        cv2.remap(layer, places, None, cv2.INTER_NEAREST)
        for layer in (before.state.frame.image, before.synthetic)
    )
    cv2.copyTo(pixels, both(carried, wanted), state.frame.image[box.slices])
    cv2.subtract(wanted, carried, wanted)


def _lacks(window: Window, missing: Bytes, synthetic: Bytes) -> bool:
    for box in window.boxes:
        lacking, wanted = (cv2.countNonZero(mask[box.slices]) for mask in (missing, synthetic))
        if lacking > max((1 - _LEAST_CARRIED) * wanted, _SPECK * missing.size):
            return True
    return False


def _close_gaps(window: Window, image: Bytes, missing: Bytes) -> None:
    """Interpolate the slivers that an object's motion leaves."""
    for box in window.boxes:
        if not cv2.countNonZero(missing[box.slices]):
            continue
        at = Box.around(missing[box.slices]).moved(*box[:2]).grown(4, missing.shape).slices
        gaps = missing[at]
        step = max(round(gaps.size**0.5 / _GAP_GRID), 1)
        # Gaps still show the object, and their weight of 0 keeps that out.
        weights = (gaps[::step, ::step] == 0).astype(np.float32)
        smooth = spread(image[at][::step, ::step].astype(np.float32), weights)
        cv2.copyTo(resized(cv2.convertScaleAbs(smooth), gaps.shape), gaps, image[at])
