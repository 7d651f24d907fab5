"""Which fills may not be carried on, because they may hold a piece of an object.

A fill takes its colours and its grain from what lies around it, and a later frame can show that
some of that was an object.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import cv2
import numpy as np

from mfn_pipeline.arrays import Bgr, Bytes, Mask, Samples
from mfn_pipeline.stages.grid import rescaled
from mfn_pipeline.stages.inpaint.filler import Window
from mfn_pipeline.stages.records import FrameState
from mfn_pipeline.stages.track.outlines import surroundings
from mfn_pipeline.tiles import Box, shrink

_GRAIN_MARGIN = 0.12
"""Beside an object, as a share of its size. Grain has only a tile's context to choose from."""
_JITTER = np.ones((3, 3), np.uint8)
"""Outlines differ by a grid cell from frame to frame with nothing missed."""
_BLEED = 4
"""A piece within this many grid cells of a hole's box can tint its fill."""
_LEAST_CELLS = 3
"""The street has a colour if this many of its cells are within one step of it."""
_PIECE_LEVELS, _RIM_LEVELS = 16, 64
"""That step: for what the next frame's mask takes in, and for what only lies beside an object."""


def grainless(state: FrameState) -> Mask:
    """On the grid: where no grain may be copied from."""
    barred: Mask = surroundings(state.objects, _GRAIN_MARGIN) | state.doubtful | state.covered
    return barred


class Taint:
    """Watches what one frame's fills were made from."""

    def __init__(self, state: FrameState) -> None:
        self.barred = grainless(state)
        self._state, self._lent = state, np.zeros_like(self.barred)
        self._colours, self._exposed = _outside_holes(state)
        self._seen = -1

    def lend(self, sources: Sequence[Box]) -> None:
        """Note where grain was copied from."""
        for source in sources:
            self._lent[rescaled(source, self._state.shape, self._lent.shape).slices] = 255

    def boxes(self, windows: Sequence[Window]) -> Iterator[Box]:
        """Those that may hold the colour or the grain of a missed piece, by what is known now."""
        state, colours = self._state, self._colours
        # Masks only grow, so with the same count there is nothing new.
        seen, self._seen = self._seen, sum(map(cv2.countNonZero, (state.revealed, state.doubtful)))
        if seen == self._seen:
            return
        street, spoilt = ~(self.barred | state.doubtful), self._lent & state.revealed
        suspects = (
            (cv2.erode(state.revealed, _JITTER) & self._exposed, _PIECE_LEVELS),
            (surroundings(state.objects, 0) & self._exposed, _RIM_LEVELS),
        )
        for view, boxes in windows:
            window = rescaled(view, state.shape, street.shape)
            at = window.slices
            if spoilt[at].any():
                yield from boxes
                continue
            strange = np.bitwise_or(
                *(_strange(colours[at], cells[at], street[at], step) for cells, step in suspects)
            )
            for box in boxes:
                near = rescaled(box, state.shape, street.shape).within(window)
                if strange[near.grown(_BLEED, strange.shape).slices].any():
                    yield box


def _outside_holes(state: FrameState) -> tuple[Bgr, Mask]:
    """On the grid: the colours that MFN saw, and where they are known."""
    share = shrink(state.holes, state.grey.shape[::-1])
    if state.frame.mask is None:
        return state.colour, cv2.inRange(share, 0, 0)
    # A given mask can leave out less than a cell, and is black in the thumbnail.
    colours = cv2.divide(state.colour, cv2.merge([~share] * 3), scale=255)
    return colours, cv2.inRange(share, 0, 191)


def _strange(picture: Bytes, cells: Bytes, street: Bytes, levels: int) -> Bytes:
    """Those of the cells whose colour the street lacks. A smudge of its own shows nothing."""
    strange = np.zeros_like(cells)
    if cv2.countNonZero(cells):
        chosen, bins = cells > 0, 256 // levels
        counts = cv2.calcHist([picture], [0, 1, 2], street, [bins] * 3, [0, 256] * 3)
        # The third axis passes for channels, so a band matrix sums along it.
        counts = cv2.filter2D(np.array(counts), -1, np.ones((3, 3)), borderType=cv2.BORDER_CONSTANT)
        counts = counts @ _band(bins)
        strange[chosen] = counts[tuple(picture[chosen].T // levels)] < _LEAST_CELLS
    return strange


@cache
def _band(size: int) -> Samples:
    return np.sum([np.eye(size, k=offset, dtype=np.float32) for offset in (-1, 0, 1)], 0)
