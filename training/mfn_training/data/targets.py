"""Soft detector targets: HxWx3 bytes of background, person and vehicle; all zero where unknown."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from mfn_model.files import BACKGROUND, PERSON, VEHICLE
from mfn_pipeline.arrays import Bytes


def from_mask(mask: Bytes) -> Bytes:
    return np.dstack([(mask == kind) * np.uint8(255) for kind in (BACKGROUND, PERSON, VEHICLE)])


def movable(target: Bytes) -> Bytes:
    """255 on and just around anything that may be a person or a vehicle."""
    likely = cv2.dilate(np.maximum(target[..., PERSON], target[..., VEHICLE]), np.ones((7, 7)))
    return cv2.threshold(likely, 80, 255, cv2.THRESH_BINARY)[1]


def scale_to_patches(image: Bytes, short_side: float, stride: int) -> Bytes:
    scale = short_side / min(image.shape[:2]) / stride
    height, width = (max(round(side * scale), 2) * stride for side in image.shape[:2])
    return cv2.resize(image, (width, height))


def stack(images: Sequence[Bytes]) -> Tensor:
    """HxWxC arrays to one channels-last BxCxHxW tensor."""
    return torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2)


def to_rgb(images: Sequence[Bytes], device: torch.device) -> Tensor:
    return stack(images).to(device).flip(1) / 255
