"""A detector's samples: warped crops, with real objects pasted in."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from mfn_model.files import BACKGROUND, PERSON, PLATE, VEHICLE
from mfn_pipeline.arrays import Bytes, Samples
from mfn_pipeline.tiles import turned
from mfn_training.data.augment import add_bonnet, add_shade, degrade, log_uniform, recolour
from mfn_training.data.labels import Example, load, sampling_odds
from mfn_training.data.layouts import SIGN
from mfn_training.data.paste import Layers, Paster
from mfn_training.data.targets import note_unmarked_parts, soft_targets

_TALL_ODDS = 1.3
_TURN_ODDS = (0.88, 0.04, 0.04, 0.04)
_MESH = np.indices((20, 20)).T / 20 - 0.475
"""Places in a crop, from -0.5 to 0.5. A warp is worked out on these, and then interpolated."""


@cache
def _spots(example: Example) -> list[Samples]:
    """A coarse list of where the picture's objects are, by class, to aim crops at."""
    mask = load(example)[1][::6, ::6]
    found = (np.argwhere(mask == kind)[:, ::-1] * 6 for kind in (PERSON, VEHICLE, PLATE, SIGN))
    return [places for places in found if len(places)]


def _has_tall_vehicle(example: Example) -> bool:
    """A bus, a truck, a trailer or a close car: these are rare, and are missed most."""
    solid = load(example)[1][::6, ::6] == VEHICLE
    return bool((solid.mean(0) > 0.3).mean() > 0.08)


class Crops:
    def __init__(self, examples: Sequence[Example], side: int, crop: int) -> None:
        self._examples, self._side, self._crop = examples, side, crop
        odds = sampling_odds(examples) * [
            _TALL_ODDS if _has_tall_vehicle(e) else 1 for e in examples
        ]
        self._odds, self._paster = odds / odds.sum(), Paster(examples)

    def sample(self, random: np.random.Generator) -> tuple[Bytes, Bytes, int]:
        """The image, its `soft_targets`, and the clockwise quarter turns that set it upright."""
        image, mask = self._view(random)
        if random.random() < 0.5:
            self._paster.add_signs((image, mask), random)
        if random.random() < 0.45:
            scenery = self._view(random) if random.random() < 0.4 else None
            self._paster.populate((image, mask), scenery, random)
        if random.random() < 0.2:
            # Only half are aimed at people, so that shade alone is no sign of one.
            places = np.argwhere(mask[::4, ::4] == PERSON) * 4
            if not len(places) or random.random() < 0.5:
                places = random.integers(self._crop, size=(1, 2))
            y, x = places[random.integers(len(places))].tolist()
            image = add_shade(image, (x, y), random)
        if random.random() < 0.12:
            mask[add_bonnet(image, random)] = BACKGROUND
        image = recolour(image, random, random.uniform(0.3, 1))
        if random.random() < 0.12:
            self._add_rim(image, mask, random)
        turns = int(random.choice(4, p=_TURN_ODDS))
        image, mask = (turned(layer, -90 * turns) for layer in (degrade(image, random), mask))
        return image, soft_targets(mask), turns

    def _add_rim(self, image: Bytes, mask: Bytes, random: np.random.Generator) -> None:
        """The black around a fisheye's circle or a rectified image, which cuts objects off."""
        radius, angle = self._crop * log_uniform(random, 0.7, 8), random.uniform(0, 2 * np.pi)
        away = radius - self._crop * random.uniform(0.05, 0.45)
        x, y = (round(self._crop / 2 + away * f(angle)) for f in (np.cos, np.sin))
        outside = cv2.circle(np.full(image.shape[:2], 255, np.uint8), (x, y), round(radius), 0, -1)
        image[outside > 0], mask[outside > 0] = random.choice((0, 0, 8)), BACKGROUND

    def _view(self, random: np.random.Generator) -> Layers:
        example = self._examples[random.choice(len(self._examples), p=self._odds)]
        (image, mask), spots = load(example), _spots(example)
        size, close = np.array(mask.shape[::-1]), random.random() < 0.08
        zoom = log_uniform(random, 1.5, 5) if close else log_uniform(random, 0.65, 1.5)
        span = self._crop * size.min() / self._side / zoom
        centre = random.random(2) * size
        if spots and random.random() < (0.8 if close else 0.6):
            places = spots[random.integers(len(spots))]
            centre = places[random.integers(len(places))] + random.uniform(-0.45, 0.45, 2) * span
        half = np.minimum(span / 2, size / 2)
        mesh, angle = _MESH, random.normal(0, 0.3 if random.random() < 0.08 else 0.04)
        if random.random() < 0.2:  # Part of a wide-angle lens's view.
            rays = mesh - random.uniform(-0.6, 0.6, 2)
            bent = rays * (rays**2).sum(2, keepdims=True) * random.uniform(0.1, 0.45)
            mesh, angle = mesh + bent - bent.mean((0, 1)), angle + random.normal(0, 0.1)
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        stretch = random.choice((-1, 1)) * log_uniform(random, 0.78, 1.18), 1
        coarse = (mesh * stretch) @ turn * span + centre.clip(half, size - half)
        rim = self._crop // len(mesh) // 2 + 1  # Where interpolation would repeat the last place.
        places = cv2.resize(coarse.astype(np.float32), (self._crop + 2 * rim,) * 2)
        image, mask = (
            cv2.remap(layer, places[rim:-rim, rim:-rim], None, how, borderMode=cv2.BORDER_REFLECT)
            for layer, how in ((image, cv2.INTER_LINEAR), (mask, cv2.INTER_NEAREST))
        )
        return image, note_unmarked_parts(mask)
