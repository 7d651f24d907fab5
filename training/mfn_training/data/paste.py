"""Pasting real objects into a detector's sample: small, close or cut-off ones, and crowds."""

from collections.abc import Sequence

import cv2
import numpy as np

from mfn_model.files import BACKGROUND, HEAD, PERSON, PLATE, VEHICLE
from mfn_pipeline.arrays import Bytes, Samples
from mfn_pipeline.tiles import Box, shrink
from mfn_training.data.augment import log_uniform
from mfn_training.data.cutouts import cut_out
from mfn_training.data.labels import Example
from mfn_training.data.layouts import SIGN
from mfn_training.data.plates import draw_plate
from mfn_training.data.prompts import balanced
from mfn_training.data.roadside import draw_roadside
from mfn_training.data.signs import draw_sign
from mfn_training.data.targets import note_unmarked_parts, resize_mask

Layers = tuple[Bytes, Bytes]
"""An image and its mask."""

_ODDS = {PERSON: 0.44, VEHICLE: 0.16, HEAD: 0.1, PLATE: 0.3}
"""A head or a plate is pasted with no body, so that the detector needs none to find it."""
_HEIGHTS = dict.fromkeys(_ODDS, (18, 130)) | {HEAD: (16, 140), PLATE: (8, 130), SIGN: (10, 130)}
_GAINS = {PLATE: (0.9, 3.0), SIGN: (0.4, 2.4)}
"""Brightness over the scene's. Plates and signs are retroreflective."""
_DRAWN_SIGNS, _DRAWN_PLATES, _ROADSIDE = 0.55, 0.45, 0.15
_CLOSE = {PERSON: (0.1, 800), VEHICLE: (0.4, 400)}
"""How often an object is close, and its greatest height then."""
_MOST_ZOOM = 3.0


class Paster:
    def __init__(self, examples: Sequence[Example]) -> None:
        self._cutouts = cut_out(examples, [*_ODDS, SIGN])
        self._signs = self._cutouts.pop(SIGN, [])
        odds = np.array([_ODDS[kind] for kind in self._cutouts])
        self._odds = odds / odds.sum()

    def populate(self, onto: Layers, scenery: Layers | None, random: np.random.Generator) -> None:
        """Some outlines are filled with `scenery` instead, so that a seam is no cue."""
        side = len(onto[0])
        if PERSON in self._cutouts and random.random() < 0.12:
            spot, height = random.uniform(0, side, 2), log_uniform(random, 25, 120)
            for _ in range(random.integers(4, 10)):
                spot = spot + random.normal((0.2, 0), (0.3, 0.05)) * height
                self._paste(onto, PERSON, spot, height, None, random)
            return
        for _ in range(random.integers(1, 5) if self._cutouts else 0):
            kind = int(random.choice(list(self._cutouts), p=self._odds))
            chance, tallest = _CLOSE.get(kind, (0, 0))
            heights = (150, tallest) if random.random() < chance else _HEIGHTS[kind]
            spot, decoy = random.uniform(0, side, 2), scenery if random.random() < 0.6 else None
            self._paste(onto, kind, spot, log_uniform(random, *heights), decoy, random)

    def add_signs(self, onto: Layers, random: np.random.Generator) -> None:
        """So that the detector learns to leave them, and that not all that is pasted is to go."""
        for _ in range(random.integers(2, 8)):
            spot = random.uniform(0, len(onto[0]), 2) * (1, 0.8)
            self._paste(onto, SIGN, spot, log_uniform(random, *_HEIGHTS[SIGN]), None, random)

    def _paste(
        self,
        onto: Layers,
        kind: int,
        centre: Samples,
        height: float,
        decoy: Layers | None,
        random: np.random.Generator,
    ) -> None:
        image, shape, classes = self._choose(kind, height, random)
        rows, columns = shape.shape
        whole = Box(round(centre[0] - columns / 2), round(centre[1] - rows / 2), columns, rows)
        box = whole.grown(0, onto[0].shape)
        if box.width <= 0 or box.height <= 0:
            return
        inside = box.within(whole).slices
        weight = cv2.GaussianBlur(shape, (3, 3), 0.6)[inside].astype(np.float32) / 255
        if kind == SIGN:  # Behind objects, since a sign that is painted on a van goes with it.
            weight *= onto[1][box.slices] == BACKGROUND
        if decoy:
            image, classes = (layer[box.slices] for layer in decoy)
        else:
            light = (cv2.mean(onto[0])[1] + 20) / (cv2.mean(image)[1] + 20)
            gain = light * random.uniform(*_GAINS.get(kind, (0.5, 1.1)))
            image = cv2.convertScaleAbs(image[inside], alpha=min(gain, 1.4))
            classes = classes[inside]
        onto[0][box.slices] = cv2.blendLinear(image, onto[0][box.slices], weight, 1 - weight)
        np.copyto(onto[1][box.slices], classes, where=weight > 0.5)

    def _choose(self, kind: int, height: float, random: np.random.Generator) -> list[Bytes]:
        """A cut-out's image, shape and classes, at about this height."""
        cutouts = self._signs if kind == SIGN else self._cutouts[kind]
        if kind == SIGN and random.random() < _ROADSIDE:
            cutouts = [draw_roadside(random)]
        elif kind == SIGN and (not cutouts or random.random() < _DRAWN_SIGNS):
            cutouts = [draw_sign(random)]
        elif kind == PLATE and random.random() < _DRAWN_PLATES:
            cutouts = [draw_plate(random)]
        choices = [cutouts[index] for index in random.integers(len(cutouts), size=5)]
        cutout = max(choices, key=lambda c: len(c.shape)) if height > 150 else choices[0]
        scale = min(height / len(cutout.shape), _MOST_ZOOM)
        # A squeezed car has the build of a van, and a squeezed plate is seen from the side.
        across = scale * (log_uniform(random, 0.6, 1.15) if kind in (VEHICLE, PLATE, SIGN) else 1)
        size = max(round(cutout.shape.shape[1] * across), 2), round(len(cutout.shape) * scale)
        image, shape = shrink(cutout.image, size), shrink(cutout.shape, size)
        if kind == HEAD:
            if random.random() < 0.5:  # As through a window, with no outline to know it by.
                image, shape = shrink(cutout.image[len(cutout.image) // 6 :], size), shape | 255
            return [image, shape, np.full_like(shape, HEAD)]
        if kind != PLATE:
            return [image, shape, note_unmarked_parts(resize_mask(cutout.classes, size))]
        side = max(size) + min(size)
        tilt = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), random.normal(0, 12), 1)
        tilt[:, 2] += (side - np.array(size)) / 2
        image = cv2.warpAffine(balanced(image), tilt, (side, side), borderMode=cv2.BORDER_REPLICATE)
        shape = cv2.warpAffine(shape, tilt, (side, side))
        return [image, shape, np.full_like(shape, PLATE)]
