"""When to search, and how the result follows its object until the next search."""

import math
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass

import cv2
import numpy as np

from mfn_pipeline.arrays import Bgr, Bytes, Mask
from mfn_pipeline.stages.aura.judge import Scene
from mfn_pipeline.stages.aura.search import SearchResult
from mfn_pipeline.stages.aura.searcher import Searcher
from mfn_pipeline.stages.grid import rescaled
from mfn_pipeline.stages.holes import add_holes
from mfn_pipeline.stages.records import FrameState
from mfn_pipeline.stages.track.tracks import Track
from mfn_pipeline.tiles import Box, shrink

_LEAST_HEIGHT = 0.1
"""As a share of the frame. A smaller object's shadow is mostly inside its margin."""
_SIDE_ROOM, _ROOM_BELOW, _ROOM_ABOVE = 0.9, 0.6, 0.1
"""How far the tile reaches past an object, as a share of its size."""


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
        objects, grid = [], state.labels.shape
        for track in sorted(tracks, key=lambda track: -track.box.width * track.box.height):
            if track.box.height >= _LEAST_HEIGHT * grid[0] and track.number not in self._objects:
                item = self._objects[track.number] = known.get(track.number) or _Object()
                objects.append((item, rescaled(track.box, grid, state.shape)))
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
                if (keep := state.frame.keep) is not None:
                    holes &= ~keep[visible.slices]
                add_holes(state, visible, holes)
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


def _collect(item: _Object) -> SearchResult:
    """No variable names the future: with its error's traceback, that would be a cycle of frames."""
    assert item.pending
    try:
        return item.pending.result()
    finally:
        item.pending = None


def window_of(box: Box) -> Box:
    """Room for a shadow beside and below the object. It may reach outside the frame."""
    size = math.sqrt(box.height * min(box.height, 2 * box.width))
    side, above, below = (round(size * room) for room in (_SIDE_ROOM, _ROOM_ABOVE, _ROOM_BELOW))
    return Box(box.left - side, box.top - above, box.width + 2 * side, box.height + above + below)


def scene_of(frame: Bgr, holes: Mask, box: Box, tile: int) -> Scene:
    window = window_of(box)
    visible = window.grown(0, frame.shape)
    inner = visible.within(window)
    scale = np.tile([tile / window.width, tile / window.height], 2)
    placed = Box(*np.rint(inner * scale).astype(int).tolist()).grown(0, (tile, tile))
    border = placed.top, tile - placed.slices[0].stop, placed.left, tile - placed.slices[1].stop
    image, mask = (
        cv2.copyMakeBorder(shrink(layer[visible.slices], placed[2:]), *border, cv2.BORDER_REPLICATE)
        for layer in (frame, holes)
    )
    own = Box(*np.rint(box.within(window) * scale).astype(int).tolist())
    return Scene(image, (mask > 0) * np.uint8(255), own)


def laid(tile: Bytes, window: Box, shape: tuple[int, ...]) -> tuple[Box, Mask]:
    """A tile's mask at the scale of its window: the part of a frame that it spans, and its own."""
    cells = Box.around(tile).grown(1, tile.shape)
    whole = rescaled(cells, tile.shape, window[:1:-1]).moved(*window[:2])
    visible = whole.grown(0, shape)
    if visible.width <= 0 or visible.height <= 0:
        return Box(0, 0, 0, 0), tile[:0, :0]
    enlarged = cv2.resize(tile[cells.slices], whole[2:])[visible.within(whole).slices]
    return visible, cv2.threshold(enlarged, 64, 255, cv2.THRESH_BINARY)[1]
