"""One object as a shape on the detector's grid, and how such shapes are moved to another frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from mfn_model.files import PERSON
from mfn_pipeline.arrays import Bgr, Bytes, Mask, Samples
from mfn_pipeline.stages.grid import both, grow, rescaled
from mfn_pipeline.stages.motion import points
from mfn_pipeline.stages.records import FrameState
from mfn_pipeline.tiles import Box

_POINTS, _LEAST_POINTS = 9, 3
_ROUND_TRIP = 1.0
"""A point that is followed there and back must end within so many grid cells of its start."""
_LEAST_SCALED = 12
"""A shape with a shorter side, in cells, is too small for its change of size to be measured."""
_MOST_GROWTH = 1.25
_MISSED_SHARE, _LEAST_CELLS = 0.25, 4
_THICK = np.ones((5, 5), np.uint8)
_SMALL_PERSON = np.ones((7, 2), np.uint8)
"""A missed part of a group that holds this may be a whole person, and is no sliver."""
_HEAD = np.ones((2, 4), np.uint8)
"""Nor is one that holds this, in the upper half of a person or a group."""
_SEARCH = 0.4
"""How far an object is sought after a gap, as a share of the frame's short side."""
_MISMATCH, _NOISE = 0.4, 10.0
"""It is found if the squared error is under this share of its own variance, plus this much."""


@dataclass
class Track:
    number: int
    """It stays the same while the object's box does not jump, as it does when two objects meet."""
    kind: int
    box: Box
    shape: Mask
    """Of the size of `box`."""
    seen_at: float
    """The time of its detection."""
    is_confirmed: bool = False
    sightings: int = 1
    misses: int = 0
    """Frames since it was last detected."""
    velocity: tuple[float, float] = (0.0, 0.0)
    """In cells a frame, in the direction in which it is being followed."""
    remainder: tuple[float, float] = (0.0, 0.0)
    """The part of a cell by which `box` was rounded."""

    def moved(self, shift: Sequence[float], scale: float, grid: tuple[int, ...]) -> "Track | None":
        """None if it has left the frame."""
        box = self.box
        width, height = max(round(box.width * scale), 1), max(round(box.height * scale), 1)
        left = box.left + self.remainder[0] + shift[0] - (width - box.width) / 2
        top = box.top + self.remainder[1] + shift[1] - (height - box.height) / 2
        placed = Box(round(left), round(top), width, height)
        visible = placed.grown(0, grid)
        if visible.width <= 0 or visible.height <= 0:
            return None
        shape = cv2.resize(self.shape, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
        shape, remainder = shape[visible.within(placed).slices], (left - placed[0], top - placed[1])
        moved = replace(self, box=visible, shape=shape, velocity=(shift[0], shift[1]))
        moved.remainder = remainder
        return moved if cv2.countNonZero(shape) else None

    def missed(self, found: Mask) -> "Track | None":
        """The part that `found` does not cover, but for the slivers that any warp leaves."""
        outside = cv2.subtract(self.shape, found[self.box.slices])
        if cv2.countNonZero(outside) < _LEAST_CELLS:
            return None
        around = self.box.grown(1, found.shape)
        clear = cv2.subtract(outside, grow(found[around.slices], 1)[self.box.within(around).slices])
        lost = cv2.countNonZero(clear)
        if lost < _LEAST_CELLS:
            return None
        if lost <= _MISSED_SHARE * cv2.countNonZero(self.shape):
            thick = cv2.erode(clear, _THICK, borderValue=0)
            if self.kind == PERSON:
                heads = cv2.erode(clear, _HEAD, borderValue=0)
                heads[len(heads) // 2 :] = 0
                people = cv2.erode(clear, _SMALL_PERSON, borderValue=0)
                thick = cv2.max(thick, cv2.max(heads, people))
            if not cv2.countNonZero(thick):
                return None
            outside = both(outside, grow(thick, 3))
        part = Box.around(outside)
        return replace(self, box=part.moved(*self.box[:2]), shape=outside[part.slices])

    def draw(self, labels: Bytes) -> None:
        """Where there is no label yet, or a higher one: a person wins over a vehicle."""
        region = labels[self.box.slices]
        region[(self.shape > 0) & ((region == 0) | (region > self.kind))] = self.kind


def followed(tracks: Sequence[Track], source: FrameState, target: FrameState) -> list[Track]:
    """Each where `target` has it, by median flow (Kalal et al.), or else at its last velocity."""
    if not tracks:
        return []
    grid = source.labels.shape
    scale = np.divide(source.grey.shape, grid, dtype=np.float32)[::-1]
    starts = np.stack([_points_on(track) for track in tracks])
    guess = starts + np.array([track.velocity for track in tracks], np.float32)[:, None]
    here, there = ((((cells + 0.5) * scale) - 0.5).reshape(-1, 2) for cells in (starts, guess))
    ends, found = points.follow(source.grey, target.grey, here, there)
    ends = np.where(found[:, None], ends, there)  # A lost point may lie far outside the frame.
    # A wiper or a post that passes in front gives false matches, which do not lead back.
    returned, _ = points.follow(target.grey, source.grey, ends, ends + here - there)
    found &= np.abs(returned - here).max(1) < _ROUND_TRIP
    ends, found = ((ends + 0.5) / scale - 0.5).reshape(starts.shape), found.reshape(-1, _POINTS)
    moved = (
        track.moved(*_similarity(track, before[good], after[good]), grid)
        for track, before, after, good in zip(tracks, starts, ends, found, strict=True)
    )
    return [track for track in moved if track]


def _points_on(track: Track) -> Samples:
    """Away from its outline, where the street would be matched too."""
    core = cv2.erode(track.shape, _THICK, borderValue=0)
    cells = np.flatnonzero(core if cv2.countNonZero(core) >= _POINTS else track.shape)
    # The golden ratio keeps the points from lining up in one column.
    chosen = cells[(np.arange(0.5, _POINTS) * 0.618034 % 1 * len(cells)).astype(int)]
    rows, columns = np.divmod(chosen, track.box.width)
    return np.stack([columns + track.box.left, rows + track.box.top], 1).astype(np.float32)


def _similarity(track: Track, before: Samples, after: Samples) -> tuple[Sequence[float], float]:
    """The shift of the box's centre, and the change of size."""
    box, scale = track.box, 1.0
    if len(before) < _LEAST_POINTS:
        return track.velocity, scale
    if min(box[2:]) >= _LEAST_SCALED and len(before) > _POINTS // 2:
        old, new = (np.abs(p.view(np.complex64) - p.view(np.complex64).T) for p in (before, after))
        ratios = np.sort(new[old > 2] / old[old > 2])
        if len(ratios):
            scale = min(max(float(ratios[len(ratios) // 2]), 1 / _MOST_GROWTH), _MOST_GROWTH)
    centre = box.left + (box.width - 1) / 2, box.top + (box.height - 1) / 2
    shifts = np.sort(after - centre - scale * (before - centre), 0)
    return shifts[len(shifts) // 2].tolist(), scale


def sought(track: Track, source: FrameState, target: FrameState) -> Track | None:
    """Where a search of `target` finds the object's own pixels, if it does."""
    grid, size = source.labels.shape, source.grey.shape
    box = rescaled(track.box, grid, size)
    inside = cv2.resize(track.shape, box[2:], interpolation=cv2.INTER_NEAREST_EXACT) > 0
    shift = _displacement(source.colour[box.slices], inside, box, target.colour)
    if shift is None:
        return None
    moved = track.moved((shift * np.divide(grid, size)[::-1]).tolist(), 1, grid)
    return moved and replace(moved, velocity=(0.0, 0.0))


def _displacement(template: Bgr, inside: Bytes, box: Box, later: Bgr) -> Samples | None:
    if not inside.any():
        return None
    reach = round(_SEARCH * min(later.shape[:2]))
    # Padded, since an object may have moved partly out of the frame.
    padded = cv2.copyMakeBorder(later, reach, reach, reach, reach, cv2.BORDER_REPLICATE)
    area = padded[box._replace(width=box.width + 2 * reach, height=box.height + 2 * reach).slices]
    errors = cv2.matchTemplate(area, template, cv2.TM_SQDIFF, mask=inside.view(np.uint8))
    errors = errors / (3 * inside.sum())
    shifts = np.stack(list(np.indices(errors.shape)[::-1]), -1) - reach
    # The nearest of equal matches, or a plain object would be found anywhere.
    best = (errors + _NOISE * np.abs(shifts).sum(2) / reach).argmin()
    if errors.flat[best] > _MISMATCH * template[inside].var(0).mean() + _NOISE:
        return None
    shift: Samples = shifts.reshape(-1, 2)[best]
    return shift
