"""Distilling the `fast` detector from the teacher's labels and the data sets' own masks."""

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from mfn_model.fast import FastDetector
from mfn_model.files import PERSON
from mfn_pipeline.arrays import Bytes
from mfn_pipeline.tiles import shrink
from mfn_training.augment import degrade, log_uniform, recolour
from mfn_training.cutouts import cut_out
from mfn_training.labels import Example, sampling_odds
from mfn_training.targets import segmentation_loss, stack, to_rgb

_CROP, _BATCH, _GRID = 256, 12, 4


class StudentTask:
    architecture = "fast"
    learning_rate = 1e-3

    def __init__(self, examples: list[Example], device: torch.device) -> None:
        self.network = FastDetector(pretrained=True)
        self.auxiliary = nn.Identity()
        self._examples, self._device = examples, device
        self._odds = sampling_odds(examples)
        self._cutouts = cut_out(examples)
        # A coarse list of where each picture's objects are, by class, to aim crops at.
        self._spots = [
            [s for k in (1, 2) if len(s := np.argwhere(e.target[::6, ::6, k] > 160) * 6)]
            for e in examples
        ]

    def loss(self, random: np.random.Generator) -> Tensor:
        images, targets = zip(*(self.sample(random) for _ in range(_BATCH)), strict=True)
        scores = self.network.logits(to_rgb(images, self._device))
        return segmentation_loss(scores, stack(targets, self._device))

    def sample(self, random: np.random.Generator) -> tuple[Bytes, Bytes]:
        image, target = self._crop(random)
        if self._cutouts and random.random() < 0.4:
            for _ in range(random.integers(1, 4)):
                self._paste(image, target, random)
        target = cv2.resize(target, (_CROP // _GRID,) * 2, interpolation=cv2.INTER_AREA)
        return degrade(recolour(image, random), random), target

    def _crop(self, random: np.random.Generator) -> tuple[Bytes, Bytes]:
        index = random.choice(len(self._examples), p=self._odds)
        example, spots = self._examples[index], self._spots[index]
        size = np.array(example.image.shape[:2])
        scale = self.network.side / size.min() * log_uniform(random, 0.58, 1.5)
        centre = random.random(2) * size
        if spots and random.random() < 0.6:
            places = spots[random.integers(len(spots))]
            centre = places[random.integers(len(places))] + random.uniform(-110, 110, 2) / scale
        half = np.minimum(_CROP / 2 / scale, size / 2)
        y, x = centre.clip(half, size - half)
        warp = np.asarray(cv2.getRotationMatrix2D((x, y), random.normal(0, 4), scale), float)
        warp[:, 2] += (-x, -y)
        warp[0] *= random.choice((-1, 1)) * log_uniform(random, 0.85, 1.18)
        warp[:, 2] += _CROP / 2
        image, target = (
            cv2.warpAffine(layer, warp, (_CROP, _CROP), borderMode=cv2.BORDER_REFLECT)
            for layer in (example.image, example.target)
        )
        return image, target

    def _paste(self, image: Bytes, target: Bytes, random: np.random.Generator) -> None:
        """Add a small, close or cut-off object; or a decoy of scenery, so that seams are no cue."""
        kind = PERSON if PERSON in self._cutouts and random.random() < 0.7 else max(self._cutouts)
        cutout = self._cutouts[kind][random.integers(len(self._cutouts[kind]))]
        height = log_uniform(random, 20, 130 if random.random() < 0.85 else 500)
        scale = min(height / len(cutout.shape), 2.0)
        size = (max(round(cutout.shape.shape[1] * scale), 2), round(len(cutout.shape) * scale))
        x, y = random.uniform(0, _CROP, 2) - np.array(size) / 2
        place = np.array([[1, 0, round(x)], [0, 1, round(y)]], np.float32)
        alpha = cv2.warpAffine(shrink(cutout.shape, size), place, (_CROP, _CROP))
        weight = cv2.GaussianBlur(alpha, (3, 3), 0.6).astype(np.float32) / 255
        if random.random() < 0.25:
            pixels, labels = self._crop(random)
        else:
            pixels = shrink(cutout.image, size)
            light = (image.mean() + 20) / (pixels.mean() + 20) * random.uniform(0.5, 1.1)
            pixels = cv2.convertScaleAbs(pixels, alpha=min(light, 1.3))
            pixels = cv2.warpAffine(pixels, place, (_CROP, _CROP), borderMode=cv2.BORDER_REPLICATE)
            labels = np.zeros_like(target)
            labels[..., kind] = 255
        image[:] = cv2.blendLinear(pixels, image, weight, 1 - weight)
        target[:] = cv2.blendLinear(labels, target, weight, 1 - weight)
