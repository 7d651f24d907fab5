"""What a frame may not give to others. A mask can clip its object, and that piece must stay put."""

from collections.abc import Sequence

import cv2

from mfn_pipeline.arrays import Mask
from mfn_pipeline.stages.grid import grow
from mfn_pipeline.stages.records import FrameState
from mfn_pipeline.stages.track.outlines import exchanged, surroundings

_MARGIN = 0.15
"""Beside an object, as a share of its size."""
_COMPARED = 1, 2, 3, 6, 12
"""The distances, in frames, at which outlines are compared. A piece may be lost for long."""


def bar_surroundings(state: FrameState) -> None:
    """Shadows and `always_remove` get no margin, since they have no pieces to lose."""
    state.barred |= surroundings(state.objects, _MARGIN) | state.fixtures


def reveal(state: FrameState, objects: Mask | None, doubtful: Mask) -> None:
    """Note where another frame shows that this one has an object, and where it may have."""
    if objects is not None:
        state.revealed |= objects
    state.doubtful |= doubtful
    state.barred |= doubtful


def compare_outlines(state: FrameState, earlier: Sequence[FrameState]) -> None:
    """Tell a new frame and those before it what the other's mask holds, however thin a piece."""
    for steps in (steps for steps in _COMPARED if steps <= len(earlier)):
        other = earlier[steps - 1]
        if cv2.countNonZero(state.silhouettes) or cv2.countNonZero(other.silhouettes):
            laid = exchanged(state.silhouettes, other.silhouettes, steps)
            for each, objects in zip((state, other), laid, strict=True):
                # Only next to each other has an object hardly changed its size.
                reveal(each, objects if steps == 1 else None, grow(objects, 1))
