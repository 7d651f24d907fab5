"""Drawn number plates. The labelled pictures hold few countries' plates, and without these the
detector takes any crisp lettering for one of the drawn signs."""

import string

import cv2
import numpy as np

from mfn_model.files import PLATE
from mfn_training.data.augment import log_uniform
from mfn_training.data.cutouts import Cutout
from mfn_training.data.signs import BLACK, BLUE, RED, WHITE, YELLOW, lettering

_ROWS = 96
_COLOURS = (
    *[(WHITE, BLACK)] * 6,
    *[(YELLOW, BLACK)] * 3,
    (WHITE, BLUE),
    (WHITE, RED),
    (BLACK, WHITE),
)
"""Face and lettering. None is white on blue or green, since street names are."""
_ASPECTS = 4.7, 4.7, 4.2, 3.1, 2.0, 2.0
"""Europe's, China's and Brazil's, and North America's and Japan's."""


def draw_plate(random: np.random.Generator) -> Cutout:
    face, ink = _COLOURS[random.integers(len(_COLOURS))]
    aspect = random.choice(_ASPECTS)
    image = np.full((_ROWS, round(_ROWS * aspect), 3), face, np.uint8)
    band = 40 if aspect > 4 and random.random() < 0.7 else 0
    image[:, :band] = BLUE
    number = list(random.choice(list(string.ascii_uppercase + string.digits * 3), 7))
    for place in random.integers(1, 7, random.integers(3)):
        number.insert(place, " ")
    margin = int(random.integers(6, 16) if aspect > 3 else random.integers(18, 28))
    line = image[margin:-margin, band + 10 : -10]
    line[:] = lettering("".join(number), line.shape, face, ink, random)
    if aspect < 3:  # The state's name.
        line = image[4:margin, 50:-50]
        name = "".join(random.choice(list(string.ascii_letters), 8))
        line[:] = lettering(name, line.shape, face, ink, random)
    if random.random() < 0.7:
        cv2.rectangle(image, (0, 0), image.shape[1::-1], BLACK, int(random.integers(3, 16)))
    image = cv2.GaussianBlur(image, (0, 0), log_uniform(random, 0.5, 3))
    shape = np.full(image.shape[:2], 255, np.uint8)
    return Cutout(image, shape, np.full_like(shape, PLATE))
