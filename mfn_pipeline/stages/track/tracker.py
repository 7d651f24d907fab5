"""One camera's objects over time. A confirmed one is removed from the frames that miss it.

Whatever is detected goes in its own frame. The spread to other frames needs confirmation, except
that a person who has been seen twice is held for one more frame.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

import cv2
import numpy as np

from mfn_model.files import PERSON, SURE, VEHICLE
from mfn_pipeline.arrays import Labels
from mfn_pipeline.stages.grid import both, grow, mask_of, touched
from mfn_pipeline.stages.holes import cut_holes
from mfn_pipeline.stages.records import FrameState
from mfn_pipeline.stages.track.sources import bar_surroundings, compare_outlines, reveal
from mfn_pipeline.stages.track.tracks import Track, followed, sought
from mfn_pipeline.tiles import Box

HOLD = 3
"""Frames for which a missed object is still removed. After that it is only barred as a source."""
PEOPLE_HOLD_S = 0.7
"""People are held at least this long, since one in shade fades in and out slowly."""
_PEOPLE_ROOM = 2
"""The cells around a held person. A vehicle gets one."""
_SIGHTINGS = 3
"""An object that the detector is never sure of is confirmed by this many."""
_SAME_OBJECT = 0.5
"""The least IoU of its boxes in consecutive frames."""
_LEAST_OVERLAP = 0.3
"""A detection takes over a track's evidence if this share of either lies on the other."""


class Tracker:
    def __init__(self, reach: int) -> None:
        """A lost object is followed for `reach` frames."""
        self._reach, self._numbers = reach, count()
        self._tracks: list[Track] = []

    def update(
        self, state: FrameState, previous: FrameState | None, earlier: Sequence[FrameState]
    ) -> list[Track]:
        """Add held objects to a new frame and to those before it. Returns all that go from it.

        `earlier` is nearest first and ends at a break, which `previous` may lie beyond.
        """
        detections, is_given = list(self._detections(state)), state.frame.mask is not None
        found = mask_of(state.labels)
        known = self._predicted(state, previous) if previous else []
        was_confirmed = [_inherit(detection, known) for detection in detections]
        parts = (track.missed(found) for track in known if track.misses < self._reach)
        lost = [replace(part, misses=part.misses + 1) for part in parts if part]
        held = [t for t in lost if not is_given and _is_held(t, t.misses, state)]
        _mark(state, lost, held, doubt=2)
        self._tracks = detections + lost

        pairs = zip(detections, was_confirmed, strict=True)
        _trace_back([(t, old) for t, old in pairs if t.is_confirmed], state, earlier)
        compare_outlines(state, earlier)
        bar_surroundings(state)
        return detections + held

    def _detections(self, state: FrameState) -> Iterator[Track]:
        for kind in (PERSON, VEHICLE):
            cells = (state.labels == kind).view(np.uint8)
            if not cv2.countNonZero(cells):
                continue
            _, ids, stats, _ = cv2.connectedComponentsWithStats(cells)
            for index, (*bounds, _) in enumerate(stats[1:].tolist(), 1):
                box = Box(*bounds)
                shape = mask_of(ids[box.slices] == index)
                is_sure = bool((state.detected[box.slices] & shape).max() >= SURE)
                yield Track(next(self._numbers), kind, box, shape, state.time, is_sure)

    def _predicted(self, state: FrameState, previous: FrameState) -> list[Track]:
        """The tracks, where the new frame has them. Most have not left their detections."""
        found, settled, moving = mask_of(state.labels), list[Track](), list[Track]()
        for track in self._tracks:
            (moving if track.missed(found) else settled).append(track)
        if state.frame.mask is not None:
            # What lies under a given mask is never looked at, so only those that end can be traced.
            ended = (t for t in moving if not t.misses and _is_apart(t, state.labels))
            settled += [_widened(track, found.shape) for track in ended]
            moving = [track for track in moving if track.misses]
        if state.motion:
            return settled + followed(moving, previous, state)
        # Under overload the frames that arrive lie far apart, and the detector misses no fewer.
        refound = (sought(t, previous, state) for t in moving if t.misses < HOLD)
        return settled + [track for track in refound if track]


def _is_held(track: Track, steps: int, state: FrameState) -> bool:
    """Whether it is removed from a frame that misses it, so many `steps` from its detection."""
    if not track.is_confirmed:
        # A person who has just come into view must not be lost before the third sighting.
        return track.kind == PERSON and steps < track.sightings
    is_recent = track.kind == PERSON and abs(state.time - track.seen_at) <= PEOPLE_HOLD_S
    return steps <= HOLD or is_recent


def _inherit(detection: Track, known: Sequence[Track]) -> bool:
    """Give a detection its tracks' evidence. Returns whether any of them was confirmed."""
    was_confirmed, best, area = False, _SAME_OBJECT, cv2.countNonZero(detection.shape)
    for track in known:
        if not detection.box.meets(track.box):
            continue
        ours = track.box.within(detection.box).grown(0, detection.shape.shape)
        theirs = ours.moved(*detection.box[:2]).within(track.box)
        shared = cv2.countNonZero(both(detection.shape[ours.slices], track.shape[theirs.slices]))
        overlap = detection.box.iou(track.box)
        if shared >= _LEAST_OVERLAP * min(area, cv2.countNonZero(track.shape)):
            was_confirmed |= track.is_confirmed
            detection.sightings = max(detection.sightings, track.sightings + 1)
        if overlap > best and track.kind == detection.kind:
            detection.number, detection.velocity, best = track.number, track.velocity, overlap
    detection.is_confirmed |= was_confirmed or detection.sightings >= _SIGHTINGS
    return was_confirmed


def _trace_back(
    confirmed: Sequence[tuple[Track, bool]], state: FrameState, earlier: Sequence[FrameState]
) -> None:
    """Find a new frame's objects in the frames before it, wherever they were missed.

    One that has only just been confirmed is followed through its weak sightings too.
    """
    if not earlier:
        return
    found, is_given = mask_of(earlier[0].labels), state.frame.mask is not None
    whole, pieces = list[Track](), list[Track]()
    for track, is_old in confirmed:
        track = replace(track, velocity=(-track.velocity[0], -track.velocity[1]))
        if is_given:
            pieces += [_widened(track, found.shape)] if _is_apart(track, found) else []
        elif not is_old:
            whole.append(track)
        elif track.missed(found):
            pieces.append(track)
    for steps, target in enumerate(earlier, 1):
        if not whole and not pieces:
            return
        found = mask_of(target.labels)
        if steps > 1 or not is_given:
            whole, pieces = followed(whole, state, target), followed(pieces, state, target)
        pieces = [part for track in pieces if (part := track.missed(found))]
        parts = [part for track in whole if (part := track.missed(found))]
        is_open = not is_given and not target.is_finished
        held = [track for track in pieces + parts if is_open and _is_held(track, steps, target)]
        added = _mark(target, pieces + parts, held, 2 + steps // 2)
        if added is not None:
            cut_holes(target, added)
            bar_surroundings(target)
        if steps >= HOLD:
            whole, pieces = [], pieces + parts
        state = target


def _mark(
    state: FrameState, missed: Sequence[Track], held: Sequence[Track], doubt: int
) -> Labels | None:
    """Bar missed objects, whose places are known to within `doubt` cells, and label the held."""
    if not missed:
        return None
    grid = state.grey.shape
    cells = _drawn(missed, state)
    reveal(state, touched(cells, grid), touched(grow(cells, doubt), grid))
    if not held:
        return None
    drawn = _drawn(held, state)
    added = grow(drawn, 1)
    # A person who fades is last seen only in part, and changes shape meanwhile.
    added[grow(mask_of(drawn == PERSON), _PEOPLE_ROOM) > 0] = PERSON
    state.labels = np.where(state.labels > 0, state.labels, added)
    state.objects |= touched(added, grid)
    return added


def _drawn(tracks: Sequence[Track], state: FrameState) -> Labels:
    labels = np.zeros_like(state.labels)
    for track in tracks:
        track.draw(labels)
    return labels


def _is_apart(track: Track, labels: Labels) -> bool:
    around = track.box.grown(2, labels.shape)
    near = grow(labels[around.slices], 2)[track.box.within(around).slices]
    return not cv2.countNonZero(both(near, track.shape))


def _widened(track: Track, grid: tuple[int, ...]) -> Track:
    """The step out of a frame whose given mask hides the object cannot be measured."""
    box = track.box.grown(3, grid)
    return replace(track, box=box, shape=np.full(box[:1:-1], 255, np.uint8))
