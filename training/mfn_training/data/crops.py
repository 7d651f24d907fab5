"""The `fast` detector's samples: warped crops, with real objects pasted in."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from mfn_model.files import PERSON, VEHICLE
from mfn_pipeline.arrays import Bytes, Samples
from mfn_pipeline.tiles import Box, shrink
from mfn_training.data.augment import degrade, log_uniform, recolour
from mfn_training.data.cutouts import cut_out
from mfn_training.data.labels import Example, load, sampling_odds

_GRID = 4
_TALL_ODDS = 2.5
_MESH = np.indices((20, 20)).T / 20 - 0.475
"""Places in a crop, from -0.5 to 0.5. A warp is worked out on these, and then interpolated."""


@cache
def _spots(example: Example) -> list[Samples]:
    """A coarse list of where the picture's objects are, by class, to aim crops at."""
    target = load(example)[1][::6, ::6]
    found = (np.argwhere(target[..., kind] > 160)[:, ::-1] * 6 for kind in (PERSON, VEHICLE))
    return [places for places in found if len(places)]


def _has_tall_vehicle(example: Example) -> bool:
    """A bus, a truck, a trailer or a close car: these are rare, and are missed most."""
    solid = load(example)[1][::6, ::6, VEHICLE] > 127
    return bool((solid.mean(0) > 0.3).mean() > 0.08)


class Crops:
    def __init__(self, examples: Sequence[Example], side: int, crop: int) -> None:
        self._examples, self._side, self._crop = examples, side, crop
        odds = sampling_odds(examples) * [
            _TALL_ODDS if _has_tall_vehicle(e) else 1 for e in examples
        ]
        self._odds, self._cutouts = odds / odds.sum(), cut_out(examples)

    def sample(self, random: np.random.Generator) -> tuple[Bytes, Bytes]:
        image, target = self._view(random)
        if self._cutouts and random.random() < 0.4:
            self._populate(image, target, random)
        image = recolour(image, random, random.uniform(0.4, 1))
        if random.random() < 0.25:
            self._add_rim(image, target, random)
        target = cv2.resize(target, (self._crop // _GRID,) * 2, interpolation=cv2.INTER_AREA)
        return degrade(image, random), target

    def _add_rim(self, image: Bytes, target: Bytes, random: np.random.Generator) -> None:
        """The black around a fisheye's circle or a rectified image, which cuts objects off."""
        radius, angle = self._crop * log_uniform(random, 0.7, 8), random.uniform(0, 2 * np.pi)
        away = radius - self._crop * random.uniform(0.05, 0.45)
        x, y = (round(self._crop / 2 + away * f(angle)) for f in (np.cos, np.sin))
        outside = cv2.circle(np.full(image.shape[:2], 255, np.uint8), (x, y), round(radius), 0, -1)
        image[outside > 0], target[outside > 0] = random.choice((0, 0, 8)), (255, 0, 0)

    def _view(self, random: np.random.Generator) -> tuple[Bytes, Bytes]:
        example = self._examples[random.choice(len(self._examples), p=self._odds)]
        layers, spots = load(example), _spots(example)
        size = np.array(layers[0].shape[1::-1])
        zoom = log_uniform(random, 0.62, 1.45) if random.random() < 0.93 else random.uniform(1.5, 3)
        span = self._crop * size.min() / self._side / zoom
        centre = random.random(2) * size
        if spots and random.random() < 0.65:
            places = spots[random.integers(len(spots))]
            centre = places[random.integers(len(places))] + random.uniform(-0.45, 0.45, 2) * span
        half = np.minimum(span / 2, size / 2)
        mesh, angle = _MESH, random.normal(0, 0.05)
        if random.random() < 0.25:  # Part of a wide-angle lens's view.
            rays = mesh - random.uniform(-0.6, 0.6, 2)
            bent = rays * (rays**2).sum(2, keepdims=True) * random.uniform(0.1, 0.45)
            mesh, angle = mesh + bent - bent.mean((0, 1)), 3 * angle
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        stretch = random.choice((-1, 1)) * log_uniform(random, 0.85, 1.18), 1
        coarse = (mesh * stretch) @ turn * span + centre.clip(half, size - half)
        rim = self._crop // len(mesh) // 2 + 1  # Where interpolation would repeat the last place.
        places = cv2.resize(coarse.astype(np.float32), (self._crop + 2 * rim,) * 2)[
            rim:-rim, rim:-rim
        ]
        image, target = (
            cv2.remap(layer, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
            for layer in layers
        )
        return image, target

    def _populate(self, image: Bytes, target: Bytes, random: np.random.Generator) -> None:
        """Add small, close or cut-off objects, or a crowd."""
        crowd = random.random() < 0.12
        spot, height = random.uniform(0, self._crop, 2), log_uniform(random, 25, 120)
        scenery = self._view(random) if random.random() < 0.35 else None
        for _ in range(random.integers(4, 10) if crowd else random.integers(1, 5)):
            person = PERSON in self._cutouts and (crowd or random.random() < 0.7)
            if crowd:
                spot = spot + random.normal((0.2, 0), (0.3, 0.05)) * height
            else:
                spot = random.uniform(0, self._crop, 2)
                small = random.random() < (0.92 if person else 0.5)
                height = log_uniform(
                    random, *((20, 130) if small else (150, 800 if person else 320))
                )
            decoy = scenery if not crowd and random.random() < 0.6 else None
            kind = PERSON if person else max(self._cutouts)
            self._paste((image, target), kind, spot, height, decoy, random)

    def _paste(
        self,
        onto: tuple[Bytes, Bytes],
        kind: int,
        centre: Samples,
        height: float,
        decoy: tuple[Bytes, Bytes] | None,
        random: np.random.Generator,
    ) -> None:
        """With a decoy, its scenery fills the outline instead, so that seams are no cue."""
        choices = [
            self._cutouts[kind][i] for i in random.integers(len(self._cutouts[kind]), size=5)
        ]
        cutout = max(choices, key=lambda c: len(c.shape)) if height > 150 else choices[0]
        scale = min(height / len(cutout.shape), 3.0)
        # A squeezed car has the build of a van.
        across = scale * (log_uniform(random, 0.6, 1.15) if kind == VEHICLE else 1)
        size = max(round(cutout.shape.shape[1] * across), 2), round(len(cutout.shape) * scale)
        whole = Box(round(centre[0] - size[0] / 2), round(centre[1] - size[1] / 2), *size)
        box = whole.grown(0, onto[0].shape)
        if box.width <= 0 or box.height <= 0:
            return
        alpha = cv2.GaussianBlur(shrink(cutout.shape, size), (3, 3), 0.6)
        weight = alpha[box.within(whole).slices].astype(np.float32) / 255
        if decoy:
            pixels, labels = (layer[box.slices] for layer in decoy)
        else:
            pixels = shrink(cutout.image, size)[box.within(whole).slices]
            light = (cv2.mean(onto[0])[1] + 20) / (cv2.mean(pixels)[1] + 20)
            pixels = cv2.convertScaleAbs(pixels, alpha=min(light * random.uniform(0.5, 1.1), 1.3))
            labels = np.zeros_like(pixels)
            labels[..., kind] = 255
        for layer, added in zip(onto, (pixels, labels), strict=True):
            layer[box.slices] = cv2.blendLinear(added, layer[box.slices], weight, 1 - weight)
