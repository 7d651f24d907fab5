"""The records that the stages read and add to. Everything in them is upright."""

from dataclasses import InitVar, dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mfn_model.files import KIND
from mfn_pipeline.arrays import Bgr, Bytes, FlowField, Labels, Mask, Samples
from mfn_pipeline.lens import Lens
from mfn_pipeline.stages.grid import grid_size, grow, inverted, mask_of, thumbnails
from mfn_pipeline.stages.motion.ego import EgoMotion
from mfn_pipeline.stages.motion.road import Road
from mfn_pipeline.tiles import Box, shrink


@dataclass(frozen=True)
class Frame:
    """What goes into the loop, which fills `image` in place."""

    image: Bgr
    rotation: int = 0
    """The clockwise turn that set it upright."""
    cell: tuple[int, int] = (1, 1)
    """The rows and columns that share Bayer or chroma samples, before `rotation`."""
    keep: Mask | None = None
    always_remove: Mask | None = None
    mask: Mask | None = None
    """The exact holes, if the user gave them. What they cover is never looked at."""
    labels: Labels | None = None
    """To use in place of the detector's."""
    lens: Lens | None = None


@dataclass(frozen=True)
class BackgroundMotion:
    """How the street moved since the frame before, also behind objects."""

    back: FlowField
    """In grid cells, from this frame to that one, at every `MOTION_STEP`th cell."""
    fitted: FlowField
    """The same, fitted to the pixels, for recovery. A wiper can drag this one along, so it must
    not move a held person."""
    seconds: float
    ego: EgoMotion
    road: Road
    structure: Samples
    """Of what stands beside the road, on `back`'s grid: its parallax times a weight, and that."""
    riding: Bytes
    """At half the grid's size: how steadily each cell has ridden along with the camera."""

    @cached_property
    def fitted_forth(self) -> FlowField:
        """From that frame to this one."""
        return inverted(self.fitted)


@dataclass(eq=False)
class FrameState:
    """What is known about one frame. Its masks only ever grow, also through later frames.

    Labels are on the detector's grid and `holes` is at full size. The rest is on `grid.py`'s grid.
    """

    frame: Frame
    time: float
    margin: float
    detected: Labels
    """The detector's labels, with `SURE`."""
    reduced: InitVar[Bgr | None] = None
    """A smaller copy of the frame, if there is one at hand."""
    shape: tuple[int, int] = field(init=False)
    kept: Box = field(init=False)
    """The part of the frame that `frame.image` and `holes` still hold. It may be empty."""
    grey: Bytes = field(init=False)
    colour: Bgr = field(init=False)
    labels: Labels = field(init=False)
    """The classes of what is removed: detected here, or held from frames nearby."""
    holes: Mask = field(init=False)
    extent: Box = field(init=False)
    """All holes lie in this box."""
    silhouettes: Mask = field(init=False)
    """The detected objects."""
    objects: Mask = field(init=False)
    """Those and the held ones, with a cell to spare."""
    covered: Mask = field(init=False)
    """The holes, with a cell to spare."""
    revealed: Mask = field(init=False)
    """Where other frames show that an object is."""
    doubtful: Mask = field(init=False)
    """Where other frames show that one may be."""
    fixtures: Mask = field(init=False)
    """What rides along with the camera."""
    barred: Mask = field(init=False)
    """What no other frame may take."""
    motion: BackgroundMotion | None = None
    """None where a sequence starts, or is cut."""
    is_finished: bool = False

    def __post_init__(self, reduced: Bgr | None) -> None:
        image, mask = self.frame.image, self.frame.mask
        self.shape = height, width = image.shape[0], image.shape[1]
        self.kept, self.extent = Box(0, 0, width, height), Box(0, 0, 0, 0)
        self.grey, self.colour = thumbnails(
            image if reduced is None else reduced, mask, grid_size(self.shape)
        )
        self.labels, self.holes = self.detected & KIND, np.zeros(self.shape, np.uint8)
        found = shrink(mask_of(self.labels), self.grey.shape[::-1])
        self.silhouettes, self.objects = mask_of(found > 127), grow(mask_of(found), 1)
        self.covered, self.revealed, self.doubtful, self.fixtures, self.barred = np.zeros(
            (5, *self.grey.shape), np.uint8
        )


class Link(NamedTuple):
    """One step of a walk through time."""

    source: FrameState
    motion: FlowField
    """Into `source`, from the frame that the walk has just left."""
    frames: int = 1
    """How many frames that spans."""
