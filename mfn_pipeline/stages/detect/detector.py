"""The detector, with its second passes over large frames and over frames that are not upright."""

import logging
import math
from collections.abc import Collection, Sequence

import cv2
import numpy as np

from mfn_model.files import KIND, NEARLY_VETOED, PERSON, SURE, TURN, VEHICLE, VETOED
from mfn_pipeline.arrays import Bgr, Bytes, Labels
from mfn_pipeline.classes import NAMES
from mfn_pipeline.engines import Engine
from mfn_pipeline.engines.graph import Graph, VitCache
from mfn_pipeline.errors import EngineError
from mfn_pipeline.stages.detect.canary import Canary
from mfn_pipeline.stages.detect.carry import VitCarry
from mfn_pipeline.tiles import shrink, turned

log = logging.getLogger(__name__)

LEAST_SCALE = 0.35
"""A person 80 pixels tall may be recognised, and is found if scaled by no less than this."""
_HEADROOM = np.ones((3, 1), np.uint8)
"""Two cells above each person go too: the top of the head is what detectors most often clip."""


def turn_of(labels: Labels) -> int:
    """From the graph's own labels: the clockwise degrees that would set their picture upright."""
    return 90 * int(labels[0, 0] % VETOED // TURN)


class Detector:
    """Labels frames on a coarse grid, with the `kinds` that are to be removed.

    No labels come from an input shape that has not passed the canary's check, and that check is
    repeated after every frame in which nothing was found.
    """

    def __init__(
        self, graph: Graph, engine: Engine, kinds: Collection[int] = (PERSON, VEHICLE)
    ) -> None:
        self.engine, self.graph, self.kinds = engine, graph, kinds
        self._canary, self._has_warned = Canary(self._run, kinds), False
        self._canary.check((1, *graph.rounded(self._canary.picture.shape, 1)[::-1], 3))

    def __call__(self, frames: Sequence[Bgr]) -> list[Labels]:
        """The frames are of one size."""
        return [labels & KIND for labels in self.graded(frames)]

    def graded(self, frames: Sequence[Bgr], reduced: Sequence[Bgr] = ()) -> list[Labels]:
        """With `SURE` added where the detector is."""
        found = self._checked(reduced or [self.reduced(frame) for frame in frames])
        return [self._finished(*pair) for pair in zip(frames, found, strict=True)]

    def next_of(self, carry: VitCarry, frame: Bgr, image: Bgr, time: float) -> Labels:
        """`graded`, for a camera's next frame, on which the ViT may not have to run.

        `image` is the frame, `reduced`.
        """
        return self._finished(frame, self._carried(carry, image, time), carry, time)

    def views(
        self, views: Sequence[Bgr], carry: VitCarry | None = None, time: float = 0.0
    ) -> Bytes:
        """The graph's own labels for the views, of an input size, that make up one frame."""
        found = self._windows(views, carry, time)
        if not (found & KIND).any():
            self._canary.check((min(len(views), self.engine.batch), *views[0].shape))
        return found

    def wanted(self, labels: Labels) -> Labels:
        """With headroom, and without the kinds that stay."""
        if PERSON in self.kinds:
            people = (labels & KIND == PERSON).view(np.uint8)
            people = cv2.dilate(people, _HEADROOM, anchor=(0, 0)) > 0
            labels[people] = labels[people] & SURE | PERSON
        for kind in NAMES.keys() - self.kinds:
            labels[labels & KIND == kind] = 0
        return labels

    def warn_of_turn(self, degrees: int) -> None:
        if not self._has_warned:
            log.warning(
                "A frame seems to need a clockwise turn of %d degrees, so it is searched both "
                "ways. If its camera is mounted so, `rotation` is faster and fills better.",
                degrees,
            )
            self._has_warned = True

    def areas_in(self, tiles: Sequence[Bytes]) -> list[float]:
        """The share of each small picture that is labelled as an object."""
        images = [cv2.resize(tile, self.graph.rounded(tile.shape, 1)) for tile in tiles]
        found = self._run(np.stack(images))
        return [float(np.mean(labels % TURN > 0)) for labels in found]

    def reduced(self, frame: Bgr) -> Bgr:
        return shrink(frame, self._input_size(frame))

    def needs_windows(self, frame: Bgr) -> bool:
        """Whether it is so large that small people need a second pass."""
        return bool(self.graph.side < LEAST_SCALE * min(frame.shape[:2]))

    def _input_size(self, frame: Bytes) -> tuple[int, int]:
        return self.graph.rounded(frame.shape, self.graph.side / min(frame.shape[:2]))

    def _finished(
        self, frame: Bgr, labels: Labels, carry: VitCarry | None = None, time: float = 0.0
    ) -> Labels:
        degrees = turn_of(labels)
        labels = self._completed(frame, labels % TURN, carry, time)
        return self._also_upright(frame, labels, degrees) if degrees else labels

    def _completed(
        self, frame: Bgr, labels: Labels, carry: VitCarry | None = None, time: float = 0.0
    ) -> Labels:
        """`wanted`, with small people."""
        if PERSON in self.kinds and self.needs_windows(frame):
            small, sure = self._small_people(frame, labels.shape, carry, time)
            labels[small] = labels[small] & SURE | PERSON
            labels[sure] |= SURE
        return self.wanted(labels)

    def _also_upright(self, frame: Bytes, labels: Bytes, degrees: int) -> Bytes:
        """Add what is found in the frame when it is turned. A wrong guess can then lose nothing."""
        self.warn_of_turn(degrees)
        upright = turned(frame, degrees)
        found = self._checked([self.reduced(upright)])[0]
        found = turned(self._completed(upright, found % TURN), -degrees)
        return np.where((found > 0) & (labels & KIND != PERSON), found, labels)

    def _small_people(
        self, frame: Bgr, grid: tuple[int, ...], carry: VitCarry | None, time: float
    ) -> list[Bytes]:
        """People, and sure people, in n by n overlapping windows of the first pass's size."""
        size = self._input_size(frame)
        overlap = self.graph.stride * math.ceil(32 / self.graph.stride)
        count = math.ceil((LEAST_SCALE * min(frame.shape[:2]) - overlap) / (min(size) - overlap))
        across, down = (side - overlap for side in size)
        image = shrink(frame, (count * across + overlap, count * down + overlap))
        cell = size[1] / grid[0]
        found = np.zeros([round(side / cell) for side in image.shape[:2]], np.uint8)
        corners = [(row * down, column * across) for row, column in np.ndindex(count, count)]
        windows = [image[top : top + size[1], left : left + size[0]] for top, left in corners]
        # Most windows are empty, and the whole frame has just been seen at this same size.
        results = self._windows(windows, carry, time) % TURN
        for (top, left), labels in zip(corners, results, strict=True):
            part = found[round(top / cell) :, round(left / cell) :][: grid[0], : grid[1]]
            part |= labels * (labels & KIND == PERSON)
        layers = ((found >= least) * np.uint8(255) for least in (PERSON, SURE))
        return [cv2.resize(x, grid[::-1], interpolation=cv2.INTER_AREA) > 0 for x in layers]

    def _windows(self, windows: Sequence[Bgr], carry: VitCarry | None, time: float) -> Bytes:
        """Any of them may be empty. A GPU takes them as batches, and carries nothing."""
        if not carry or self.engine.batch > 1:
            return self._checked(windows, may_be_empty=True)
        found = (self._carried(carry.views[i], x, time, True) for i, x in enumerate(windows))
        return np.stack(list(found))

    def _carried(
        self, carry: VitCarry, image: Bgr, time: float, may_be_empty: bool = False
    ) -> Labels:
        if carry.is_fresh(image, time):
            labels = np.asarray(self._checked([image], may_be_empty, carry.cache)[0])
            if carry.accepts(labels):
                return labels
        labels = np.asarray(self._checked([image], may_be_empty, cache := VitCache())[0])
        carry.renew(cache, image, time, labels)
        return labels

    def _checked(
        self, images: Sequence[Bgr], may_be_empty: bool = False, cache: VitCache | None = None
    ) -> Bytes:
        results, is_carried = [], bool(cache and cache.features is not None)
        for start in range(0, len(images), self.engine.batch):
            batch = np.stack(images[start : start + self.engine.batch])
            results.append(self._run(batch, cache))
            if self._canary.is_due(batch.shape):
                self._canary.check(batch.shape)
            elif not may_be_empty and not (results[-1] & KIND).any((1, 2)).all():
                self._canary.check(batch.shape, is_carried)
        return np.concatenate(results)

    def _run(self, batch: Bytes, cache: VitCache | None = None) -> Bytes:
        labels = self.engine.run(batch, cache)
        if labels.max() > VEHICLE + SURE + 3 * TURN + NEARLY_VETOED:
            raise EngineError("the detector's output is not finite")
        return labels
