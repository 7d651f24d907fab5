"""Filling holes with MFN, on tiles around them, so that the cost follows the holes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.engines import Engine
from mfn_pipeline.engines.graph import Graph
from mfn_pipeline.errors import EngineError
from mfn_pipeline.perspective import with_rays
from mfn_pipeline.stages.grid import rescaled
from mfn_pipeline.stages.inpaint.grain import add_grain
from mfn_pipeline.stages.inpaint.seam import hide_seam
from mfn_pipeline.tiles import Box, boxes_of, to_tile, window_around

_LEAST_WINDOW = 1 / 3
"""Of the frame's short side, so that a larger frame of the same street takes no more tiles."""
_SHARED_CONTEXT = 0.06
"""A hole shares another's tile if it lies this far, as a share of the window, inside it..."""
_SHARED_COARSENESS = 2.0
"""...and if that tile is at most this much coarser than its own would be."""
_LARGE_IN_TILES, _LARGE_IN_FRAMES = 0.9, 1 / 6
"""A hole that is larger than both gets a tile of twice the side, if MFN takes one."""


class Window(NamedTuple):
    """The part of the frame that one tile shows, and the holes that it fills."""

    view: Box
    boxes: list[Box]


class Filler:
    def __init__(self, graph: Graph, engine: Engine) -> None:
        self.graph, self.engine, self.tile = graph, engine, graph.side

    def __call__(self, frame: Bytes, holes: Bytes) -> Bytes:
        """A copy of `frame` in which every pixel under `holes`, and no other, is replaced."""
        filled, windows = frame.copy(), plan(boxes_of(holes), self.tile, holes)
        for (view, boxes), patch, _ in self.patches(frame, holes, windows):
            for box in boxes:
                cv2.copyTo(patch[box.within(view).slices], holes[box.slices], filled[box.slices])
        hide_seams(filled, holes, windows)
        return filled

    def patches(
        self, frame: Bytes, holes: Bytes, windows: Sequence[Window], barred: Bytes | None = None
    ) -> Iterator[tuple[Window, Bytes, list[Box]]]:
        """Each window, its view with the holes filled, and its grain's sources.

        None lies under `barred`, which spans the frame at any size.
        """
        tiles = [
            to_tile(frame[w.view.slices], holes[w.view.slices], self._side(w, holes.shape))
            for w in windows
        ]
        for window, tile, colours in zip(windows, tiles, self.paint(tiles), strict=True):
            view = window.view
            real, closed = frame[view.slices], holes[view.slices]
            enlarged, own = _enlarged(colours, view), np.zeros(tile.shape[:2], np.uint8)
            for box in window.boxes:
                at = rescaled(box.within(view), closed.shape, own.shape).slices
                own[at] = tile[at][..., 3]
            if barred is not None:
                cells = barred[rescaled(view, holes.shape, barred.shape).slices]
                closed = closed | cv2.resize(cells, view[2:], interpolation=cv2.INTER_NEAREST)
            sources = add_grain(enlarged, real, closed, own, colours, min(holes.shape))
            yield window, enlarged, [source.moved(*view[:2]) for source in sources]

    def paint(self, tiles: Sequence[Bytes]) -> list[Bytes]:
        """BGR plus hole in, BGR out. The tiles of each size are one batch."""
        results: dict[int, Bytes] = {}
        for side in {len(tile) for tile in tiles}:
            indices = [index for index, tile in enumerate(tiles) if len(tile) == side]
            batch = [with_rays(tiles[i]) if self.graph.has_rays else tiles[i] for i in indices]
            painted = self.engine.run(np.stack(batch))
            if not painted[..., 3].all():
                raise EngineError("the inpainter's output is not finite")
            results.update(zip(indices, painted, strict=True))
        return [cv2.cvtColor(results[index], cv2.COLOR_BGRA2BGR) for index in range(len(tiles))]

    def _side(self, window: Window, shape: tuple[int, ...]) -> int:
        largest = window.boxes[0]
        least = max(_LARGE_IN_TILES * self.tile, _LARGE_IN_FRAMES * min(shape))
        is_large = self.graph.has_rays and largest.width * largest.height > least**2
        return 2 * self.tile if is_large else self.tile


def _enlarged(tile: Bytes, view: Box) -> Bytes:
    """Cubic interpolation is slow, and adds nothing past twice the size."""
    size = min(view.width, 2 * len(tile)), min(view.height, 2 * len(tile))
    return cv2.resize(cv2.resize(tile, size, interpolation=cv2.INTER_CUBIC), view[2:])


def hide_seams(image: Bytes, holes: Bytes, windows: Sequence[Window]) -> None:
    for box in (box for window in windows for box in window.boxes):
        hide_seam(image, holes, box)


def plan(outlines: Sequence[Box], tile: int, holes: Bytes) -> list[Window]:
    """Windows around the outlines, largest first, leaving out those with nothing left to fill."""
    windows: list[Window] = []
    least = max(tile, round(_LEAST_WINDOW * min(holes.shape)))
    for box in outlines:
        if not cv2.countNonZero(holes[box.slices]):
            continue
        own = window_around(box, holes.shape, least)
        for view, members in reversed(windows):
            fine = view.width * view.height <= _SHARED_COARSENESS**2 * own.width * own.height
            context = round(_SHARED_CONTEXT * min(view.width, view.height))
            if fine and view.holds(box.grown(context, holes.shape)):
                members.append(box)
                break
        else:
            windows.append(Window(own, [box]))
    return windows
