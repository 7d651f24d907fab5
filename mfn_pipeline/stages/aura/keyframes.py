"""When to search, and how the result follows its object until the next search."""

import math
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass

import cv2
import numpy as np

from mfn_model.files import VEHICLE
from mfn_pipeline.arrays import Mask
from mfn_pipeline.stages.aura.rims import shadow_rims
from mfn_pipeline.stages.aura.scene import laid, scene_of, window_of
from mfn_pipeline.stages.aura.search import SearchResult
from mfn_pipeline.stages.aura.searcher import Searcher
from mfn_pipeline.stages.grid import both, rescaled
from mfn_pipeline.stages.holes import add_holes
from mfn_pipeline.stages.records import FrameState
from mfn_pipeline.stages.track.tracks import Track
from mfn_pipeline.tiles import Box

_LEAST_HEIGHT = 0.1
"""As a share of the frame. A smaller object's shadow is mostly inside its margin."""
_SLIVER = 0.08
"""As a share of the object's height."""


@dataclass
class _Object:
    searched_at: float = -math.inf
    pending: Future[SearchResult] | None = None
    choice: Mask | None = None
    """On a tile that is laid around the object's box, wherever that now is."""


class Keyframes:
    """One camera's searches. A track is searched when it is new, and again after `period` seconds.

    Keyframes are at least half a period apart, which bounds the cost in a busy street.
    """

    def __init__(self, period: float) -> None:
        self._period, self._keyframe_at = period, -math.inf
        self._objects: dict[int, _Object] = {}

    def refine(
        self, state: FrameState, tracks: Sequence[Track], searcher: Searcher | None
    ) -> list[tuple[Box, SearchResult]]:
        """Add to the frame's holes, and return the searches that just ended."""
        known, self._objects = self._objects if state.motion else {}, {}
        if not searcher or state.frame.mask is not None:
            return []
        objects, vehicles, grid = [], [], state.labels.shape
        for track in sorted(tracks, key=lambda track: -track.box.width * track.box.height):
            if track.box.height >= _LEAST_HEIGHT * grid[0] and track.number not in self._objects:
                item = self._objects[track.number] = known.get(track.number) or _Object()
                box = rescaled(track.box, grid, state.shape)
                objects.append((item, box))
                if track.kind == VEHICLE:
                    vehicles.append(box)
        if not state.motion or state.time - self._keyframe_at >= self._period / 2:
            self._start(state, objects, searcher)
        ended = []
        for item, box in objects:
            if item.pending and item.pending.done():
                outcome = _collect(item)
                item.choice = outcome.choice
                ended.append((window_of(box), outcome))
            if item.choice is not None and cv2.countNonZero(item.choice):
                visible, holes = laid(item.choice, window_of(box), state.shape)
                if holes.size:  # It can have left the frame ahead of its object.
                    _add(state, visible, _joined(holes, state.holes[visible.slices], box))
        if searcher.effort.takes_rims:
            for box in vehicles:
                _add(state, *shadow_rims(state.frame.image, state.holes, box))
        return ended

    def _start(
        self, state: FrameState, objects: list[tuple[_Object, Box]], searcher: Searcher
    ) -> None:
        due = [
            (item, box)
            for item, box in objects
            if not item.pending and state.time - item.searched_at >= self._period
        ]
        for item, box in sorted(due, key=lambda d: d[0].searched_at)[: searcher.effort.objects]:
            scene = scene_of(state.frame.image, state.holes, box, searcher.tile)
            item.pending = searcher.start(scene, item.choice)
            if item.pending:
                item.searched_at = self._keyframe_at = state.time


def _add(state: FrameState, box: Box, holes: Mask) -> None:
    if (keep := state.frame.keep) is not None:
        holes &= ~keep[box.slices]
    if (part := Box.around(holes)).width:
        add_holes(state, part.moved(*box[:2]), holes[part.slices])


def _joined(added: Mask, holes: Mask, box: Box) -> Mask:
    """With the slivers between it and the holes, which open as the object's outline changes."""
    gap = np.ones((round(_SLIVER * box.height) | 1,) * 2, np.uint8)
    closed = cv2.morphologyEx(cv2.bitwise_or(added, holes), cv2.MORPH_CLOSE, gap)
    # Its own gaps are road paint, which stays.
    slivers = cv2.subtract(closed, cv2.morphologyEx(added, cv2.MORPH_CLOSE, gap))
    return cv2.bitwise_or(added, both(slivers, cv2.dilate(added, gap)))


def _collect(item: _Object) -> SearchResult:
    """No variable names the future: with its error's traceback, that would be a cycle of frames."""
    assert item.pending
    try:
        return item.pending.result()
    finally:
        item.pending = None
