"""Training a detector on augmented crops."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mfn_model import store
from mfn_model.segmenter import Scores, Segmenter, brighten
from mfn_model.two_stream import TwoStreamDetector
from mfn_training.data.crops import Crops
from mfn_training.data.labels import Example
from mfn_training.data.targets import stack
from mfn_training.losses.segmentation import part_loss, segmentation_loss
from mfn_training.recipe import Recipe
from mfn_training.task import Task

_RATES = {"network.vit.": 0.04, "network.cnn.": 0.5}
"""The pretrained streams learn more slowly than the layers that fuse them."""
_TURN_WEIGHT, _CNN_ONLY_WEIGHT = 0.1, 0.25
_SIGN_WEIGHT = 6
"""How much more than other background a sign or a light counts."""
_SIGN_SHARES = 1.0, 0.25
"""Of that weight, against heads and against plates. A plate is lettering like a sign's, and at the
full weight the detector comes to doubt a plain one."""


class _Float32Conv(nn.Conv2d):
    """On a CPU, strided and 5x5 depthwise gradients take up to ten times as long in bfloat16."""

    def forward(self, features: Tensor) -> Tensor:
        if not torch.is_autocast_enabled("cpu"):
            return super().forward(features)
        with torch.autocast("cpu", enabled=False):
            return super().forward(features.float()).to(features.dtype)


class DetectorTask(Task):
    network: Segmenter

    def __init__(
        self, examples: Sequence[Example], recipe: Recipe, architecture: str, pretrained: bool
    ) -> None:
        super().__init__()
        self.architecture, design = architecture, store.DETECTORS[architecture]
        self.network = design(pretrained) if issubclass(design, TwoStreamDetector) else design()
        for layer in self.network.modules():
            if not isinstance(layer, nn.Conv2d) or layer.groups == 1:
                continue
            if layer.stride[0] > 1 or layer.kernel_size[0] > 3:
                layer.__class__ = _Float32Conv
        crop = round(recipe.crop / design.stride) * design.stride
        self._crops, self._size = Crops(examples, design.side, crop), recipe.batch

    def rate(self, parameter: str) -> float:
        return next((rate for part, rate in _RATES.items() if parameter.startswith(part)), 1.0)

    def batch(self, random: np.random.Generator) -> list[Tensor]:
        samples = [self._crops.sample(random) for _ in range(self._size)]
        images, targets, turns = zip(*samples, strict=True)
        return [stack(images), stack(targets), torch.tensor(turns)]

    def run_network(self, inputs: Tensor) -> Scores:
        return self.network.scores(brighten(inputs.flip(1) / 255))

    def forward(self, *batch: Tensor) -> dict[str, Tensor]:
        images, targets, turns = batch
        scores = self.run_network(images)
        wanted = functional.interpolate(targets / 255, scores.classes.shape[2:], mode="bilinear")
        signs = _SIGN_WEIGHT * wanted[:, 7:]
        classes = torch.cat([wanted[:, :1] + signs, wanted[:, 1:3]], 1)
        terms = {"labels": segmentation_loss(scores.classes, classes)}
        if scores.parts is not None:
            absent = wanted[:, 5:7] + torch.cat([share * signs for share in _SIGN_SHARES], 1)
            terms["parts"] = part_loss(scores.parts, wanted[:, 3:5], absent)
        if scores.cnn_only is not None:
            terms["cnn_only"] = _CNN_ONLY_WEIGHT * segmentation_loss(scores.cnn_only, classes)
        if scores.turns is not None:
            terms["turns"] = _TURN_WEIGHT * functional.cross_entropy(scores.turns.flatten(1), turns)
        return terms
