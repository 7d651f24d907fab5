"""How the street itself moves, also behind objects, from sparse tracks around them.

A camera that drives forward sees each point move away from the epipole, the faster the nearer it
is. Nearness is linear in the image on a plane, so the tracks are fitted as a small rotation plus a
road plane, a facade on either side and a far wall. That needs no calibration. What the fit leaves
over is interpolated between the tracks, as nearness where it points along the epipolar line.
"""

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes, FlowField, Samples
from mfn_pipeline.stages.grid import (
    MOTION_STEP,
    coordinates,
    grow,
    mask_of,
    resized,
    sample,
    shifts_at,
    spread,
    touched,
)
from mfn_pipeline.stages.motion import points
from mfn_pipeline.stages.records import BackgroundMotion, FrameState

LONGEST_GAP_S = 0.6
_KERB_SLOPE = 2.0
_FIRST_EPIPOLES = [(x, y) for x in (-0.1, 0.0, 0.1) for y in (-0.1, -0.05, 0.0, 0.05, 0.1)]
_NUDGES = [(0.0, 0.0), (-0.04, 0.0), (0.04, 0.0), (0.0, -0.015), (0.0, 0.015)]
_EPIPOLE_RANGE = 0.25
_TOLERANCES = (2.5, 1.0, 0.6)
"""In grid cells, for each round of the robust fit."""
_OUTLIER = 3.0
_INERTIA = 0.003
"""A plane with no track on it keeps its last motion, with about this weight."""
_CUT = 0.7
"""Frames are unrelated if warping leaves this share of their contrast unexplained."""


def estimate_motion(state: FrameState, previous: FrameState | None) -> None:
    """Set a new frame's `motion`, unless a sequence starts with it, and its `fixtures`."""
    if state.frame.keep is not None:
        state.fixtures |= touched(state.frame.keep, state.grey.shape)
    # A stamp may repeat: some drivers and containers round theirs.
    if not previous or not 0 <= state.time - previous.time <= LONGEST_GAP_S:
        return
    motion = _fit_motion(*_tracks(state, previous), state.grey.shape, previous.motion)
    back = resized(motion.back, state.grey.shape)
    moved = sample(previous.grey, cv2.add(coordinates(*state.grey.shape), back))
    if _is_cut(state.grey, moved, state.objects | previous.objects):
        return
    state.motion = motion
    riding = _rides_along(state.grey, previous.grey, moved, motion.back)
    for each in (state,) if previous.motion else (state, previous):
        each.fixtures |= riding
        each.barred |= riding


def _tracks(state: FrameState, previous: FrameState) -> tuple[Samples, Samples]:
    """Points of the street, and how far from there each was in the previous frame."""
    last, room = previous.motion, points.WINDOW // 3
    starts = points.corners(state.grey, grow(state.objects | state.fixtures, room))
    guess = starts + shifts_at(last.back, starts[None])[0] if last and len(starts) else starts
    ends, found = points.follow(state.grey, previous.grey, starts, guess, 2 if last else 3)
    if found.any():
        clear = sample(~grow(previous.objects, 1), ends[None], cv2.BORDER_CONSTANT)
        found &= clear[0] == 255
    return starts[found], (ends - starts)[found]


def _fit_motion(
    starts: Samples, shifts: Samples, grid: tuple[int, ...], last: BackgroundMotion | None
) -> BackgroundMotion:
    centre, shape = (
        np.array(grid[::-1], np.float32) / 2,
        (grid[0] // MOTION_STEP, grid[1] // MOTION_STEP),
    )
    places = (starts - centre) / grid[0]
    epipole, coefficients, residuals = _fit(places, shifts, last)

    rays = places - epipole
    nearness = _dot(residuals, rays) / (_dot(rays, rays) + 0.05**2)
    weights = 1 / (1 + _dot(residuals, residuals)[:, 0] / _OUTLIER**2) ** 2
    coarse = np.zeros((-(-shape[0] // 2), -(-shape[1] // 2), 4), np.float32)
    x, y = (starts // (2 * MOTION_STEP)).astype(int).T
    coarse[y, x] = np.column_stack([nearness, residuals - nearness * rays, weights])
    rest = resized(spread(coarse[..., :3], coarse[..., 3]), shape)

    cells = (coordinates(*shape) + 0.5) * MOTION_STEP - 0.5
    rays = (cells - centre) / grid[0] - epipole
    model = np.dstack([np.tensordot(coefficients, axis, 1) for axis in _basis(rays)])
    back = model + rest[..., :1] * rays + rest[..., 1:]
    forth = -back
    for _ in range(3):
        forth = -shifts_at(back, cells + forth)
    return BackgroundMotion(back, forth, (epipole[0], epipole[1]), coefficients)


def _dot(first: Samples, second: Samples) -> Samples:
    product = first * second
    return np.asarray(product[..., :1] + product[..., 1:])


def _basis(rays: Samples) -> tuple[Samples, Samples]:
    """What each of nine coefficients adds to the shift in x, and in y."""
    x, y = np.ascontiguousarray(np.moveaxis(rays, -1, 0))
    one, zero, road = np.ones_like(x), np.zeros_like(x), np.maximum(y, 0)
    planes = [road, *(np.maximum(side - _KERB_SLOPE * road, 0) for side in (-x, x)), one]
    across = [one, zero, -y, x * x, road, *(x * plane for plane in planes)]
    down = [zero, one, x, x * y, zero, *(y * plane for plane in planes)]
    return np.array(across), np.array(down)


def _fit(
    places: Samples, shifts: Samples, last: BackgroundMotion | None
) -> tuple[Samples, Samples, Samples]:
    """The epipole near the last one that explains most tracks, its coefficients and residuals."""
    tried = np.add(last.epipole, _NUDGES) if last else np.array(_FIRST_EPIPOLES)
    tried = tried.clip(-_EPIPOLE_RANGE, _EPIPOLE_RANGE).astype(np.float32)
    design = np.concatenate(_basis(places - tried[:, None]), -1).transpose(1, 0, 2)
    prior = _INERTIA * (last.coefficients if last else np.zeros(design.shape[1]))
    wanted, trust = shifts.T.ravel(), np.ones((len(tried), len(places)), np.float32)
    for tolerance in _TOLERANCES:
        weighted = design * np.concatenate([trust, trust], 1)[:, None]
        normal = weighted @ design.transpose(0, 2, 1) + _INERTIA * np.eye(design.shape[1])
        solved = np.linalg.solve(normal, (weighted @ wanted + prior)[..., None])
        coefficients = solved.astype(np.float32).transpose(0, 2, 1)
        misses = (wanted - coefficients @ design).reshape(len(tried), 2, len(places))
        trust = 1 / (1 + (misses**2).sum(1) / tolerance**2)
    best = trust.sum(1).argmax()
    return tried[best], coefficients[best, 0], misses[best].T


def _is_cut(grey: Bytes, moved: Bytes, objects: Bytes) -> bool:
    now, before = (cv2.blur(image, (5, 5))[::4, ::4].astype(np.float32) for image in (grey, moved))
    street = objects[::4, ::4] == 0
    if not street.any():
        return False
    now, change = now[street], (now - before)[street]
    return bool(np.abs(change - change.mean()).mean() > _CUT * np.abs(now - now.mean()).mean() + 3)


def _rides_along(grey: Bytes, earlier: Bytes, moved: Bytes, back: FlowField) -> Bytes:
    """Cells that stand still in the image while the street moves: a bonnet, for one."""
    still, moving = (cv2.blur(cv2.absdiff(grey, other), (7, 7)) for other in (earlier, moved))
    is_fast = resized(mask_of(np.abs(back[..., 1]) > 1.5), grey.shape) > 127
    return grow(mask_of((moving > cv2.convertScaleAbs(still, alpha=3, beta=3)) & is_fast), 3)
