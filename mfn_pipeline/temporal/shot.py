"""One frame of a sequence, with what the temporal stages know about it."""

from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes, Samples
from mfn_pipeline.aura.search import Outcome
from mfn_pipeline.temporal.fields import coordinates, grow, resized
from mfn_pipeline.temporal.flow import Flow, grid_size, measure, thumbnails
from mfn_pipeline.temporal.geometry import Street, fit_street, rides_along
from mfn_pipeline.tiles import Box, shrink
from mfn_pipeline.view import View

_FLOW_THREAD = ThreadPoolExecutor(thread_name_prefix="mfn_flow")


class Shot:
    """Motion is worked out when first needed, so an empty street costs only the detector.

    After a frame with an object it is sure to be needed, and starts beside the detector.
    """

    def __init__(self, view: View, time: float, previous: "Shot | None") -> None:
        self.view, self.time = view, time
        self.previous = previous
        self.next: Shot | None = None
        self.searches: list[tuple[Box, Outcome]] = []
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

    def mark(self, cells: Bytes, remove: bool, doubt: int) -> None:
        """Note a missed object, by class, whose place is known to within `doubt` cells."""
        if not cells.any():
            return
        self.suspect |= grow((cells > 0) * np.uint8(255), doubt)
        self._outdate("usable")
        if remove and not self.finished:
            self.labels = np.where(self.labels > 0, self.labels, grow(cells, 2))
            self._outdate("holes", "grid_holes")

    def add(self, additions: Bytes | None, searches: list[tuple[Box, Outcome]]) -> None:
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
    def usable(self) -> Bytes:
        """255 on the grid where this frame shows the street, with room to interpolate."""
        barred = self.grid_holes | self._on_grid(self.suspect) | self._riding
        bonnet = self.view.bonnet()
        return ~(barred if bonnet is None else barred | self._on_grid(bonnet))

    @cached_property
    def origins(self) -> Samples:
        """Where each label cell was in the previous frame."""
        assert self.flow
        shape, grid = self.labels.shape, self.flow.shift.shape
        scale = np.array([shape[1] / grid[1], shape[0] / grid[0]], np.float32)
        return coordinates(*shape) + resized(self.flow.shift, shape) * scale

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

    def _measure(self, previous: "Shot", last: Street | None) -> Flow | None:
        return measure(self.thumbnails[0], previous.thumbnails[0], last.back if last else None)

    @cached_property
    def street(self) -> Street | None:
        if not self.previous or not self.flow:
            return None
        last = self._last_street
        return fit_street(
            self.flow, self.grid_holes, self.previous.grid_holes, last.epipole if last else None
        )

    @property
    def _last_street(self) -> Street | None:
        return vars(self.previous).get("street") if self.previous else None

    @cached_property
    def _riding(self) -> Bytes:
        for later in (self, self.next):
            if later and later.previous and later.street:
                return rides_along(later.thumbnails[1], later.previous.thumbnails[1], later.street)
        return np.zeros_like(self.grid_holes)

    def _on_grid(self, mask: Bytes) -> Bytes:
        touched = shrink(mask, grid_size(self.view.frame))
        return grow(cv2.threshold(touched, 0, 255, cv2.THRESH_BINARY)[1], 1)
