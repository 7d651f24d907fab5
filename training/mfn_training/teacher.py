"""Training the `accurate` detector's head, on backbone features that are computed once."""

import logging

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from mfn_model.accurate import AccurateDetector
from mfn_model.segmenter import brighten
from mfn_pipeline.arrays import Bytes
from mfn_pipeline.errors import MfnError
from mfn_training.corpus import Picture, read
from mfn_training.loop import autocast
from mfn_training.targets import from_mask, segmentation_loss, to_rgb

log = logging.getLogger(__name__)

_CROP, _BATCH, _CELLS = 16, 16, 4


def scale_to_patches(image: Bytes, short_side: float, stride: int) -> Bytes:
    scale = short_side / min(image.shape[:2]) / stride
    height, width = (round(side * scale) * stride for side in image.shape[:2])
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)


class TeacherTask:
    architecture = "accurate"
    learning_rate = 1.5e-3

    def __init__(self, pictures: list[Picture], device: torch.device) -> None:
        self.network = AccurateDetector().to(device)
        self.auxiliary = nn.Identity()
        self._device = device
        labelled = [(p.path, p.mask) for p in pictures if p.mask]
        if not labelled:
            raise MfnError("training 'accurate' needs images with masks/<stem>.png beside them")
        log.info("computing the features of %d labelled images", len(labelled))
        random = np.random.default_rng(0)
        self._examples = [
            self._example(read(path), read(mask, cv2.IMREAD_GRAYSCALE), random)
            for path, mask in labelled
        ]

    def _example(
        self, image: Bytes, mask: Bytes, random: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        if random.random() < 0.15:
            image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        # Attention cost is quadratic, so wide frames are taken smaller.
        side = min(self.network.side, 620 / (max(mask.shape) / min(mask.shape)) ** 0.5)
        side = max(side * random.uniform(0.75, 1), _CROP * self.network.stride)
        image = scale_to_patches(image, side, self.network.stride)
        with torch.no_grad(), autocast(self._device):
            features = self.network.features(brighten(to_rgb([image], self._device)))[0]
        grid = (features.shape[2] * _CELLS, features.shape[1] * _CELLS)
        target = cv2.resize(from_mask(mask), grid, interpolation=cv2.INTER_AREA)
        return features.bfloat16().cpu(), torch.from_numpy(target).permute(2, 0, 1)

    def loss(self, random: np.random.Generator) -> Tensor:
        crops, targets = [], []
        for index in random.integers(len(self._examples), size=_BATCH):
            features, target = self._examples[index]
            y, x = (int(random.integers(side - _CROP + 1)) for side in features.shape[1:])
            crops.append(features[:, y : y + _CROP, x : x + _CROP])
            targets.append(
                target[:, y * _CELLS :, x * _CELLS :][:, : _CROP * _CELLS, : _CROP * _CELLS]
            )
        scores = self.network.head(torch.stack(crops).to(self._device).float())
        return segmentation_loss(scores, torch.stack(targets).to(self._device))
