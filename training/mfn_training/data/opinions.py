"""Soft labels for a picture that has no mask."""

from pathlib import Path

import cv2
import numpy as np
import torch

from mfn_model import store
from mfn_model.segmenter import Segmenter, brighten
from mfn_pipeline.arrays import Bytes, Samples
from mfn_pipeline.errors import MfnError
from mfn_pipeline.tiles import shrink
from mfn_training.data.boxes import BoxFinder, Found
from mfn_training.data.targets import from_mask, scale_to_patches, to_rgb
from mfn_training.world import autocast

_MOST_SIDE = 420
_SURE = 0.85
_UNDO_WEIGHTS = (1.0, 0.5, 0.6)
"""The teacher's loss leans towards objects, and the student's would lean a second time."""
_IN_A_BOX, _IN_NO_BOX = 2.5, 0.25


class Labeller:
    """A detector's opinion, weighed by DETR's boxes; with no detector, outlines in those boxes."""

    def __init__(self, teacher: Path | None, device: torch.device) -> None:
        self._teacher = store.load(teacher)[0].to(device) if teacher else None
        if teacher and not isinstance(self._teacher, Segmenter):
            raise MfnError(f"{teacher} is no detector, so it cannot be the teacher")
        self._boxes, self._device = BoxFinder(device), device

    def __call__(self, image: Bytes) -> Bytes:
        found = self._boxes(image)
        if not isinstance(self._teacher, Segmenter):
            return outlined(image, found)
        side = min(_MOST_SIDE, 1.2 * min(image.shape[:2]))
        rgb = to_rgb([scale_to_patches(image, side, self._teacher.stride)], self._device)
        with torch.no_grad(), autocast(self._device):
            odds = self._teacher.logits(brighten(rgb))[0].float().softmax(0)
        return weighed(odds.permute(1, 2, 0).cpu().numpy(), found, image.shape)


def weighed(odds: Samples, found: list[Found], shape: tuple[int, ...]) -> Bytes:
    """A class is likelier inside a sure box of it, and less likely outside every box."""
    gains = np.full((*shape[:2], 3), (1, _IN_NO_BOX, _IN_NO_BOX), np.float32)
    for _, _, box in found:
        gains[box.grown(3 + box.height // 12, shape).slices] = 1
    for kind, score, box in found:
        if score > _SURE:
            gains[..., kind][box.slices] = _IN_A_BOX
    sharp = (odds * _UNDO_WEIGHTS * shrink(gains, (odds.shape[1], len(odds)))) ** 1.5
    shares: Bytes = (255 * sharp / sharp.sum(2, keepdims=True)).round().astype(np.uint8)
    return shares


def outlined(image: Bytes, found: list[Found]) -> Bytes:
    """GrabCut in each sure box. The rest of any box is unknown."""
    target = from_mask(np.zeros(image.shape[:2], np.uint8))
    for _, _, box in found:
        target[box.slices] = 0
    cv2.setRNGSeed(0)
    for kind, _, box in sorted((f for f in found if f.score > _SURE), reverse=True):
        around = box.grown(4 + box.height // 8, image.shape)
        state = np.full((around.height, around.width), cv2.GC_BGD, np.uint8)
        inner = state[box.within(around).slices]
        inner[:] = cv2.GC_PR_FGD
        inner[box.height // 3 : -box.height // 3, box.width // 3 : -box.width // 3] = cv2.GC_FGD
        if (state == cv2.GC_BGD).any():
            models = np.zeros((1, 65)), np.zeros((1, 65))
            cv2.grabCut(image[around.slices], state, around, *models, 2, cv2.GC_INIT_WITH_MASK)
        target[around.slices][state % 2 == 1] = 255 * np.eye(3, dtype=np.uint8)[kind]
    return target
