"""When to search, and how the result follows its object until the next search."""

import math
from concurrent.futures import Future
from dataclasses import dataclass

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.camera.frame import Frame
from mfn_pipeline.stages.aura.judge import Scene
from mfn_pipeline.stages.aura.search import SearchResult
from mfn_pipeline.stages.aura.searcher import Searcher
from mfn_pipeline.tiles import Box, boxes_of, shrink

_LEAST_HEIGHT = 0.1
"""As a share of the frame. A smaller object's shadow is mostly inside its margin."""
_SAME_OBJECT = 0.5
"""The least overlap of its boxes in consecutive frames."""
_SIDE_ROOM, _ROOM_BELOW, _ROOM_ABOVE = 0.9, 0.6, 0.1
"""How far the tile reaches past an object, as a share of its size."""


@dataclass
class _Object:
    box: Box
    searched_at: float = -math.inf
    pending: Future[SearchResult] | None = None
    choice: Bytes | None = None
    """On a tile that is laid around the object's box, wherever that now is."""


class Keyframes:
    """One camera's objects. Each is searched when it is new, and again after `period` seconds.

    Keyframes are at least half a period apart, which bounds the cost in a busy street.
    """

    def __init__(self, searcher: Searcher | None, period: float) -> None:
        self._searcher, self._period = searcher, period
        self._objects: list[_Object] = []
        self._keyframe_at = -math.inf

    def additions(
        self, view: Frame, labels: Bytes, time: float, is_continued: bool
    ) -> tuple[Bytes | None, list[tuple[Box, SearchResult]]]:
        """A mask that is only ever added to the frame's holes, and the searches that just ended."""
        if not self._searcher or view.mask is not None:
            return None, []
        known, shape = self._objects if is_continued else [], view.frame.shape[:2]
        scale = np.tile(np.divide(shape, labels.shape)[::-1], 2)
        boxes = [Box(*np.rint(box * scale).astype(int).tolist()) for box in boxes_of(labels)]
        self._objects = [
            _follow(box, known) for box in boxes if box.height >= _LEAST_HEIGHT * shape[0]
        ]
        due = [o for o in self._objects if not o.pending and time - o.searched_at >= self._period]
        if is_continued and time - self._keyframe_at < self._period / 2:
            due = []
        holes = view.holes(labels) if due else None
        for item in sorted(due, key=lambda o: o.searched_at)[: self._searcher.effort.objects]:
            assert holes is not None
            scene = scene_of(view.frame, holes, item.box, self._searcher.tile)
            item.pending = self._searcher.start(scene, item.choice)
            if item.pending:
                item.searched_at = self._keyframe_at = time
        additions, ended = None, []
        for item in self._objects:
            if item.pending and item.pending.done():
                outcome = _collect(item)
                item.choice = outcome.choice
                ended.append((window_of(item.box), outcome))
            if item.choice is not None and item.choice.any():
                additions = np.zeros(shape, np.uint8) if additions is None else additions
                lay(item.choice, window_of(item.box), additions)
        return additions, ended


def _collect(item: _Object) -> SearchResult:
    """No variable names the future: with its error's traceback, that would be a cycle of frames."""
    assert item.pending
    try:
        return item.pending.result()
    finally:
        item.pending = None


def _follow(box: Box, known: list[_Object]) -> _Object:
    for item in known:
        if _overlap(box, item.box) > _SAME_OBJECT:
            return _Object(box, item.searched_at, item.pending, item.choice)
    return _Object(box)


def _overlap(first: Box, second: Box) -> float:
    shared = math.prod(
        max(min(a.stop, b.stop) - max(a.start, b.start), 0)
        for a, b in zip(first.slices, second.slices, strict=True)
    )
    return shared / (first.width * first.height + second.width * second.height - shared)


def window_of(box: Box) -> Box:
    """Room for a shadow beside and below the object. It may reach outside the frame."""
    size = math.sqrt(box.height * min(box.height, 2 * box.width))
    side, above, below = (round(size * room) for room in (_SIDE_ROOM, _ROOM_ABOVE, _ROOM_BELOW))
    return Box(box.left - side, box.top - above, box.width + 2 * side, box.height + above + below)


def scene_of(frame: Bytes, holes: Bytes, box: Box, tile: int) -> Scene:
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


def lay(tile: Bytes, window: Box, mask: Bytes) -> None:
    """Scale a tile's mask to its window, and add it to a frame's mask."""
    visible = window.grown(0, mask.shape)
    enlarged = cv2.resize(tile, (window.width, window.height))[visible.within(window).slices]
    mask[visible.slices] |= (enlarged > 64) * np.uint8(255)
