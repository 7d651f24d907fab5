"""Soft detector targets: HxWx3 bytes of background, person and vehicle; all zero where unknown."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mfn_model.files import BACKGROUND, PERSON, VEHICLE
from mfn_pipeline.arrays import Bytes

_CLASS_WEIGHTS = (1.0, 2.5, 1.5)


def from_mask(mask: Bytes) -> Bytes:
    return np.dstack([(mask == kind) * np.uint8(255) for kind in (BACKGROUND, PERSON, VEHICLE)])


def stack(images: Sequence[Bytes], device: torch.device) -> Tensor:
    """HxWxC arrays to one channels-last BxCxHxW tensor."""
    return torch.from_numpy(np.stack(images)).to(device).permute(0, 3, 1, 2)


def to_rgb(images: Sequence[Bytes], device: torch.device) -> Tensor:
    return stack(images, device).flip(1) / 255


def segmentation_loss(scores: Tensor, target: Tensor) -> Tensor:
    """Cross-entropy in which a small object's pixels count up to five times a large one's."""
    wanted = target / 255
    crowding = functional.avg_pool2d(wanted, 4)
    crowding = functional.avg_pool2d(crowding, 3, 1, 1, count_include_pad=False)
    crowding = functional.interpolate(crowding, wanted.shape[2:], mode="bilinear")
    weights = wanted.new_tensor(_CLASS_WEIGHTS).view(1, 3, 1, 1) * (crowding + 0.04).rsqrt()
    return -(wanted * weights * scores.float().log_softmax(1)).sum(1).mean()
