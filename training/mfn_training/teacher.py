"""Training the `accurate` detector's head, on backbone features that are computed once."""

import logging
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from mfn_model.accurate import CELLS, AccurateDetector
from mfn_model.segmenter import brighten
from mfn_pipeline.arrays import Bytes
from mfn_pipeline.errors import MfnError
from mfn_training.data.augment import degrade, recolour
from mfn_training.data.corpus import Picture
from mfn_training.data.targets import from_mask, scale_to_patches, stack, to_rgb
from mfn_training.losses.segmentation import segmentation_loss
from mfn_training.recipe import Recipe
from mfn_training.task import Task
from mfn_training.world import autocast

log = logging.getLogger(__name__)

_MOST_PICTURES = 2000
"""The features of each take about 4 MB."""


class TeacherTask(Task):
    """Each picture is seen whole, and once more as a mirrored, degraded part."""

    architecture = "accurate"
    network: AccurateDetector

    def __init__(self, pictures: Sequence[Picture], recipe: Recipe, device: torch.device) -> None:
        super().__init__()
        self.network = AccurateDetector().to(device)
        self._size, self._patches = recipe.batch, recipe.crop // self.network.stride
        if not (labelled := [p for p in pictures if p.mask and p.mask.whole]):
            raise MfnError("training 'accurate' needs images with masks; see docs/training.md")
        labelled = labelled[:: len(labelled) // _MOST_PICTURES + 1]
        log.info("computing the features of %d labelled images", len(labelled))
        random = np.random.default_rng(0)
        self.views = [
            self._prepared(*view, device) for p in labelled for view in self._views(p, random)
        ]

    def _views(
        self, picture: Picture, random: np.random.Generator
    ) -> list[tuple[Bytes, Bytes, float]]:
        """Images and masks, each with the short side to scale it to."""
        image = picture.read()
        mask = picture.classes(image.shape)
        (height, width), share = mask.shape, random.uniform(0.55, 0.9)
        rows, columns = int(height * share), int(min(width, 1.4 * height) * share)
        y, x = random.integers(height - rows + 1), random.integers(width - columns + 1)
        part, marks = (a[y : y + rows, x : x + columns][:, ::-1].copy() for a in (image, mask))
        # Attention cost is quadratic, so wide frames are taken smaller.
        side = min(self.network.side, 620 / (max(mask.shape) / min(mask.shape)) ** 0.5)
        part_side = self.network.side * share * random.uniform(0.8, 1.15)
        return [
            (image, mask, side * random.uniform(0.75, 1)),
            (degrade(recolour(part, random), random), marks, part_side),
        ]

    def _prepared(
        self, image: Bytes, mask: Bytes, side: float, device: torch.device
    ) -> list[Tensor]:
        stride = self.network.stride
        image = scale_to_patches(image, max(side, self._patches * stride), stride)
        rgb = brighten(to_rgb([image], device))
        with torch.no_grad(), autocast(device):
            features = self.network.features(rgb)
        grid = features.shape[3] * CELLS, features.shape[2] * CELLS
        target = cv2.resize(from_mask(mask), grid, interpolation=cv2.INTER_AREA)
        return [features.half().cpu(), rgb.half().cpu(), stack([target])]

    def batch(self, random: np.random.Generator) -> list[Tensor]:
        crops = []
        for index in random.integers(len(self.views), size=self._size):
            rows, columns = self.views[index][0].shape[2:]
            y, x = (int(random.integers(side - self._patches + 1)) for side in (rows, columns))
            crops.append(
                [
                    layer.narrow(2, y * step, self._patches * step).narrow(
                        3, x * step, self._patches * step
                    )
                    for layer in self.views[index]
                    for step in [layer.shape[2] // rows]
                ]
            )
        return [torch.cat(layers) for layers in zip(*crops, strict=True)]

    def forward(self, *batch: Tensor) -> dict[str, Tensor]:
        features, rgb, targets = batch
        scores = self.network.decode(features.float(), rgb.float())
        return {"labels": segmentation_loss(scores, targets)}
