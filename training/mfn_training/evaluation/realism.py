"""AURA's FID* and U-IDS*: cleaned pictures against pictures that never held an object."""

from typing import Any

import cv2
import numpy as np
import torch
from sklearn.svm import LinearSVC
from torch import Tensor, nn
from torchmetrics.image.fid import FrechetInceptionDistance

from mfn_pipeline.arrays import Bytes
from mfn_training.data.targets import stack
from mfn_training.losses.features import Backbone

_SIDE = 288
_SAMPLES_PER_FEATURE = 4
"""With fewer, the covariances are mostly noise, and a plane parts any two sets."""


class _Computed(nn.Identity):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.num_features = width


class Realism:
    def __init__(self, backbone: Backbone, name: str) -> None:
        self._backbone, self._name = backbone, name
        self._features: dict[bool, list[Tensor]] = {True: [], False: []}

    def add(self, image: Bytes, real: bool) -> None:
        square = cv2.resize(image, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
        maps = self._backbone(stack([square]).to(self._backbone.mean.device) / 127.5 - 1)
        self._features[real].append(maps[-1].mean((2, 3)).cpu())

    def result(self) -> dict[str, Any]:
        real, cleaned = self._features[True], self._features[False]
        fewest, width = min(len(real), len(cleaned)), self._backbone.widths[-1]
        fid = ids = None
        if fewest > 1:
            metric = FrechetInceptionDistance(_Computed(width))
            metric.update(torch.cat(real), real=True)
            metric.update(torch.cat(cleaned), real=False)
            fid = metric.compute().item()
            # Sets of equal size, so that 0.5 is the best score.
            points = torch.cat(real[:fewest] + cleaned[:fewest]).numpy()
            sides = np.repeat([0, 1], fewest)
            ids = 1 - LinearSVC(dual=False).fit(points, sides).score(points, sides)
        result = {
            "cleaned": len(cleaned),
            "object-free": len(real),
            f"FID*[{self._name}]": fid,
            f"U-IDS*[{self._name}]": ids,
        }
        if fewest < (needed := _SAMPLES_PER_FEATURE * width):
            return result | {"warning": f"too small to trust: each set needs {needed} pictures"}
        return result
