"""How the street itself moves, also behind objects.

Sparse tracks give the camera's turn and heading (`ego`), and the road's brightness gives its pace
(`road`). `parallax` makes one field of these and the tracks, and `align` fits a copy to the pixels.
"""

from dataclasses import replace

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes, Mask, Samples
from mfn_pipeline.stages.grid import (
    grow,
    halved,
    mask_of,
    resized,
    sample,
    shifts_at,
    touched,
    warped,
)
from mfn_pipeline.stages.motion import points
from mfn_pipeline.stages.motion.align import residual_shifts
from mfn_pipeline.stages.motion.ego import fit_ego_motion
from mfn_pipeline.stages.motion.fixtures import rides_along
from mfn_pipeline.stages.motion.parallax import street_shifts
from mfn_pipeline.stages.motion.pinhole import pinhole_of
from mfn_pipeline.stages.motion.road import fit_road
from mfn_pipeline.stages.records import BackgroundMotion, FrameState

LONGEST_GAP_S = 0.6
_JITTER, _MOST_STRETCH = 1.4, 4.0
"""Steps whose durations differ by less than the first factor count as equal."""
_CUT = 0.7
"""Frames are unrelated if warping leaves this share of their contrast unexplained."""


def estimate_motion(state: FrameState, previous: FrameState | None) -> None:
    """Set a new frame's `motion`, unless a sequence starts with it, and its `fixtures`."""
    if state.frame.keep is not None:
        state.fixtures |= touched(state.frame.keep, state.grey.shape)
    # A stamp may repeat: some drivers and containers round theirs.
    if not previous or not 0 <= state.time - previous.time <= LONGEST_GAP_S:
        return
    last, seconds = previous.motion, state.time - previous.time
    pinhole = pinhole_of(state.frame.lens, state.grey.shape)
    if last and seconds and last.seconds:
        last = _stretched(last, seconds / last.seconds)
    objects = state.objects | previous.objects
    fixtures = state.fixtures | previous.fixtures
    starts, shifts = _tracks(state, previous, fixtures, last)
    now, before = pinhole.from_grid(starts), pinhole.from_grid(starts + shifts)
    ego = fit_ego_motion(now, before - now, pinhole.focal, last.ego if last else None)
    greys, hidden = (state.grey, previous.grey), objects | fixtures
    road = fit_road(*greys, hidden, pinhole=pinhole, ego=ego, last=last.road if last else None)
    back, structure = street_shifts(starts, shifts, ego, road.pace, pinhole=pinhole, last=last)
    # Warped before it is halved, or a thin lane line would fade and pass for a fixture.
    moved = warped(previous.grey, back)
    grey, earlier, expected, objects = (halved(layer) for layer in (*greys, moved, objects))
    if _is_cut(grey, expected, objects):
        return
    # Also where this frame has no holes, since other frames' holes are followed through it.
    fitted = back + residual_shifts(state.grey, moved, ~(hidden | warped(previous.objects, back)))
    fixtures, riding = rides_along(grey, earlier, expected, objects, last.riding if last else None)
    fixtures = mask_of(resized(fixtures, state.grey.shape))
    state.motion = BackgroundMotion(back, fitted, seconds, ego, road, structure, riding)
    for each in (state,) if last else (state, previous):
        each.fixtures |= fixtures
        each.barred |= fixtures


def _stretched(last: BackgroundMotion, by: float) -> BackgroundMotion:
    """What to expect of a step that lasts so many times as long, as after a dropped frame."""
    if 1 / _JITTER < by < _JITTER:
        return last
    by = min(max(by, 1 / _MOST_STRETCH), _MOST_STRETCH)
    structure = last.structure * np.array([by, 1], np.float32)
    return replace(last, back=last.back * by, road=last.road.stretched(by), structure=structure)


def _tracks(
    state: FrameState, previous: FrameState, fixtures: Mask, last: BackgroundMotion | None
) -> tuple[Samples, Samples]:
    """Points of the street, and how far from there each was in the previous frame."""
    room = points.WINDOW // 2  # A window that takes in an object's outline follows the object.
    starts = points.corners(state.grey, grow(state.objects | fixtures, room))
    if not len(starts):
        return starts, starts
    # Warped by the last motion, near things have the size that they have now.
    expected = warped(previous.grey, last.back) if last else previous.grey
    ends, found = points.follow(state.grey, expected, starts, starts, 2 if last else 3)
    if last:
        ends += shifts_at(last.back, ends[None])[0]
    found &= sample(~grow(previous.objects, room), ends[None], cv2.BORDER_CONSTANT)[0] == 255
    return starts[found], (ends - starts)[found]


def _is_cut(grey: Bytes, moved: Bytes, objects: Bytes) -> bool:
    now, before = (halved(image).astype(np.float32) for image in (grey, moved))
    street = halved(objects) == 0
    if not street.any():
        return False
    now, change = now[street], (now - before)[street]
    return bool(np.abs(change - change.mean()).mean() > _CUT * np.abs(now - now.mean()).mean() + 3)
