"""The detector, its finer pass over large frames, and the check that it can still see."""

import math
import time
from collections.abc import Collection, Sequence

import cv2
import numpy as np

from mfn_model.files import PERSON, SURE, VEHICLE
from mfn_pipeline.arrays import Bytes
from mfn_pipeline.classes import NAMES
from mfn_pipeline.engines import Engine
from mfn_pipeline.engines.graph import Graph
from mfn_pipeline.errors import EngineError
from mfn_pipeline.samples import CANARY, CANARY_OBJECTS
from mfn_pipeline.tiles import shrink

CHECK_EVERY_S = 60.0
_KIND = SURE - 1
_LEAST_SCALE = 0.35
"""A person 80 pixels tall may be recognised, and is found if scaled by no less than this."""
_HEADROOM = np.ones((3, 1), np.uint8)
"""Two cells above each person go too: the top of the head is what detectors most often clip."""


class Detector:
    """Labels upright frames on a coarse grid, with the `kinds` that are to be removed.

    A broken engine looks like an empty street, so a small bundled picture is run at start-up,
    once a minute, after every frame in which nothing was found, and until a failed check passes.
    """

    def __init__(
        self, graph: Graph, engine: Engine, kinds: Collection[int] = (PERSON, VEHICLE)
    ) -> None:
        self.engine, self.graph, self.kinds = engine, graph, kinds
        picture = np.asarray(cv2.imread(str(CANARY)))
        self._canary = cv2.resize(picture, graph.rounded(picture.shape, 1))
        self._check()

    def __call__(self, frames: Sequence[Bytes]) -> list[Bytes]:
        """The frames are of one size."""
        return [labels & _KIND for labels in self.graded(frames)]

    def graded(self, frames: Sequence[Bytes]) -> list[Bytes]:
        """With `SURE` added where the detector is."""
        scale = self.graph.side / min(frames[0].shape[:2])
        size = self.graph.rounded(frames[0].shape, scale)
        found = self._run([shrink(frame, size) for frame in frames])
        if not found.any((1, 2)).all() or time.monotonic() >= self._next_check:
            self._check()
        for frame, labels in zip(frames, found, strict=True) if PERSON in self.kinds else ():
            people = labels & _KIND == PERSON
            if scale < _LEAST_SCALE:
                small, sure = self._small_people(frame, size, labels.shape)
                people |= small
                labels[sure] |= SURE
            people = cv2.dilate(people.view(np.uint8), _HEADROOM, anchor=(0, 0)) > 0
            labels[people] = labels[people] & SURE | PERSON
        for kind in NAMES.keys() - self.kinds:
            found[found & _KIND == kind] = 0
        return list(found)

    def areas_in(self, tiles: Sequence[Bytes]) -> list[float]:
        """The share of each small picture that is labelled as an object."""
        found = self._run([cv2.resize(tile, self.graph.rounded(tile.shape, 1)) for tile in tiles])
        return [float(np.mean(labels > 0)) for labels in found]

    def _small_people(
        self, frame: Bytes, size: tuple[int, int], grid: tuple[int, ...]
    ) -> list[Bytes]:
        """People, and sure people, in n by n overlapping windows of the first pass's size."""
        overlap = self.graph.stride * math.ceil(32 / self.graph.stride)
        count = math.ceil((_LEAST_SCALE * min(frame.shape[:2]) - overlap) / (min(size) - overlap))
        across, down = (side - overlap for side in size)
        image = shrink(frame, (count * across + overlap, count * down + overlap))
        cell = size[1] / grid[0]
        found = np.zeros([round(side / cell) for side in image.shape[:2]], np.uint8)
        corners = [(row * down, column * across) for row, column in np.ndindex(count, count)]
        windows = [image[top : top + size[1], left : left + size[0]] for top, left in corners]
        for (top, left), labels in zip(corners, self._run(windows), strict=True):
            part = found[round(top / cell) :, round(left / cell) :][: grid[0], : grid[1]]
            part |= labels * (labels & _KIND == PERSON)
        layers = ((found >= least) * np.uint8(255) for least in (PERSON, SURE))
        return [cv2.resize(x, grid[::-1], interpolation=cv2.INTER_AREA) > 0 for x in layers]

    def _run(self, images: Sequence[Bytes]) -> Bytes:
        labels = self.engine.run(np.stack(images))
        if labels.max() > VEHICLE + SURE:
            raise EngineError("the detector's output is not finite")
        return labels

    def _check(self) -> None:
        self._next_check = 0.0
        labels = self._run([self._canary])[0] & _KIND
        height, width = labels.shape
        for kind, left, top, right, bottom in CANARY_OBJECTS:
            rows = slice(round(top * height), round(bottom * height))
            found = labels[rows, round(left * width) : round(right * width)] == kind
            if kind in self.kinds and found.mean() < 0.5:
                raise EngineError(
                    f"the detector is blind: it misses a {NAMES[kind]} in its test picture"
                )
        self._next_check = time.monotonic() + CHECK_EVERY_S
