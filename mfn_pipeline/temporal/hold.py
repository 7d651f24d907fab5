"""Masks that hold: objects are followed along the flow through frames that missed them."""

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.temporal.fields import grow
from mfn_pipeline.temporal.shot import Shot

HOLD = 3
"""Frames for which a missed object is still removed. After that it is only barred as a source."""
_MISSED_SHARE = 0.25
_LEAST_CELLS = 4
_THICK = np.ones((5, 5), np.uint8)


def carry_forward(shot: Shot, reach: int) -> None:
    """Bring the previous frame's objects into a new one, where its detector did not find them."""
    if not shot.previous or not shot.previous.trail.any() or not shot.flow:
        return
    carried = cv2.remap(shot.previous.trail, shot.origins, None, cv2.INTER_NEAREST)
    kinds, ages = carried[..., 0] * (carried[..., 1] < reach), carried[..., 1] + 1
    missed = _missed(kinds, shot.view.labels)
    shot.trail = np.where(missed[..., None] > 0, np.dstack([missed, ages]), shot.trail)
    shot.mark(missed * (ages <= HOLD), remove=True, doubt=2)
    shot.mark(missed, remove=False, doubt=2)


def carry_back(shot: Shot) -> None:
    """Find a new frame's objects in the frames before it, wherever they were missed."""
    given, cells, steps = shot.view.mask is not None, shot.view.labels, 0
    if given and shot.previous:
        # What lies under a given mask is never looked at, so only new ones can be traced.
        count, ids = cv2.connectedComponents(cells)
        old = np.bincount(ids[grow(shot.previous.view.labels, 2) > 0], minlength=count) > 0
        cells = grow(cells * ~old.take(np.asarray(ids)), 3)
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


def _missed(carried: Bytes, detected: Bytes) -> Bytes:
    """The carried cells with no detection, but for the slivers that any warp leaves."""
    outside = (carried > 0) & (grow(detected, 1) == 0)
    count, ids = cv2.connectedComponents(carried)
    lost, whole = (np.bincount(cells.ravel(), minlength=count) for cells in (ids[outside], ids))
    mostly = (lost > _MISSED_SHARE * whole) & (lost >= _LEAST_CELLS)
    thick = grow(cv2.erode(outside.view(np.uint8), _THICK), 3) > 0
    missed: Bytes = carried * ((mostly.take(np.asarray(ids)) | thick) & (detected == 0))
    return missed
