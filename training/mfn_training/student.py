"""Distilling the `fast` detector from the teacher's labels and the data sets' own masks."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mfn_model.fast import FastDetector
from mfn_training.data.crops import Crops
from mfn_training.data.labels import Example
from mfn_training.data.targets import stack
from mfn_training.losses.segmentation import segmentation_loss
from mfn_training.recipe import Recipe
from mfn_training.task import Task


class _Float32Conv(nn.Conv2d):
    """On a CPU, strided and 5x5 depthwise gradients take up to ten times as long in bfloat16."""

    def forward(self, features: Tensor) -> Tensor:
        if not torch.is_autocast_enabled("cpu"):
            return super().forward(features)
        with torch.autocast("cpu", enabled=False):
            return super().forward(features.float()).to(features.dtype)


class StudentTask(Task):
    architecture = "fast"
    network: FastDetector

    def __init__(self, examples: Sequence[Example], recipe: Recipe, pretrained: bool) -> None:
        super().__init__()
        self.network = FastDetector(pretrained)
        for layer in self.network.modules():
            if not isinstance(layer, nn.Conv2d) or layer.groups == 1:
                continue
            if layer.stride[0] > 1 or layer.kernel_size[0] > 3:
                layer.__class__ = _Float32Conv
        self._crops, self._size = Crops(examples, self.network.side, recipe.crop), recipe.batch

    def batch(self, random: np.random.Generator) -> list[Tensor]:
        samples = [self._crops.sample(random) for _ in range(self._size)]
        return [stack(layer) for layer in zip(*samples, strict=True)]

    def forward(self, *batch: Tensor) -> dict[str, Tensor]:
        images, targets = batch
        return {"labels": segmentation_loss(self.network.logits(images.flip(1) / 255), targets)}
