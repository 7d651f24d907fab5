"""One frame of a sequence, with what the temporal stages know about it."""

from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes, Samples
from mfn_pipeline.camera.frame import Frame
from mfn_pipeline.stages.aura.search import SearchResult
from mfn_pipeline.stages.fields import coordinates, grow, rescaled, resized
from mfn_pipeline.stages.motion.background import BackgroundMotion, fit_street, rides_along
from mfn_pipeline.stages.motion.flow import Flow, grid_size, measure, thumbnails
from mfn_pipeline.stages.track.outlines import surroundings
from mfn_pipeline.tiles import Box, shrink

_FLOW_THREAD = ThreadPoolExecutor(thread_name_prefix="mfn_flow")
_RECOVERY_MARGIN, _GRAIN_MARGIN = 0.15, 0.12
"""Beside an object, as a share of its size. Grain has only a tile's context to choose from."""


class FrameState:
    """Motion is worked out when first needed, so an empty street costs only the detector.

    After a frame with an object it is sure to be needed, and starts beside the detector.
    """

    def __init__(self, view: Frame, time: float, previous: "FrameState | None") -> None:
        self.view, self.time = view, time
        self.previous = previous
        self.next: FrameState | None = None
        self.searches: list[tuple[Box, SearchResult]] = []
        self._additions: Bytes | None = None
        self.finished = False
        self._early_flow: Future[Flow | None] | None = None
        if previous and previous.trail.any():
            self._early_flow = _FLOW_THREAD.submit(self._measure, previous, self._last_street)

    def take_labels(self) -> None:
        """Wait for the detector."""
        found = self.view.labels
        self.labels = found.copy()
        """The detector's, and those of objects that it missed here but found nearby in time."""
        self.trail = np.dstack([found, np.zeros_like(found)])
        """The class of each object cell, and how many frames ago it was last detected."""
        self.suspect = np.zeros_like(found)
        """Where an object may be. Nothing is recovered from there."""
        self.expected = np.zeros(grid_size(self.view.frame)[::-1], np.uint8)
        """On the grid: the objects of nearby frames, laid where this frame has them."""
        self.adjacent = self.expected.copy()
        """The same of the two next to it alone, in which an object has hardly changed its size."""
        self._lent, self._spoilt = self.expected.copy(), self.expected.copy()
        """On the grid: what gave grain, and what of that has since proved to be an object."""

    def mark(self, cells: Bytes, remove: bool, doubt: int) -> None:
        """Note a missed object, by class, whose place is known to within `doubt` cells."""
        if not cells.any():
            return
        self.suspect |= grow((cells > 0) * np.uint8(255), doubt)
        self._outdate("usable")
        if self.finished:
            self._spoil(self._on_grid((cells > 0) * np.uint8(255)))
        if remove and not self.finished:
            self.labels = np.where(self.labels > 0, self.labels, grow(cells, 2))
            self._outdate("holes", "grid_holes")

    def expect(self, objects: Bytes, steps: int) -> None:
        """Note the objects of a frame that is `steps` away."""
        self.expected |= objects
        if steps == 1:
            self.adjacent |= objects
            self._spoil(objects)

    def lend_grain(self, sources: list[Box]) -> None:
        for box in sources:
            self._lent[rescaled(box, self.view.frame.shape, self._lent.shape).slices] = 255

    def take_spoilt_grain(self) -> Bytes:
        """Where this frame, or one before it, gave grain from an object. Each is told once."""
        spoilt = np.zeros_like(self._spoilt)
        shot: FrameState | None = self
        while shot:
            spoilt |= shot._spoilt
            shot._spoilt[:] = 0
            shot = shot.previous
        return spoilt

    def _spoil(self, objects: Bytes) -> None:
        self._spoilt |= self._lent & objects
        self._lent &= ~objects
        self._outdate("usable")

    def add(self, additions: Bytes | None, searches: list[tuple[Box, SearchResult]]) -> None:
        """Take AURA's additions to the holes, and the searches that ended on this frame."""
        self.searches, self._additions = searches, additions
        if additions is not None:
            self._outdate("holes", "grid_holes", "usable")

    def _outdate(self, *cached: str) -> None:
        for name in cached:
            vars(self).pop(name, None)

    @cached_property
    def holes(self) -> Bytes:
        return self.view.holes(self.labels, self._additions)

    @cached_property
    def grid_holes(self) -> Bytes:
        return self._on_grid(self.holes)

    @cached_property
    def silhouettes(self) -> Bytes:
        """What the detector found, or the given mask, as 0/255 on the grid."""
        found = (self.view.labels > 0) * np.uint8(255)
        size = grid_size(self.view.frame)
        return cv2.threshold(shrink(found, size), 127, 255, cv2.THRESH_BINARY)[1]

    @property
    def known(self) -> Bytes:
        """255 on the grid where this frame seems to show the street, right up to its holes."""
        return ~(self.grid_holes | self.doubtful | self._fixtures)

    @cached_property
    def usable(self) -> Bytes:
        """The known cells that other frames may take: a mask can clip what lies beside it."""
        return self.known & ~self.beside(_RECOVERY_MARGIN)

    @property
    def grainless(self) -> Bytes:
        """255 on the grid where no grain may be copied from."""
        return self.beside(_GRAIN_MARGIN) | self.doubtful | self.grid_holes

    @property
    def doubtful(self) -> Bytes:
        """255 on the grid where other frames say that an object may be."""
        return self._on_grid(self.suspect) | grow(self.expected, 1)

    def beside(self, share: float) -> Bytes:
        """255 on the grid at and around objects, by a `share` of their size.

        Held ones count, but not shadows or `always_remove`, which have no pieces to lose.
        """
        objects = self._on_grid((self.labels > 0) * np.uint8(255))
        return surroundings(objects, share)

    @cached_property
    def origins(self) -> Samples:
        """Where each label cell was in the previous frame."""
        assert self.flow
        return self.origins_by(self.flow)

    def origins_by(self, flow: Flow) -> Samples:
        shape, grid = self.labels.shape, flow.shift.shape
        scale = np.array([shape[1] / grid[1], shape[0] / grid[0]], np.float32)
        return coordinates(*shape) + resized(flow.shift, shape) * scale

    @cached_property
    def thumbnails(self) -> tuple[Bytes, Bytes]:
        return thumbnails(self.view.frame, self.view.mask)

    @cached_property
    def flow(self) -> Flow | None:
        """None where the sequence starts, or is cut."""
        if not self.previous:
            return None
        if self._early_flow:
            return self._early_flow.result()
        return self._measure(self.previous, self._last_street)

    def _measure(self, previous: "FrameState", last: BackgroundMotion | None) -> Flow | None:
        return measure(self.thumbnails[0], previous.thumbnails[0], last.back if last else None)

    @cached_property
    def street(self) -> BackgroundMotion | None:
        if not self.previous or not self.flow:
            return None
        last = self._last_street
        return fit_street(
            self.flow, self.grid_holes, self.previous.grid_holes, last.epipole if last else None
        )

    @property
    def _last_street(self) -> BackgroundMotion | None:
        return vars(self.previous).get("street") if self.previous else None

    @cached_property
    def _fixtures(self) -> Bytes:
        bonnet = self.view.bonnet()
        return self._riding if bonnet is None else self._riding | self._on_grid(bonnet)

    @property
    def _riding(self) -> Bytes:
        for later in (self, self.next):
            if later and later.previous and later.street:
                return rides_along(later.thumbnails[1], later.previous.thumbnails[1], later.street)
        return np.zeros_like(self.grid_holes)

    def _on_grid(self, mask: Bytes) -> Bytes:
        touched = shrink(mask, grid_size(self.view.frame))
        return grow(cv2.threshold(touched, 0, 255, cv2.THRESH_BINARY)[1], 1)
