"""On the grid: which cells of which frames are trusted, and how they fit into the holes.

The ring of known street around a hole is followed with it. Its mismatch gives a correction for
drift and exposure, and the error to expect. A piece is trusted where that error is small.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes, FlowField, Mask, Samples
from mfn_pipeline.stages.grid import (
    MOTION_STEP,
    both,
    coordinates,
    grow,
    mask_of,
    pooled,
    resized,
    sample,
    spread,
)
from mfn_pipeline.stages.motion.align import residual_shifts
from mfn_pipeline.stages.records import FrameState
from mfn_pipeline.stages.recover.walk import Sighting, shows
from mfn_pipeline.tiles import Box

_TRUSTED_ERROR = 250.0
"""The expected squared error, in 8-bit levels, up to which a pixel is recovered..."""
_OF_VARIANCE, _PATCH = 0.3, (13, 13)
"""...or this share of the ring's variance, if that is more. In hard sun a fraction of a cell's
shift exceeds any fixed bound, while a synthetic fill would be wrong by the whole variance."""
_ERROR_PER_FRAME = 1.5
_INHERITED = 0.7
"""A piece that is fitted to another one takes on this share of that one's error."""
_LEAST_RING = 10
_SHADOW = 0.75
"""Beside an object, street with less than this share of its brightness lies in its shadow."""
_OVERLAP = 3
"""The cells over which one piece fades into the next."""


@dataclass
class Piece:
    """What one frame gives to one hole. The maps span `cells`."""

    source: FrameState
    cells: Box
    trusted: Mask
    shifts: FlowField
    offsets: Samples
    """To add to the source's BGR."""
    error: Samples


class Mosaic:
    """The holes as the past, or the future, shows them.

    Each piece becomes part of the ring of the next, so that a lane line runs on through both.
    """

    def __init__(self, state: FrameState, sightings: Iterable[Sighting]) -> None:
        self.pieces: list[Piece] = []
        self._state = state
        self.grey, self._colour = state.grey.copy(), state.colour.copy()
        self.known: Mask = ~(state.covered | state.doubtful | state.fixtures)
        """The street around the holes, and the pieces so far."""
        self.error = np.zeros(state.grey.shape, np.float32)
        """The expected squared error of each cell of a piece."""
        for sighting in sightings:
            self._add(sighting)

    def _add(self, sighting: Sighting) -> None:
        source, age, cells, shifts = sighting
        at, covered = cells.slices, self._state.covered[cells.slices]
        own = coordinates(*self.grey.shape)
        places = own[at] + shifts
        grey, there = self.grey[at], sample(source.grey, places)
        beside = both(self._state.barred[at], ~covered)
        known = self.known[at] & ~both(beside, _darker(grey, there))
        ring = both(shows(source, places), known)
        if cv2.countNonZero(ring) < _LEAST_RING:
            return
        shifts = _shifted(shifts, resized(residual_shifts(grey, there, ring), ring.shape), own)
        places = own[at] + shifts
        seen, colour = shows(source, places), sample(source.colour, places)
        if cv2.countNonZero(ring := both(seen, known)) < _LEAST_RING:
            return
        inherited, limits = _INHERITED * self.error[at], _tolerance(there, seen)
        offsets, error, limits = _mismatch(self._colour[at], colour, ring, inherited, limits)
        error += _ERROR_PER_FRAME * age
        trusted = both(seen, covered) & mask_of(error <= limits)
        if not cv2.countNonZero(new := both(trusted, ~self.known[at])):
            return
        colour = cv2.add(colour, offsets, dtype=cv2.CV_8U)
        for layer, values in (
            (self._colour, colour),
            (self.grey, cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY)),
            (self.error, error),
            (self.known, new),
        ):
            cv2.copyTo(values, new, layer[at])
        self.pieces.append(
            Piece(source, cells, trusted & grow(new, _OVERLAP), shifts, offsets, error)
        )


def reconcile(past: Mosaic, future: Mosaic) -> None:
    """Move both halfway towards each other, and drop the worse one where they still disagree.

    A wrong depth shifts the two in opposite directions, so the truth lies between them. Where
    they differ by more than is trusted, their mean would be a ghost.
    """
    shared = mask_of((past.error > 0) & (future.error > 0))
    if not (steps := Box.around(pooled(shared))).width:
        return
    grid = shared.shape
    steps = steps.grown(2, tuple(side // MOTION_STEP for side in grid))
    at = Box(*(MOTION_STEP * n for n in steps)).slices
    found = residual_shifts(past.grey[at], future.grey[at], both(past.known[at], future.known[at]))
    half = np.zeros((*grid, 2), np.float32)
    half[at] = resized(found / 2, shared[at].shape)
    own = coordinates(*grid)
    change = cv2.subtract(
        sample(past.grey, own[at] - half[at]),
        sample(future.grey, own[at] + half[at]),
        dtype=cv2.CV_32F,
    )
    gap = cv2.blur(change * change * (shared[at] > 0), (7, 7))
    disputed = np.zeros(grid, np.uint8)
    disputed[at] = shared[at] & mask_of(gap > _tolerance(past.grey[at], past.known[at]))
    prefers_past = mask_of(past.error <= future.error)
    for mosaic, sign, loses in ((past, -1, ~prefers_past), (future, 1, prefers_past)):
        kept = ~(disputed & loses)
        for piece in mosaic.pieces:
            within = piece.cells.slices
            piece.shifts = _shifted(piece.shifts, sign * half[within], own)
            allowed = shows(piece.source, own[within] + piece.shifts)
            piece.trusted &= allowed & kept[within]


def _shifted(shifts: FlowField, first: FlowField, own: FlowField) -> FlowField:
    """The shifts of taking the `first` ones, and these from there. `own` is `coordinates`."""
    return sample(shifts, own[: first.shape[0], : first.shape[1]] + first) + first


def _tolerance(grey: Bytes, seen: Mask) -> Samples:
    """The squared error that is trusted in each cell. Only the `seen` ones count."""
    inside = seen * np.float32(1 / 255)
    levels = grey * inside
    count = cv2.blur(inside, _PATCH) + 1e-3
    mean, square = (cv2.blur(power, _PATCH) / count for power in (levels, levels * levels))
    tolerance: Samples = np.maximum(_OF_VARIANCE * (square - mean * mean), _TRUSTED_ERROR)
    return tolerance


def _darker(here: Bytes, there: Bytes) -> Mask:
    """Also than the darkest cell nearby, so that a shifted edge does not count."""
    darkest = cv2.erode(there, np.ones((3, 3), np.uint8))
    return grow(mask_of(here < cv2.convertScaleAbs(darkest, alpha=_SHADOW)), 1)


def _mismatch(
    here: Bytes, there: Bytes, ring: Mask, inherited: Samples, limits: Samples
) -> tuple[Samples, Samples, Samples]:
    """The ring's offset in BGR, its squared error and its limit, interpolated to every cell.

    The offset is corrected, but it still counts as error, since a large one hints at other content.
    """
    change = cv2.subtract(here, there, np.zeros(here.shape, np.float32), ring, cv2.CV_32F)
    inside = ring * np.float32(1 / 255)
    squares = cv2.transform(change * change, np.full((1, 3), 1 / 3)) + inherited * inside
    sums, shares = pooled(cv2.merge([change, squares, limits * inside])), pooled(inside)
    smooth = spread(sums / (shares[..., None] + 1e-6), 0.4 * shares)
    offsets, error, limits = (resized(part, ring.shape) for part in np.dsplit(smooth, (3, 4)))
    return offsets, error, limits
