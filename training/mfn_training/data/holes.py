"""MFN's samples: the paper's background-aware data (section III-C).

Departures: the limit on movable area holds for each training tile and not for the whole picture,
so that a busy recording still gives samples. The overlap rule acts on outlines, not on boxes.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_pipeline.errors import MfnError
from mfn_pipeline.perspective import with_rays
from mfn_pipeline.stages.grid import grow, rescaled
from mfn_pipeline.tiles import Box, adjusted, shrink, window_around
from mfn_training.data.augment import log_uniform, recolour
from mfn_training.data.labels import Example, load, sampling_odds
from mfn_training.data.targets import movable, resize_mask

MOST_MOVABLE, MOST_OVERLAP = 0.05, 0.5
_TRIES = 2000
_REMNANT_ODDS, _RIM_ODDS = 0.3, 0.15


def apply_overlap_rule(hole: Bytes, objects: Bytes) -> Bytes:
    """An object that the hole mostly covers is cut out of it. One that it grazes joins it."""
    count, found = cv2.connectedComponents(objects)
    ids = found.astype(int)
    overlap = np.bincount(ids[hole > 0], minlength=count) / np.bincount(ids.ravel()).clip(min=1)
    joins = (overlap > 0) & (overlap <= MOST_OVERLAP)
    ruled: Bytes = np.where(objects > 0, joins[ids], hole > 0) * np.uint8(255)
    return ruled


def _placed(centre: tuple[float, float], size: tuple[int, int], shape: tuple[int, ...]) -> Box:
    left, top = (
        int(min(max(middle - side / 2, 0), limit - side))
        for middle, side, limit in zip(centre, size, shape[::-1], strict=True)
    )
    return Box(left, top, *size)


def draw_hole(hole: Bytes, shape: Bytes, centre: tuple[float, float], size: tuple[int, int]) -> Box:
    """Add a silhouette of this width and height, shifted to lie inside the picture."""
    box = _placed(centre, size, hole.shape)
    hole[box.slices] |= cv2.resize(shape, size, interpolation=cv2.INTER_NEAREST)
    return box


class Holes:
    def __init__(
        self, examples: Sequence[Example], shapes: list[list[Bytes]], has_rays: bool = False
    ) -> None:
        self._examples, self._odds = examples, sampling_odds(examples).cumsum()
        self._shapes, self._has_rays = shapes, has_rays

    def sample(self, random: np.random.Generator, tile: int) -> Bytes:
        """One tile: BGR, the hole, any fill along rays, and where the truth is background."""
        for _ in range(_TRIES):
            index = int(self._odds[:-1].searchsorted(random.random()))
            image, mask = load(self._examples[index])
            height, width = mask.shape
            # Larger tiles are for larger holes.
            shape, size = self._silhouette(random, height * min(tile / 3000, 0.3), height * 0.6)
            size = min(size[0], width * 2 // 3), size[1]
            centre = random.uniform(0, width), random.normal(0.6, 0.14) * height
            box = _placed(centre, size, mask.shape)
            window = window_around(box, mask.shape, round(tile * log_uniform(random, 0.8, 1.6)))
            objects = movable(resize_mask(mask[window.slices], (tile, tile)))
            if cv2.countNonZero(objects) < MOST_MOVABLE * objects.size:
                break
        else:
            raise MfnError(f"the pictures have no part with under {MOST_MOVABLE:.0%} of objects")
        box = rescaled(box.within(window), (window.height, window.width), objects.shape)
        hole = np.zeros_like(objects)
        _draw(hole, shape, (box.left + box.width / 2, box.top + box.height / 2), box[2:], random)
        for _ in range(random.choice(4, p=(0.4, 0.3, 0.2, 0.1))):
            shape, size = self._silhouette(random, 0.08 * tile, 0.5 * tile)
            centre = random.uniform(0, tile), box.top + box.height * random.normal(0.5, 0.25)
            _draw(hole, shape, centre, size, random)
        pixels = recolour(shrink(image[window.slices], (tile, tile)), random, random.random())
        ruled = apply_overlap_rule(hole, objects) if objects.any() else hole
        if random.random() < _RIM_ODDS:
            _add_textured_rim(pixels, ruled, random)
        if random.random() < _REMNANT_ODDS:
            _add_remnant(pixels, ruled, random)
        layers = cv2.merge([pixels, ruled])
        layers = cv2.merge([with_rays(layers) if self._has_rays else layers, ~objects])
        return cv2.flip(layers, 1) if random.random() < 0.5 else layers

    def _silhouette(
        self, random: np.random.Generator, least: float, most: float
    ) -> tuple[Bytes, tuple[int, int]]:
        """A real outline, and a width and a height for it, the latter between these limits."""
        shapes = self._shapes[random.integers(len(self._shapes))]
        shape, rows = shapes[random.integers(len(shapes))], log_uniform(random, least, most)
        columns = rows * shape.shape[1] / len(shape) * log_uniform(random, 0.8, 1.6)
        return shape, (max(round(columns), 4), max(round(rows), 4))


def _add_textured_rim(pixels: Bytes, hole: Bytes, random: np.random.Generator) -> None:
    """What a mask that is too tight leaves all around. MFN must not draw it across the hole."""
    reach = max(round(len(hole) * log_uniform(random, 0.01, 0.1)), 1)
    rim = cv2.subtract(grow(hole, reach), hole)
    side = round(len(hole) / log_uniform(random, 1, 3))
    noise = random.normal(128, log_uniform(random, 6, 40), (side, side, random.choice((1, 3))))
    texture = np.broadcast_to(noise.clip(0, 255), (side, side, 3)).astype(np.uint8, order="C")
    cv2.copyTo(adjusted(pixels, cv2.resize(texture, hole.shape)), rim, pixels)


def _add_remnant(pixels: Bytes, hole: Bytes, random: np.random.Generator) -> None:
    """What a real mask leaves at its edge: a strip of shadow below it, or a clipped piece.

    The street under the hole stays as it was, so MFN learns not to continue these.
    """
    tile, reach = len(hole), int(random.integers(1, 3 + len(hole) // 32))
    is_shadow, spot = random.random() < 0.5, np.zeros_like(hole)
    kernel = np.ones((reach + 1, 1) if is_shadow else (3, 3), np.uint8)
    rim = cv2.dilate(hole, kernel, anchor=(0, reach) if is_shadow else (1, 1)) & ~hole
    if not len(places := np.argwhere(rim)):
        return
    centre = places[random.integers(len(places)), ::-1].tolist()
    axes = [round(tile * log_uniform(random, 0.015, 0.08)) for _ in centre]
    axes[0] *= 4 if is_shadow else 1
    cv2.ellipse(spot, centre, axes, 0, 0, 360, 255, -1)
    if is_shadow:
        at = (spot & rim) > 0
        pixels[at] = pixels[at] * random.uniform(0.1, 0.6)
    else:
        pixels[spot > hole] = random.uniform(-64, 320, 3).clip(0, 255)


def _draw(
    hole: Bytes,
    shape: Bytes,
    centre: tuple[float, float],
    size: tuple[int, ...],
    random: np.random.Generator,
) -> None:
    """With a margin, as cleaning adds one."""
    fitted = min(max(size[0], 1), hole.shape[1]), min(max(size[1], 1), len(hole))
    margin = int(random.integers(1, 3 + fitted[1] // 16))
    at = draw_hole(hole, shape, centre, fitted).grown(margin, hole.shape).slices
    hole[at] = cv2.dilate(hole[at], np.ones((2 * margin + 1,) * 2))
