"""Filling holes with MFN, on tiles around them, so that the cost follows the holes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.engines import Engine
from mfn_pipeline.engines.graph import Graph
from mfn_pipeline.errors import EngineError
from mfn_pipeline.stages.grid import rescaled
from mfn_pipeline.stages.inpaint.grain import add_grain
from mfn_pipeline.tiles import Box, boxes_of, to_tile, window_around

_LEAST_WINDOW = 1 / 3
"""Of the frame's short side, so that a larger frame of the same street takes no more tiles."""
_SHARED_CONTEXT = 0.06
"""A hole shares another's tile if it lies this far, as a share of the window, inside it..."""
_SHARED_COARSENESS = 2.0
"""...and if that tile is at most this much coarser than its own would be."""


class Window(NamedTuple):
    """The part of the frame that one tile shows, and the holes that it fills."""

    view: Box
    boxes: list[Box]


class Filler:
    def __init__(self, graph: Graph, engine: Engine) -> None:
        self.graph, self.engine, self.tile = graph, engine, graph.side

    def __call__(self, frame: Bytes, holes: Bytes) -> Bytes:
        """A copy of `frame` in which every pixel under `holes`, and no other, is replaced."""
        filled = frame.copy()
        for box, patch, _ in self.patches(frame, holes, plan(boxes_of(holes), self.tile, holes)):
            cv2.copyTo(patch, holes[box.slices], filled[box.slices])
        return filled

    def patches(
        self, frame: Bytes, holes: Bytes, windows: Sequence[Window], barred: Bytes | None = None
    ) -> Iterator[tuple[Box, Bytes, list[Box]]]:
        """What to put under the holes of each box, and its grain's sources.

        None lies under `barred`, which spans the frame at any size.
        """
        tiles = [to_tile(frame[view.slices], holes[view.slices], self.tile) for view, _ in windows]
        for (view, boxes), tile, colours in zip(windows, tiles, self.paint(tiles), strict=True):
            real, hole = frame[view.slices], holes[view.slices]
            enlarged = cv2.resize(colours, view[2:], interpolation=cv2.INTER_CUBIC)
            blur = round(1.5 * max(view[2:]) / self.tile)
            closed = hole
            if barred is not None:
                cells = barred[rescaled(view, holes.shape, barred.shape).slices]
                closed = hole | cv2.resize(cells, view[2:], interpolation=cv2.INTER_NEAREST)
            sources = [
                source.moved(view.left, view.top)
                for source in add_grain(enlarged, real, closed, tile, colours, min(holes.shape))
            ]
            for box in boxes:
                near = box.within(view).grown(blur, enlarged.shape)
                patch = _meet_edges(
                    enlarged[near.slices], real[near.slices], hole[near.slices], blur
                )
                yield box, patch[box.within(view).within(near).slices], sources

    def paint(self, tiles: Sequence[Bytes]) -> list[Bytes]:
        """BGR plus hole in, BGR out."""
        if not tiles:
            return []
        painted = self.engine.run(np.stack(tiles))
        if not painted[..., 3].all():
            raise EngineError("the inpainter's output is not finite")
        return [cv2.cvtColor(tile, cv2.COLOR_BGRA2BGR) for tile in painted]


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


def _meet_edges(painted: Bytes, frame: Bytes, hole: Bytes, blur: int) -> Bytes:
    """Carry the known side's detail a little way into the fill, which was made at tile size."""
    difference = np.zeros(painted.shape, np.int16)
    cv2.subtract(frame, painted, difference, mask=~hole, dtype=cv2.CV_16S)
    return cv2.addWeighted(
        painted, 1, cv2.blur(difference, (2 * blur + 1,) * 2), 2, 0, dtype=cv2.CV_8U
    )
