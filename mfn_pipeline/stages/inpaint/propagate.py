"""Fills that do not flicker: each is carried along the street, and refreshed by MFN in its turn.

Real pixels are never carried, since their source may yet be barred.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from mfn_pipeline.arrays import Bgr, Bytes, FlowField, Mask
from mfn_pipeline.stages.grid import (
    MOTION_STEP,
    both,
    centres,
    coordinates,
    pixel_places,
    rescaled,
    resized,
    shifts_at,
    spread,
)
from mfn_pipeline.stages.inpaint.filler import Filler, Window, hide_seams, plan
from mfn_pipeline.stages.inpaint.taint import Taint
from mfn_pipeline.stages.records import FrameState
from mfn_pipeline.tiles import Box, adjusted, boxes_of, shrink

_REFRESH_FRAMES, _REFRESH_S = 3, 0.24
"""A hole's turn comes after so many frames or seconds, whichever is longer."""
_FRESH = 0.4
"""The share of a refreshed fill's broad colours that is new."""
_BROAD_PER_SIDE = 90
"""Those are the colours on a grid with so many cells along the frame's short side."""
_WIDEST_GAP = 0.03
"""As a share of the frame's short side. A hole with a wider one does not wait for its turn."""
_MOST_SHEAR = 0.2
"""Nor does one whose fill would be sheared or stretched by more, since its grain would streak."""
_GAP_GRID = 24


@dataclass
class _Piece:
    """One hole's fill, as MFN made it. Every later frame resamples this, and never a copy."""

    box: Box
    pixels: Bytes
    """BGR, and 255 where that is synthetic."""


@dataclass
class _Fills:
    """The pieces that one frame made."""

    taint: Taint
    windows: list[Window]
    pieces: list[_Piece]
    places: FlowField
    """Where that frame had what the newest one has at each of the motion's cells."""
    age: int = 0


class FillPropagator:
    def __init__(self, filler: Filler) -> None:
        self._filler, self._turn = filler, 0
        self._last: FrameState | None = None
        self._kept: list[_Fills] = []
        """Newest first."""

    def fill(self, state: FrameState, earlier: Sequence[FrameState], synthetic: Mask) -> None:
        """Replace every pixel of the frame that lies under `synthetic`."""
        last, kept, self._last, self._kept = self._last, self._kept, state, []
        extent, image = state.extent, state.frame.image
        outlines = boxes_of(state.holes[extent.slices]) if extent.width else []
        windows = plan([box.moved(*extent[:2]) for box in outlines], self._filler.tile, synthetic)
        if not windows:
            return
        missing, due = np.zeros(state.shape, np.uint8), windows
        missing[extent.slices] = synthetic[extent.slices]
        if state.motion and earlier and last is earlier[0]:
            period = max(_REFRESH_FRAMES, round(_REFRESH_S / max(state.time - last.time, 0.01)))
            for fills in kept:
                _advance(fills, state.motion.back)
                if fills.age <= period:
                    fills.pieces = _carry(fills, state, windows, missing)
                    self._kept += [fills] if fills.pieces else []
            self._turn, due = self._turn + 1, []
            for index, window in enumerate(windows, self._turn):
                is_spoilt = _has_wide_gap(window, missing) or _is_sheared(window, self._kept, state)
                if index % period == 0 or is_spoilt:
                    due.append(window)
                else:
                    _close_gaps(window, image, missing)
        if due:
            fresh = self._refresh(state, due, synthetic, missing)
            for fills in self._kept:
                fills.pieces = [old for old in fills.pieces if not _is_replaced(old, fresh)]
            self._kept = [fresh, *(fills for fills in self._kept if fills.pieces)]
        hide_seams(image, synthetic, windows)

    def _refresh(
        self, state: FrameState, due: list[Window], synthetic: Mask, missing: Mask
    ) -> _Fills:
        taint, image, pieces = Taint(state), state.frame.image, []
        for (view, boxes), patch, sources in self._filler.patches(
            image, synthetic, due, taint.barred
        ):
            taint.lend(sources)
            for box in boxes:
                at, fresh = box.slices, patch[box.within(view).slices]
                carried = cv2.subtract(synthetic[at], missing[at])
                pixels = _steadied(fresh, image[at], carried, min(state.shape))
                cv2.copyTo(pixels, synthetic[at], image[at])
                layers = cv2.cvtColor(pixels, cv2.COLOR_BGR2BGRA)
                layers[..., 3] = synthetic[at]
                pieces.append(_Piece(box, layers))
        grid = tuple(side // MOTION_STEP for side in state.grey.shape)
        return _Fills(taint, due, pieces, centres(grid))


def _is_replaced(old: _Piece, fresh: _Fills) -> bool:
    return any(old.box.iou(new.box) >= 0.5 for new in fresh.pieces)


def _advance(fills: _Fills, back: FlowField) -> None:
    own = centres(back.shape)
    fills.places = own + back + shifts_at(fills.places - own, own + back)
    fills.age += 1
    spoilt = list(fills.taint.boxes(fills.windows))
    # Boxes may overlap, and so share pixels.
    fills.pieces = [p for p in fills.pieces if not any(p.box.meets(box) for box in spoilt)]


def _carry(
    fills: _Fills, state: FrameState, windows: Sequence[Window], missing: Mask
) -> list[_Piece]:
    """Paint what is still `missing` from the pieces. Returns those that gave anything."""
    grid, used = state.grey.shape, set()
    shifts = fills.places - centres(fills.places.shape)
    for hole in (box for window in windows for box in window.boxes):
        if not (box := Box.around(missing[hole.slices])).width:
            continue
        cells = rescaled(box.moved(*hole[:2]), state.shape, grid)
        own = coordinates(*grid)[cells.slices]
        moves = shifts_at(shifts, own)
        places = own + moves
        reach = rescaled(Box(*cv2.boundingRect(places.reshape(-1, 2))), grid, state.shape)
        near = [
            (index, piece) for index, piece in enumerate(fills.pieces) if piece.box.meets(reach)
        ]
        if not near:
            continue
        wanted = shrink(missing[rescaled(cells, grid, state.shape).slices], cells[2:])
        for index, piece in near:
            left, top, width, height = rescaled(piece.box, state.shape, grid)
            reached = cv2.inRange(places, (left - 1, top - 1), (left + width, top + height))
            if not (part := Box.around(both(reached, wanted))).width:
                continue
            part = part.grown(1, reached.shape)
            box = rescaled(part.moved(*cells[:2]), grid, state.shape)
            if _paint(piece, moves[part.slices], box, state, missing):
                used.add(index)
    return [fills.pieces[index] for index in sorted(used)]


def _paint(piece: _Piece, shifts: FlowField, box: Box, state: FrameState, missing: Mask) -> bool:
    """Take what is `missing` in the box from the piece. Returns whether it had any of that."""
    places = pixel_places(shifts, box.within(piece.box), state.shape)
    # From the nearest pixel, since interpolation would wear the grain down.
    found, wanted = cv2.remap(piece.pixels, places, None, cv2.INTER_NEAREST), missing[box.slices]
    taken = both(cv2.extractChannel(found, 3), wanted)
    cv2.copyTo(cv2.cvtColor(found, cv2.COLOR_BGRA2BGR), taken, state.frame.image[box.slices])
    cv2.subtract(wanted, taken, wanted)
    return bool(cv2.countNonZero(taken))


def _steadied(fresh: Bgr, shown: Bgr, carried: Mask, side: int) -> Bgr:
    """A fresh fill, with broad colours partly those of the `carried` one.

    Edges and grain are all fresh, since a blend of two would be soft or doubled.
    """
    if not cv2.countNonZero(carried):
        return fresh.copy()
    size = [max(n * _BROAD_PER_SIDE // side, 1) for n in carried.shape[::-1]]
    old, new = (
        cv2.blur(shrink(layer, (size[0], size[1])), (3, 3))
        for layer in (cv2.copyTo(shown, carried, fresh.copy()), fresh)
    )
    change = cv2.addWeighted(old, 1 - _FRESH, new, _FRESH - 1, 128)
    return adjusted(fresh, resized(change, carried.shape))


def _has_wide_gap(window: Window, missing: Mask) -> bool:
    square = np.ones((round(_WIDEST_GAP * min(missing.shape)) + 1,) * 2, np.uint8)
    gaps = (missing[box.slices] for box in window.boxes)
    cores = (cv2.erode(gap, square, borderValue=0) for gap in gaps if cv2.countNonZero(gap))
    return any(map(cv2.countNonZero, cores))


def _is_sheared(window: Window, kept: Sequence[_Fills], state: FrameState) -> bool:
    """Judged by the newest fill of its largest hole."""
    box = window.boxes[0]
    for fills in kept:
        if any(piece.box.meets(box) for piece in fills.pieces):
            grid = fills.places.shape
            at = rescaled(box, state.shape, grid).grown(1, grid).slices
            steps = (fills.places[at] - centres(grid)[at]) / MOTION_STEP
            return bool(sum(np.abs(np.diff(steps, axis=n)).mean() for n in (0, 1)) > _MOST_SHEAR)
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
