"""Masks that hold: objects are followed along the flow through frames that missed them."""

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.camera.state import FrameState
from mfn_pipeline.stages.fields import grow, rescaled
from mfn_pipeline.stages.motion.flow import displacement, measure
from mfn_pipeline.stages.track.outlines import exchanged
from mfn_pipeline.tiles import boxes_of

HOLD = 3
"""Frames for which a missed object is still removed. After that it is only barred as a source."""
_COMPARED = 1, 2, 3, 6, 12
"""The distances, in frames, at which outlines are compared. A piece may be lost for long."""
_MISSED_SHARE = 0.25
_LEAST_CELLS = 4
_THICK = np.ones((5, 5), np.uint8)


def carry_forward(shot: FrameState, reach: int) -> None:
    """Bring the previous frame's objects into a new one, where its detector did not find them."""
    if not shot.previous or not shot.previous.trail.any() or not shot.flow:
        return
    trail = shot.previous.trail
    if shot.view.mask is not None:
        # What lies under a given mask is never looked at, so only those that end can be traced.
        trail = trail * (_apart(trail[..., 0].copy(), shot.view.labels) > 0)[..., None]
    if trail.any():
        _hold(shot, cv2.remap(trail, shot.origins, None, cv2.INTER_NEAREST), reach)


def carry_over(shot: FrameState, before: FrameState, reach: int) -> None:
    """Bring objects over a gap in time, or a change too great for the flow, where they still show.

    Under overload the frames that arrive lie far apart, and the detector misses no fewer.
    """
    earlier, later = before.thumbnails[1], shot.thumbnails[1]
    carried, grid = np.zeros_like(before.trail), later.shape[:2]
    if flow := measure(shot.thumbnails[0], before.thumbnails[0], None):
        carried = cv2.remap(before.trail, shot.origins_by(flow), None, cv2.INTER_NEAREST)
    kinds, scale = before.trail[..., 0].copy(), np.divide(carried.shape[:2], grid)[::-1]
    mask = cv2.resize(kinds, grid[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    for box in boxes_of(kinds):
        shift = displacement(earlier, later, rescaled(box, kinds.shape, grid), mask)
        if shift is not None:
            left, top = np.rint(box[:2] + shift * scale).astype(int).tolist()
            placed = box._replace(left=left, top=top)
            visible = placed.grown(0, carried.shape)
            part = before.trail[box.slices][visible.within(placed).slices]
            np.copyto(carried[visible.slices], part, where=part[..., :1] > 0)
    _hold(shot, carried, reach)


def _hold(shot: FrameState, carried: Bytes, reach: int) -> None:
    kinds, ages = carried[..., 0] * (carried[..., 1] < reach), carried[..., 1] + 1
    missed = _missed(kinds, shot.view.labels)
    shot.trail = np.where(missed[..., None] > 0, np.dstack([missed, ages]), shot.trail)
    shot.mark(missed * (ages <= HOLD), remove=shot.view.mask is None, doubt=2)
    shot.mark(missed, remove=False, doubt=2)


def compare_outlines(shot: FrameState) -> None:
    """Tell a new frame and those before it what the other's mask holds, however thin a piece."""
    earlier = shot
    for steps in range(1, max(_COMPARED) + 1):
        if not earlier.previous:
            return
        earlier = earlier.previous
        if steps in _COMPARED:
            on_shot, on_earlier = exchanged(shot.silhouettes, earlier.silhouettes, steps)
            shot.expect(on_shot, steps)
            earlier.expect(on_earlier, steps)


def carry_back(shot: FrameState) -> None:
    """Find a new frame's objects in the frames before it, wherever they were missed."""
    given, cells, steps = shot.view.mask is not None, shot.view.labels, 0
    if given and shot.previous:
        # What lies under a given mask is never looked at, so only new ones can be traced.
        cells = grow(_apart(cells, shot.previous.view.labels), 3)
    while shot.previous and cells.any() and shot.flow:
        found = cells > 0
        x, y = shot.origins[found].round().astype(int).T
        inside = (x >= 0) & (x < cells.shape[1]) & (y >= 0) & (y < cells.shape[0])
        moved = np.zeros_like(cells)
        moved[y[inside], x[inside]] = cells[found][inside]
        shot, steps = shot.previous, steps + 1
        cells = _missed(cv2.morphologyEx(moved, cv2.MORPH_CLOSE, _THICK[:3, :3]), shot.view.labels)
        if cells.any():
            shot.mark(cells, remove=steps <= HOLD and not given, doubt=2 + steps // 2)


def _apart(cells: Bytes, others: Bytes) -> Bytes:
    """The objects that lie next to none of the others."""
    count, ids = cv2.connectedComponents(cells)
    near = np.bincount(ids[grow(others, 2) > 0], minlength=count) > 0
    apart: Bytes = cells * ~near.take(np.asarray(ids))
    return apart


def _missed(carried: Bytes, detected: Bytes) -> Bytes:
    """The carried cells with no detection, but for the slivers that any warp leaves."""
    outside = (carried > 0) & (grow(detected, 1) == 0)
    count, ids = cv2.connectedComponents(carried)
    lost, whole = (np.bincount(cells.ravel(), minlength=count) for cells in (ids[outside], ids))
    mostly = (lost > _MISSED_SHARE * whole) & (lost >= _LEAST_CELLS)
    thick = grow(cv2.erode(outside.view(np.uint8), _THICK), 3) > 0
    missed: Bytes = carried * ((mostly.take(np.asarray(ids)) | thick) & (detected == 0))
    return missed
