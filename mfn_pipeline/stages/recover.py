"""Filling holes with what other frames saw there.

Each hole cell is followed along the street's motion until some frame shows it. The ring of known
cells around the hole is followed too: its mismatch gives the exposure correction and the error to
expect. Trusted pixels are then read from that frame directly, so they are resampled only once.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes, FlowField, Mask, Samples
from mfn_pipeline.stages.grid import (
    MOTION_STEP,
    both,
    coordinates,
    mask_of,
    pixel_places,
    rescaled,
    resized,
    sample,
    shifts_at,
    spread,
)
from mfn_pipeline.stages.records import FrameState
from mfn_pipeline.tiles import Box, boxes_of

TRUSTED_ERROR = 250.0
"""The expected squared error, in 8-bit levels, up to which a pixel is recovered."""
_ERROR_PER_FRAME = 3.0
_RING = 3
"""Its width, in steps of the motion's grid."""
_LEAST_RING = 10
_EVERY_FRAME = 4
"""Further away than this, only every second frame is asked."""
_MOST_DRIFT, _STIFFNESS = 1.5, 500
"""In grid cells; and the squared gradient that a ring needs before it is believed."""
_WORTHWHILE, _LEAST_SHOWN = 0.12, 3
"""A frame is read if it shows this share of what a hole still wants, and so many steps of it."""


def recover(state: FrameState, earlier: Sequence[FrameState], later: Sequence[FrameState]) -> Mask:
    """Paint what the frames around show into the holes. Returns the holes that are left.

    Both sequences are nearest first, and end at a break.
    """
    left = np.zeros(state.shape, np.uint8)
    left[state.extent.slices] = state.holes[state.extent.slices]
    if not state.extent.width or not (earlier or later):
        return left
    holes = state.covered[MOTION_STEP // 2 :: MOTION_STEP, MOTION_STEP // 2 :: MOTION_STEP]
    regions, errors = boxes_of(holes), np.full(state.grey.shape, np.inf, np.float32)
    known = ~(state.covered | state.doubtful | state.fixtures)
    backwards = [s.motion.back for s in (state, *earlier) if s.motion]
    forwards = [s.motion.forth for s in later if s.motion]
    for sources, motions in ((earlier, backwards), (later, forwards)):
        wanted = state.covered.copy()
        for age, region, shifts in _sightings(holes.copy(), regions, sources, motions):
            source, cells = sources[age - 1], Box(*(MOTION_STEP * n for n in region))
            at, shifts = cells.slices, resized(shifts, cells[:1:-1])
            places = coordinates(*known.shape)[at] + shifts
            seen = _shows(source, places)
            offered, ring = both(seen, wanted[at]), both(seen, known[at])
            if cv2.countNonZero(ring) < _LEAST_RING:
                continue
            wanted[at] &= ~offered
            drift = _drift(state.grey[at], sample(source.grey, places), ring)
            shifts, places = shifts + drift, places + drift
            offered &= _shows(source, places)
            offsets, error = _mismatch(state.colour[at], sample(source.colour, places), ring)
            error += _ERROR_PER_FRAME * age
            trusted = both(offered, mask_of(error <= TRUSTED_ERROR))
            # A cell that both the past and the future show takes more from the better one.
            share = 1 / (1 + (error / errors[at]) ** 2)
            cv2.copyTo(error, trusted, errors[at])
            if (part := Box.around(trusted)).width:
                layers = (layer[part.slices] for layer in (trusted, shifts, offsets, share))
                _read(state, source, part.moved(*cells[:2]), *layers, left=left)
    return left


def _sightings(
    wanted: Mask, regions: list[Box], sources: Sequence[FrameState], motions: list[FlowField]
) -> Iterator[tuple[int, Box, FlowField]]:
    """On the motion's grid: each age and region that is worth reading, and its shifts."""
    whole = Box.around(wanted).grown(_RING, wanted.shape)
    places = starts = (coordinates(*wanted.shape)[whole.slices] + 0.5) * MOTION_STEP - 0.5
    wanted, regions = wanted[whole.slices], [region.within(whole) for region in regions]
    for age, (source, motion) in enumerate(zip(sources, motions, strict=False), 1):
        places = places + shifts_at(motion, places)
        if age > _EVERY_FRAME and age % 2:
            continue
        shown = both(_shows(source, places), wanted)
        if cv2.countNonZero(shown) < _LEAST_SHOWN:
            continue
        for region in regions:
            at = region.slices
            if (count := cv2.countNonZero(shown[at])) < _LEAST_SHOWN:
                continue
            if count > _WORTHWHILE * cv2.countNonZero(wanted[at]):
                part = Box.around(shown[at]).moved(*region[:2]).grown(_RING, wanted.shape)
                wanted[at] &= ~shown[at]
                shown[at] = 0
                yield age, part.moved(*whole[:2]), places[part.slices] - starts[part.slices]


def _shows(source: FrameState, places: FlowField) -> Mask:
    barred = cv2.remap(source.barred, places, None, cv2.INTER_LINEAR, borderValue=255)
    return cv2.threshold(barred, 0, 255, cv2.THRESH_BINARY_INV)[1]


def _drift(here: Bytes, there: Bytes, ring: Mask) -> Samples:
    """The shift that a chain of motions has missed: one Lucas-Kanade step on the ring."""
    inner = np.flatnonzero(cv2.erode(ring, np.ones((3, 3), np.uint8)))
    mean = cv2.addWeighted(here, 0.5, there, 0.5, 0)
    rows = np.ones((4, len(inner)), np.float32)
    rows[:2] = [slope.take(inner) / 8 for slope in cv2.spatialGradient(mean)]
    rows[3] = here.take(inner) - there.take(inner).astype(np.float32)
    sums = rows @ rows.T
    # The third unknown is the change of exposure.
    step = np.linalg.solve(sums[:3, :3] + np.diag([_STIFFNESS] * 2 + [1]), sums[:3, 3])
    drift: Samples = step[:2].clip(-_MOST_DRIFT, _MOST_DRIFT).astype(np.float32)
    return drift


def _mismatch(here: Samples, there: Samples, ring: Mask) -> tuple[Samples, Samples]:
    """The ring's offset in BGR and its squared error, interpolated to every cell."""
    change = cv2.subtract(here, there, np.zeros(here.shape, np.float32), ring, cv2.CV_32F)
    error = cv2.transform(change * change, np.full((1, 3), 1 / 3))
    size = ring.shape[1] // MOTION_STEP, ring.shape[0] // MOTION_STEP
    sums, shares = (
        cv2.resize(layer, size, interpolation=cv2.INTER_AREA)
        for layer in (cv2.merge([change, error]), ring * np.float32(1 / 255))
    )
    smooth = resized(spread(sums / (shares[..., None] + 1e-6), 0.4 * shares), ring.shape)
    return smooth[..., :3], smooth[..., 3].copy()


def _read(
    state: FrameState,
    source: FrameState,
    cells: Box,
    trusted: Mask,
    shifts: FlowField,
    offsets: Samples,
    share: Samples,
    *,
    left: Mask,
) -> None:
    """Copy the trusted cells' pixels at full size, and take them out of `left`."""
    box = rescaled(cells, state.grey.shape, state.shape)
    at, shape = box.slices, (box.height, box.width)
    places = pixel_places(shifts, box, state.shape)
    if any(source.kept[:2]):
        places = places - np.array(source.kept[:2], np.float32)
    taken = cv2.resize(trusted, box[2:], interpolation=cv2.INTER_NEAREST) & state.holes[at]
    # The grid is coarse, so the source's own holes are checked again, pixel by pixel.
    taken &= ~mask_of(cv2.remap(source.holes, places, None, cv2.INTER_LINEAR, borderValue=255))
    offset = resized(cv2.convertScaleAbs(offsets.clip(-128, 127), beta=128), shape)
    pixels = cv2.addWeighted(sample(source.frame.image, places), 1, offset, 1, -128)
    if share.min() < 1:
        # Only with what is recovered already: the rest of a hole still shows the object.
        weight = cv2.max(resized(share, shape), left[at] * np.float32(1 / 255))
        before = cv2.copyTo(state.frame.image[at], ~left[at], np.zeros_like(pixels))
        pixels = cv2.blendLinear(pixels, before, weight, 1 - weight)
    cv2.copyTo(pixels, taken, state.frame.image[at])
    left[at] &= ~taken
