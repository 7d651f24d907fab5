"""Filling holes with MFN, on tiles around them, so that the cost follows the holes."""

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.engines import Engine
from mfn_pipeline.errors import EngineError
from mfn_pipeline.tiles import Box, boxes_of, to_tile, window_around

_LEAST_WINDOW = 1 / 3
"""Of the frame's short side, so that a larger frame of the same street takes no more tiles."""
_SHARED_CONTEXT = 0.06
"""A hole shares another's tile if it lies this far, as a share of the window, inside it..."""
_SHARED_COARSENESS = 2.0
"""...and if that tile is at most this much coarser than its own would be."""


class Filler:
    def __init__(self, tile: int, engine: Engine) -> None:
        self.engine = engine
        self.tile = tile

    def __call__(self, frame: Bytes, holes: Bytes, outlines: Bytes | None = None) -> Bytes:
        """A copy of `frame` in which every pixel under `holes`, and no other, is replaced.

        Tiles are laid around `outlines`, if the holes are only what is left of those.
        """
        filled = frame.copy()
        for window, planned in plan(holes if outlines is None else outlines, self.tile):
            if not (boxes := [box for box in planned if holes[box.slices].any()]):
                continue
            tile = to_tile(frame[window.slices], holes[window.slices], self.tile)
            colours = self.paint(tile)
            enlarged = cv2.resize(
                colours, (window.width, window.height), interpolation=cv2.INTER_CUBIC
            )
            blur = round(1.5 * max(window.width, window.height) / self.tile)
            for box in boxes:
                near = box.within(window).grown(blur, enlarged.shape).slices
                hole = holes[window.slices][near]
                patch = _meet_edges(enlarged[near], frame[window.slices][near], hole, blur)
                cv2.copyTo(patch, hole, filled[window.slices][near])
        return filled

    def paint(self, tile: Bytes) -> Bytes:
        """BGR plus hole in, BGR out."""
        painted: Bytes = self.engine.run(tile[None])[0]
        if not painted[..., 3].all():
            raise EngineError("the inpainter's output is not finite")
        return cv2.cvtColor(painted, cv2.COLOR_BGRA2BGR)


def plan(holes: Bytes, tile: int) -> list[tuple[Box, list[Box]]]:
    """Windows, largest first, each with the boxes of the holes that it fills."""
    windows: list[tuple[Box, list[Box]]] = []
    least = max(tile, round(_LEAST_WINDOW * min(holes.shape)))
    for box in boxes_of(holes):
        own = window_around(box, holes.shape, least)
        for window, members in reversed(windows):
            fine = window.width * window.height <= _SHARED_COARSENESS**2 * own.width * own.height
            context = round(_SHARED_CONTEXT * min(window.width, window.height))
            if fine and window.holds(box.grown(context, holes.shape)):
                members.append(box)
                break
        else:
            windows.append((own, [box]))
    return windows


def _meet_edges(painted: Bytes, frame: Bytes, hole: Bytes, blur: int) -> Bytes:
    """Carry the known side's detail a little way into the fill, which was made at tile size."""
    difference = np.zeros(painted.shape, np.int16)
    cv2.subtract(frame, painted, difference, mask=~hole, dtype=cv2.CV_16S)
    return cv2.addWeighted(
        painted, 1, cv2.blur(difference, (2 * blur + 1,) * 2), 2, 0, dtype=cv2.CV_8U
    )
