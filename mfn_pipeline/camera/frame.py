"""A frame that has been set upright and looked at, and is not yet filled."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.camera.mounting import Camera
from mfn_pipeline.stages.holes import find_holes, whole_cells
from mfn_pipeline.tiles import turned

UNTOUCHED, RECOVERED, SYNTHESISED = 0, 128, 255


@dataclass(frozen=True)
class Cleaned:
    image: Bytes
    provenance: Bytes
    """`UNTOUCHED`, `RECOVERED` or `SYNTHESISED` for each pixel."""


@dataclass(frozen=True)
class Frame:
    """Every array that goes in or comes out is upright, except the result of `restored`."""

    frame: Bytes
    found: Callable[[], Bytes]
    """Waits for the detector, and raises what that raised."""
    mask: Bytes | None
    """The exact holes, if the user gave them."""
    camera: Camera
    rotation: int
    cell: tuple[int, int]
    margin: float

    @property
    def labels(self) -> Bytes:
        """On the detector's grid; with `mask`, that mask made coarse."""
        return self.found()

    def holes(self, labels: Bytes | None = None, additions: Bytes | None = None) -> Bytes:
        """The 0/255 mask to replace, for the detector's labels or for others in their place."""
        if self.mask is None:
            labels = self._stored(self.labels if labels is None else labels)
            height, width = self.frame.shape[:2][:: -1 if self.rotation % 180 else 1]
            extra = None if additions is None else self._stored(additions)
            holes = find_holes(labels, height, width, self.margin, self.camera, extra)
        else:
            holes = self._stored(self.mask)
        return turned(whole_cells(holes, self.cell), self.rotation)

    def bonnet(self) -> Bytes | None:
        if not self.camera.keep:
            return None
        height, width = self.frame.shape[:2][:: -1 if self.rotation % 180 else 1]
        return turned(self.camera.keep.fit(height, width), self.rotation)

    def restored(self, image: Bytes, provenance: Bytes) -> Cleaned:
        """Turn a result back to lie as the input did."""
        return Cleaned(self._stored(image), self._stored(provenance))

    def _stored(self, image: Bytes) -> Bytes:
        return turned(np.asarray(image), -self.rotation)
