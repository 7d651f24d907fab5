"""What all detectors share: exposure normalisation, thresholds and the byte interface."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from mfn_model.files import INVALID, NEARLY_VETOED, PERSON, SURE, TURN, VEHICLE, VETOED

_MID_GREY = 0.42
_MOST_ROOTS = 1.5
_MOST_DOUBT = 5
"""A cell is no person if it is so many times as likely to be a vehicle."""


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
    person_core: float = 1.0
    """A person is a core from this on, since one in shade is never a sure object."""
    part: float = 0.5
    """For a head or a plate, which needs no core."""
    sure_plate: float = 0.4
    """Lower than `sure`, since a plate with no vehicle around it scores less, as do false ones."""
    upright: float = 0.3
    """A frame that is less likely than this to be upright is reported as turned."""
    cnn_only: float = 0.6
    """An object of the CNN stream alone, if the fusion has none near it, is reported as vetoed."""
    cnn_faint: float = 0.4
    """From this on, it is reported as nearly vetoed."""


class Scores(NamedTuple):
    """Logits. A detector that lacks an output gives None for it."""

    classes: Tensor
    """Bx3xhxw: background, person and vehicle."""
    parts: Tensor | None = None
    """Bx2xhxw: head and plate."""
    turns: Tensor | None = None
    """Bx4x1x1: how many clockwise quarter turns would set the frame upright."""
    cnn_only: Tensor | None = None
    """Like `classes`, from the CNN stream alone. It tells when a carried ViT answer is stale."""


class Segmenter(nn.Module):
    """Labels a frame as background, person or vehicle, on a grid coarser than its pixels."""

    side: int
    """The length to which a frame's short side is scaled."""
    stride: int
    """Both sides of the input are multiples of this."""
    thresholds: Thresholds

    def scores(self, rgb: Tensor) -> Scores:
        """For Bx3xHxW in [0, 1]."""
        raise NotImplementedError

    def forward(self, frames: Tensor) -> Tensor:
        """BxHxWx3 BGR bytes to label bytes; `INVALID` marks scores that are not finite."""
        bgr = frames.float().permute(0, 3, 1, 2) / 255
        rgb = brighten(torch.cat([bgr[:, 2:], bgr[:, 1:2], bgr[:, :1]], 1))
        return self.labels(self.scores(rgb.to(next(self.parameters()).dtype)))

    def labels(self, scores: Scores) -> Tensor:
        least, odds = self.thresholds, scores.classes.float().softmax(1)
        anything = 1 - odds[:, :1]
        labels = (anything[:, 0] > least.anything).float() * VEHICLE
        # Such a cell goes either way, but `classes` must not leave specks of "person" on a vehicle.
        is_likely = (odds[:, PERSON] * _MOST_DOUBT > odds[:, VEHICLE]).float()
        labels = torch.where(odds[:, PERSON] * is_likely > least.person, float(PERSON), labels)
        excess = torch.maximum(anything[:, 0] - least.core, odds[:, PERSON] - least.person_core)
        labels = labels * (_spread(excess[:, None], 8)[:, 0] > 0).float()
        over_sure, size = anything[:, 0] - least.sure, scores.classes.float().abs().sum(1)
        if scores.parts is not None:
            # A rim goes too, and more of it beside a plate, whose ends are missed and can be read.
            heads, plates = torch.split(scores.parts.float().sigmoid(), 1, 1)
            head, plate = _spread(heads, 2)[:, 0], _spread(plates, 2, across=4)[:, 0]
            labels = torch.where((plate > least.part) & (labels == 0), float(VEHICLE), labels)
            labels = torch.where(head > least.part, float(PERSON), labels)
            part_over_sure = torch.maximum(head - least.sure, plate - least.sure_plate)
            over_sure = torch.maximum(over_sure, part_over_sure)
            size = size + scores.parts.float().abs().sum(1)
        if scores.cnn_only is not None:
            seen = 1 - scores.cnn_only.float().softmax(1)[:, 0]
            vetoes = (seen > least.cnn_faint).float() * NEARLY_VETOED
            vetoes = torch.where(seen > least.cnn_only, float(VETOED), vetoes)
            is_clear = _spread(labels[:, None], 1)[:, 0] == 0
            labels = labels + is_clear.float() * vetoes
        labels = labels + (over_sure > 0).float() * SURE
        if scores.turns is not None:
            turns = scores.turns.float().softmax(1)
            is_turned = (turns[:, 0] < least.upright).float()
            labels = labels + is_turned * turns.argmax(1).float() * TURN
        return torch.where(size < 1e4, labels, float(INVALID)).to(torch.uint8)


def _spread(odds: Tensor, cells: int, across: int = 0) -> Tensor:
    """The greatest value within so many cells, or within `across` to either side."""
    across = across or cells
    down = functional.max_pool2d(odds, (2 * cells + 1, 1), 1, (cells, 0))
    return functional.max_pool2d(down, (1, 2 * across + 1), 1, (0, across))
