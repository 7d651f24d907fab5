"""MFN's samples: the paper's background-aware data (section III-C).

Departures: the limit on movable area holds for each training tile and not for the whole picture,
so that a busy recording still gives samples. The overlap rule acts on outlines, not on boxes.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.errors import MfnError
from mfn_pipeline.tiles import Box, shrink, window_around
from mfn_training.data.augment import log_uniform, recolour
from mfn_training.data.labels import Example, load, sampling_odds
from mfn_training.data.targets import movable, resize_mask

MOST_MOVABLE, MOST_OVERLAP = 0.05, 0.5
_TRIES = 2000


def apply_overlap_rule(hole: Bytes, objects: Bytes) -> Bytes:
    """An object that the hole mostly covers is cut out of it. One that it grazes joins it."""
    count, ids = cv2.connectedComponents(objects)
    overlap = np.bincount(ids[hole > 0], minlength=count) / np.bincount(ids.ravel()).clip(min=1)
    joins = (overlap > 0) & (overlap <= MOST_OVERLAP)
    ruled: Bytes = np.where(objects > 0, joins[ids], hole > 0) * np.uint8(255)
    return ruled


def draw_hole(hole: Bytes, shape: Bytes, centre: tuple[float, float], size: tuple[int, int]) -> Box:
    """Add a silhouette of this width and height, shifted to lie inside the picture."""
    left, top = (
        int(min(max(middle - side / 2, 0), limit - side))
        for middle, side, limit in zip(centre, size, hole.shape[::-1], strict=True)
    )
    box = Box(left, top, *size)
    hole[box.slices] |= cv2.resize(shape, size, interpolation=cv2.INTER_NEAREST)
    return box


class Holes:
    def __init__(self, examples: Sequence[Example], shapes: list[list[Bytes]], tile: int) -> None:
        self._examples, self._odds = examples, sampling_odds(examples)
        self._shapes, self._tile = shapes, tile

    def sample(self, random: np.random.Generator) -> Bytes:
        """One tile: BGR, the hole, and where the truth is background."""
        for _ in range(_TRIES):
            image, mask = load(self._examples[random.choice(len(self._examples), p=self._odds)])
            hole = np.zeros(image.shape[:2], np.uint8)
            height, width = image.shape[:2]
            centre = random.uniform(0, width), random.normal(0.6, 0.14) * height
            box = self._draw(hole, centre, random, 0.55)
            least = round(self._tile * log_uniform(random, 0.7, 1.4))
            window = window_around(box, hole.shape, least)
            objects = movable(resize_mask(mask[window.slices], (self._tile, self._tile)))
            if cv2.countNonZero(objects) < MOST_MOVABLE * objects.size:
                break
        else:
            raise MfnError(f"the pictures have no part with under {MOST_MOVABLE:.0%} of objects")
        for _ in range(random.choice(4, p=(0.45, 0.3, 0.15, 0.1))):
            centre = window.left + random.random() * window.width, box.top + box.height / 2
            self._draw(hole, centre, random, 0.5 * window.height / height)
        pixels, hole = (shrink(layer[window.slices], objects.shape) for layer in (image, hole))
        layers = [recolour(pixels, random, 0.6), apply_overlap_rule(hole, objects), ~objects]
        return np.dstack(layers)[:, :: random.choice((-1, 1))]

    def _draw(
        self, hole: Bytes, centre: tuple[float, float], random: np.random.Generator, most: float
    ) -> Box:
        shapes = self._shapes[random.integers(len(self._shapes))]
        shape = shapes[random.integers(len(shapes))]
        rows = len(hole) * log_uniform(random, min(0.07, most / 2), most)
        columns = rows * shape.shape[1] / len(shape) * log_uniform(random, 0.8, 1.6)
        size = max(round(min(columns, hole.shape[1] / 2)), 4), max(round(rows), 4)
        margin = int(random.integers(1, 4 + int(rows) // 12))
        box = draw_hole(hole, shape, centre, size).grown(margin, hole.shape)
        hole[box.slices] = cv2.dilate(hole[box.slices], np.ones((2 * margin + 1,) * 2))
        return box
