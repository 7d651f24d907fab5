"""The detector, and the check that it can still see."""

import time

import cv2
import numpy as np

from mfn_model.files import PERSON, VEHICLE
from mfn_pipeline.arrays import Bytes
from mfn_pipeline.engines import Engine
from mfn_pipeline.engines.graph import Graph
from mfn_pipeline.errors import EngineError
from mfn_pipeline.samples import CANARY, CANARY_OBJECTS
from mfn_pipeline.tiles import shrink

CHECK_EVERY_S = 60.0


class Detector:
    """Labels upright frames on a coarse grid.

    A broken engine looks like an empty street, so a small bundled picture is run at start-up,
    once a minute, after every frame in which nothing was found, and until a failed check passes.
    """

    def __init__(self, graph: Graph, engine: Engine) -> None:
        self.engine = engine
        self._graph = graph
        picture = np.asarray(cv2.imread(str(CANARY)))
        self._canary = cv2.resize(picture, graph.rounded(picture.shape, 1))
        self._check()

    def __call__(self, frame: Bytes) -> Bytes:
        size = self._graph.rounded(frame.shape, self._graph.side / min(frame.shape[:2]))
        labels = self._run(shrink(frame, size))
        if not labels.any() or time.monotonic() >= self._next_check:
            self._check()
        return labels

    def area_in(self, tile: Bytes) -> float:
        """The share of a small picture that is labelled as an object."""
        return float((self._run(cv2.resize(tile, self._graph.rounded(tile.shape, 1))) > 0).mean())

    def _run(self, image: Bytes) -> Bytes:
        labels: Bytes = self.engine.run(image[None])[0]
        if labels.max() > VEHICLE:
            raise EngineError("the detector's output is not finite")
        return labels

    def _check(self) -> None:
        self._next_check = 0.0
        labels = self._run(self._canary)
        height, width = labels.shape
        for kind, left, top, right, bottom in CANARY_OBJECTS:
            rows = slice(round(top * height), round(bottom * height))
            if (labels[rows, round(left * width) : round(right * width)] == kind).mean() < 0.5:
                missed = "person" if kind == PERSON else "vehicle"
                raise EngineError(
                    f"the detector is blind: it misses a {missed} in its test picture"
                )
        self._next_check = time.monotonic() + CHECK_EVERY_S
