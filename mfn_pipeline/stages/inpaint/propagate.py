"""Fills that do not flicker: each is carried along the street, and refreshed by MFN in its turn.

Real pixels are never carried, since their source may yet be barred. A fill takes its colours
and its grain from what lies around it, so it is dropped if some of that proves to be an object.
"""

from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.camera.state import FrameState
from mfn_pipeline.stages.fields import coordinates, rescaled, resized, spread
from mfn_pipeline.stages.inpaint.filler import Filler, Window, plan
from mfn_pipeline.tiles import Box, shrink

_REFRESH_EVERY = 3
_FRESH = 0.4
"""The share of a refreshed pixel that is new."""
_LEAST_CARRIED = 0.75
"""A hole of which less could be carried does not wait for its turn, unless what it lacks is..."""
_SPECK = 0.001
"""...under this share of the frame."""
_GAP_GRID = 24
_JITTER = np.ones((3, 3), np.uint8)
"""Outlines differ by a grid cell from frame to frame with nothing missed."""
_BLEED = 4
"""A piece within this many grid cells of a hole's box can tint its fill."""
_LEAST_CELLS = 3
"""The street has a colour if this many of its cells are within one step of it."""
_PIECE_LEVELS, _RIM_LEVELS = 16, 64
"""That step: for what the next frame's mask takes in, and for what only lies beside an object."""


class _Fill(NamedTuple):
    shot: FrameState
    image: Bytes
    synthetic: Bytes
    windows: list[Window]


class FillPropagator:
    def __init__(self, filler: Filler) -> None:
        self._filler, self._turn = filler, 0
        self._before: _Fill | None = None

    def fill(self, shot: FrameState, image: Bytes, synthetic: Bytes) -> None:
        """Replace every pixel of `image` that lies under `synthetic`."""
        before, self._before = self._before, None
        if not cv2.countNonZero(synthetic):
            return
        windows = plan(shot.holes, self._filler.tile, synthetic)
        missing, due = synthetic.copy(), windows
        if before and before.shot is shot.previous and shot.street:
            layers = before.image, _untainted(before)
            for box in (box for window in windows for box in window.boxes):
                _carry(layers, shot.street.back, box, image, missing)
            self._turn += 1
            due = []
            for index, window in enumerate(windows, self._turn):
                if index % _REFRESH_EVERY == 0 or _lacks(window, missing, synthetic):
                    due.append(window)
                else:
                    _close_gaps(window, image, missing)
        barred = _at_full_size(shot.grainless, synthetic) if due else None
        for box, patch, sources in self._filler.patches(image, synthetic, due, barred):
            at = box.slices
            mixed = cv2.addWeighted(patch, _FRESH, image[at], 1 - _FRESH, 0)
            cv2.copyTo(cv2.copyTo(patch, missing[at], mixed), synthetic[at], image[at])
            shot.lend_grain(sources)
        self._before = _Fill(shot, image.copy(), synthetic, windows)


def _at_full_size(cells: Bytes, like: Bytes) -> Bytes:
    return cv2.resize(cells, like.shape[1::-1], interpolation=cv2.INTER_NEAREST)


def _untainted(fill: _Fill) -> Bytes:
    """The synthetic pixels, less each hole that may hold the colour or grain of a missed piece."""
    shot, grid, kept = fill.shot, fill.shot.expected.shape, fill.synthetic.copy()
    colours, exposed = _outside_holes(shot)
    spoilt, street = shot.take_spoilt_grain(), ~shot.grainless
    suspects = (
        (cv2.erode(shot.adjacent, _JITTER) & exposed, _PIECE_LEVELS),
        (shot.beside(0) & exposed, _RIM_LEVELS),
    )
    for view, boxes in fill.windows:
        window = rescaled(view, kept.shape, grid).slices
        tainted = boxes if spoilt[window].any() else []
        for cells, levels in () if tainted else suspects:
            strange = np.zeros_like(cells)
            strange[window] = _strange(colours[window], cells[window], street[window], levels)
            near = (rescaled(box, kept.shape, grid).grown(_BLEED, grid) for box in boxes)
            tainted += compress(boxes, (strange[box.slices].any() for box in near))
        for box in tainted:
            kept[box.slices] = 0
    return kept


def _outside_holes(shot: FrameState) -> tuple[Bytes, Bytes]:
    """On the grid: the colours that MFN saw, and 255 where they are known."""
    grey, colours = shot.thumbnails
    # In the same two steps as the thumbnail.
    share = shrink(shrink(~shot.holes, grey.shape[::-1]), colours.shape[1::-1])
    if shot.view.mask is None:
        return colours, cv2.inRange(share, 255, 255)
    # A given mask can leave out less than a cell, and is black in the thumbnail.
    return cv2.divide(colours, cv2.merge([share] * 3), scale=255), cv2.inRange(share, 64, 255)


def _strange(picture: Bytes, cells: Bytes, street: Bytes, levels: int) -> Bytes:
    """Those of the cells whose colour the street lacks. A smudge of its own shows nothing."""
    strange, chosen, bins = np.zeros_like(cells), cells > 0, 256 // levels
    if chosen.any():
        counts = cv2.calcHist([picture], [0, 1, 2], street, [bins] * 3, [0, 256] * 3)
        # The third axis passes for channels, so a band matrix sums along it.
        counts = cv2.filter2D(np.array(counts), -1, np.ones((3, 3)), borderType=cv2.BORDER_CONSTANT)
        counts = counts @ sum(np.eye(bins, k=offset) for offset in (-1, 0, 1))
        strange[chosen] = counts[tuple(picture[chosen].T // levels)] < _LEAST_CELLS
    return strange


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
        around = box.grown(4, missing.shape)
        at, known = around.slices, ~missing[around.slices]
        step = max((around.width * around.height) ** 0.5 / _GAP_GRID, 1)
        size = max(round(around.width / step), 1), max(round(around.height / step), 1)
        weights = shrink(known, size).astype(np.float32) / 255
        sums = shrink(cv2.copyTo(image[at], known, np.zeros_like(image[at])), size)
        smooth = spread(sums / (weights[..., None] + np.float32(1e-3)), weights)
        cv2.copyTo(resized(cv2.convertScaleAbs(smooth), known.shape), missing[at], image[at])
