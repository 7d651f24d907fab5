"""SAM 2.1 (Ravi et al.): the outline of whatever is in a box."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
import transformers

from mfn_model.segmenter import standardise
from mfn_pipeline.arrays import Bytes
from mfn_pipeline.tiles import Box, shrink
from mfn_training.data.targets import to_rgb
from mfn_training.distributed import autocast

MODEL = "facebook/sam2.1-hiera-tiny"
_CANVAS, _PATCH, _WINDOW = 1024, 16, 32
_MOST_ZOOM = 1.4
_BOXES_AT_ONCE = 8


class Outliner:
    """SAM runs on only the part of its square canvas that the picture fills, at half the cost."""

    def __init__(self, device: torch.device) -> None:
        self._network = transformers.Sam2Model.from_pretrained(MODEL).to(device).eval()
        self._positions = self._network.get_image_wide_positional_embeddings()
        self._device = device

    def __call__(self, image: Bytes, boxes: Sequence[Box]) -> list[Bytes]:
        """One boolean mask for each box, of that box's size."""
        if not boxes:
            return []
        height, width = image.shape[:2]
        scale = min(_CANVAS / max(height, width), _MOST_ZOOM)
        size = [max(round(side * scale / _WINDOW), 2) * _WINDOW for side in (width, height)]
        corners = [(b.left, b.top, b.left + b.width, b.top + b.height) for b in boxes]
        prompts = torch.tensor(corners) * torch.tensor([size[0] / width, size[1] / height] * 2)
        with torch.no_grad(), autocast(self._device):
            features = self._encode(shrink(image, (size[0], size[1])))
            parts = torch.split(prompts.to(self._device), _BOXES_AT_ONCE)
            scores = torch.cat([self._decode(features, part) for part in parts])
        return [
            cv2.resize(score, (width, height))[box.slices] > 0
            for score, box in zip(np.asarray(scores.float().cpu()), boxes, strict=True)
        ]

    def _encode(self, image: Bytes) -> list[torch.Tensor]:
        rows, columns = (side // _PATCH for side in image.shape[:2])
        self._network.backbone_feature_sizes = [(n * rows, n * columns) for n in (4, 2, 1)]
        self._network.prompt_encoder.image_embedding_size = rows, columns
        return list(self._network.get_image_embeddings(standardise(to_rgb([image], self._device))))

    def _decode(self, features: list[torch.Tensor], corners: torch.Tensor) -> torch.Tensor:
        sparse, dense = self._network.prompt_encoder(None, None, corners[None], None)
        rows, columns = features[-1].shape[2:]
        masks: torch.Tensor = self._network.mask_decoder(
            image_embeddings=features[-1],
            image_positional_embeddings=self._positions[..., :rows, :columns],
            sparse_prompt_embeddings=sparse,
            dense_prompt_embeddings=dense,
            multimask_output=False,
            high_resolution_features=features[:-1],
        )[0]
        return masks[0, :, 0]
