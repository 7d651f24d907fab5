"""What both detectors share: exposure normalisation, thresholds and the byte interface."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from mfn_model.files import INVALID, PERSON, SURE, VEHICLE

_MID_GREY = 0.42
_MOST_ROOTS = 1.5


def brighten(rgb: Tensor) -> Tensor:
    """Lift a dark frame's mean towards mid grey with a gamma curve, which clips no highlight.

    The curve is blended from square roots: a general power costs more than the whole network.
    """
    mean = rgb.mean((1, 2, 3), keepdim=True).clamp(0.01, _MID_GREY)
    roots = ((mean.log() / math.log(_MID_GREY)).log() / math.log(2)).clamp(max=_MOST_ROOTS)
    once = rgb.sqrt()
    return rgb + roots.clamp(max=1) * (once - rgb) + (roots - 1).relu() * (once.sqrt() - once)


def standardise(rgb: Tensor) -> Tensor:
    """Map [0, 1] to the range that ImageNet backbones expect."""
    return (rgb - 0.45) / 0.226


class Thresholds(NamedTuple):
    """Probabilities. Low ones reach an object's faint edges; the core keeps them from speckling."""

    person: float
    anything: float
    core: float
    """A cell counts only if one within eight cells of it is an object this surely."""
    sure: float


class Segmenter(nn.Module):
    """Labels a frame as background, person or vehicle, on a grid coarser than its pixels."""

    side: int
    """The length to which a frame's short side is scaled."""
    stride: int
    """Both sides of the input are multiples of this."""
    thresholds: Thresholds

    def logits(self, rgb: Tensor) -> Tensor:
        """Bx3xHxW in [0, 1] to three class scores on the label grid."""
        raise NotImplementedError

    def forward(self, frames: Tensor) -> Tensor:
        """BxHxWx3 BGR bytes to label bytes; `INVALID` marks scores that are not finite."""
        bgr = frames.float().permute(0, 3, 1, 2) / 255
        rgb = brighten(torch.cat([bgr[:, 2:], bgr[:, 1:2], bgr[:, :1]], 1))
        scores = self.logits(rgb.to(next(self.parameters()).dtype)).float()
        odds = scores.softmax(1)
        anything = 1 - odds[:, :1]
        labels = (anything[:, 0] > self.thresholds.anything).float() * VEHICLE
        labels = torch.where(odds[:, PERSON] > self.thresholds.person, float(PERSON), labels)
        nearby = functional.max_pool2d(anything, (17, 1), 1, (8, 0))
        nearby = functional.max_pool2d(nearby, (1, 17), 1, (0, 8))
        labels = labels * (nearby[:, 0] > self.thresholds.core).float()
        labels = labels + (anything[:, 0] > self.thresholds.sure).float() * SURE
        return torch.where(scores.abs().sum(1) < 1e4, labels, float(INVALID)).to(torch.uint8)
