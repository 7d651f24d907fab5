"""Drawn road signs and traffic lights, since the labelled pictures hold few kinds of them."""

import string

import cv2
import numpy as np

from mfn_pipeline.arrays import Bytes
from mfn_training.data.augment import log_uniform
from mfn_training.data.cutouts import Cutout
from mfn_training.data.layouts import SIGN

Colour = tuple[int, int, int]

_ROWS = 96
_FONTS = cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_COMPLEX
WHITE, BLACK, YELLOW, ORANGE = (235, 235, 235), (25, 25, 25), (30, 200, 240), (20, 120, 245)
GREEN, BLUE, BROWN, RED = (70, 115, 10), (165, 80, 15), (35, 60, 95), (35, 35, 200)
_PANELS = (
    *[(face, WHITE, (0.9, 4.5)) for face in (GREEN, GREEN, GREEN, BLUE, BROWN)],
    *[(face, BLACK, (0.55, 1.1)) for face in (WHITE, WHITE, YELLOW, ORANGE)],
    (WHITE, RED, (0.55, 1.0)),
    (RED, WHITE, (0.6, 1.4)),
    ((120, 120, 120), (110, 110, 110), (0.6, 2.5)),
)
"""Face, lettering and aspect. No light panel is wide, since that is what a plate looks like."""
_LAMPS = (60, 60, 255), (60, 200, 255), (190, 255, 80)


def draw_sign(random: np.random.Generator) -> Cutout:
    """Half of them stand on a post."""
    layers = _light(random) if random.random() < 0.3 else _panel(random)
    if random.random() < 0.5:
        post = np.zeros((int(_ROWS * random.uniform(0.3, 1.5)), *layers.shape[1:]), np.uint8)
        middle, half = layers.shape[1] // 2, random.integers(2, 6)
        post[:, middle - half : middle + half] = [int(random.integers(20, 170))] * 3 + [255]
        layers = np.vstack([layers, post])
    image = cv2.GaussianBlur(layers[..., :3], (0, 0), log_uniform(random, 0.5, 3))
    return Cutout(image, layers[..., 3].copy(), np.full(image.shape[:2], SIGN, np.uint8))


def lettering(
    text: str, shape: tuple[int, ...], face: Colour, ink: Colour, random: np.random.Generator
) -> Bytes:
    """The text, stretched to fill this shape."""
    font, weight = int(random.choice(_FONTS)), int(random.integers(1, 5))
    (width, height), _ = cv2.getTextSize(text, font, 1.5, weight)
    image = np.full((height + 8, width + 4, 3), face, np.uint8)
    cv2.putText(image, text, (2, height + 2), font, 1.5, ink, weight)
    return cv2.resize(image, shape[1::-1], interpolation=cv2.INTER_AREA)


def _panel(random: np.random.Generator) -> Bytes:
    face, ink, aspects = _PANELS[random.integers(len(_PANELS))]
    columns = round(_ROWS * log_uniform(random, *aspects))
    image = np.full((_ROWS, columns, 3), face, np.uint8)
    lines = 1 if columns > 3 * _ROWS else int(random.integers(2, 5))
    for line in np.array_split(image[8:-8, 8:-8], lines):
        count = max(round(line.shape[1] / len(line) * random.uniform(0.8, 1.5)), 1)
        word = "".join(random.choice(list(string.ascii_letters + "0123456789<>"), count))
        line[:] = lettering(word, line.shape, face, ink, random)
    shape = np.zeros(image.shape[:2], np.uint8)
    # A rectangle, or for some a triangle, a diamond, an octagon or a disc.
    corners = random.choice((0, 0, 0, 3, 4, 4, 8, 24)) if columns < 1.3 * _ROWS else 0
    turns = np.arange(corners) * 2 * np.pi / max(corners, 1) + np.pi * random.integers(2)
    outline = (
        np.c_[np.sin(turns), np.cos(turns)] if corners else [[1, 1], [1, -1], [-1, -1], [-1, 1]]
    )
    points = ((np.array(outline) + 1) / 2 * (columns - 1, _ROWS - 1)).astype(np.int32)
    cv2.fillPoly(shape, [points], 255)
    cv2.polylines(image, [points], True, ink, int(random.integers(2, 12)))
    return np.dstack([image, shape])


def _light(random: np.random.Generator) -> Bytes:
    pitch = _ROWS // 3
    housing = YELLOW if random.random() < 0.35 else (255, 255, 255)
    paint = np.multiply(housing, random.uniform(0.03, 0.9 if housing == YELLOW else 0.3))
    image = np.full((_ROWS, int(pitch * random.uniform(1, 1.7)), 3), paint, np.uint8)
    lit = random.integers(4)
    for index, lamp in enumerate(_LAMPS):
        centre = image.shape[1] // 2, index * pitch + pitch // 2
        colour = lamp if index == lit else (0.4 * paint).tolist()
        cv2.circle(image, centre, int(pitch * random.uniform(0.28, 0.45)), colour, -1)
    layers = np.dstack([image, np.full(image.shape[:2], 255, np.uint8)])
    return np.rot90(layers).copy() if random.random() < 0.1 else layers
