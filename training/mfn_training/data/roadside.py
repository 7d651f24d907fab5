"""Drawn fences, guard rails, barriers and cones, which are easily taken for vehicles or people."""

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes, Samples
from mfn_training.data.augment import log_uniform
from mfn_training.data.cutouts import Cutout
from mfn_training.data.layouts import SIGN
from mfn_training.data.signs import BLACK, GREEN, ORANGE, RED, WHITE, YELLOW

_ROWS = 64
_PAINTS = ORANGE, ORANGE, RED, YELLOW, GREEN, WHITE, BLACK, (150, 150, 150), (170, 165, 160)


def draw_roadside(random: np.random.Generator) -> Cutout:
    """It has the class of signs, as something that has to stay."""
    paint = np.array([*_PAINTS[random.integers(len(_PAINTS))], 255])
    layers = _cone(paint, random) if random.random() < 0.25 else _fence(paint, random)
    light = cv2.resize(random.uniform(0.6, 1.1, (4, 9)), layers.shape[1::-1])
    image = cv2.convertScaleAbs(layers[..., :3] * light[..., None])
    image = cv2.GaussianBlur(image, (0, 0), log_uniform(random, 0.4, 1.5))
    return Cutout(image, layers[..., 3].copy(), np.full(image.shape[:2], SIGN, np.uint8))


def _fence(paint: Samples, random: np.random.Generator) -> Bytes:
    """Bars between posts, from a fine mesh to one solid board, receding along the road."""
    columns = round(_ROWS * log_uniform(random, 2, 9))
    y, x = np.indices((_ROWS, columns))
    layers: Bytes = np.full((_ROWS, columns, 4), paint, np.uint8)
    if random.random() < 0.25:
        layers[(x + y * random.integers(-1, 2)) // random.integers(12, 40) % 2 == 0, :3] = WHITE
    bars = (y / _ROWS * random.choice((1, 1, 2, 3, 8))) % 1 < random.uniform(0.3, 1)
    posts = x % round(log_uniform(random, 8, 120)) < random.integers(2, 7)
    layers[..., 3] = (bars | posts) * random.uniform(170, 255)
    corners = np.array([[0, 0], [0, _ROWS], [columns, 0], [columns, _ROWS]], np.float32)
    far = corners.copy()
    far[2:, 1] *= random.uniform(0.3, 1)
    move = cv2.getPerspectiveTransform(corners, far)
    layers = cv2.warpPerspective(
        layers, move, (columns, _ROWS), borderValue=(*paint[:3].tolist(), 0)
    )
    return cv2.flip(layers, 1) if random.random() < 0.5 else layers


def _cone(paint: Samples, random: np.random.Generator) -> Bytes:
    """A cone, a drum or a bollard."""
    columns = round(_ROWS * random.uniform(0.15, 0.65))
    y, x = np.indices((_ROWS, columns))
    layers = np.full((_ROWS, columns, 4), paint, np.uint8)
    layers[y // random.integers(9, 22) % 2 == 1, :3] = WHITE
    half = np.interp(y, (0, _ROWS), (random.uniform(0.1, 1), 1)) * columns / 2
    layers[abs(x - columns / 2) > half, 3] = 0
    return layers
