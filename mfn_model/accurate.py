"""The `accurate` detector: a frozen DINOv2-small (Oquab et al.) under our head."""

import timm
import torch
from torch import Tensor, nn

from mfn_model.segmenter import Segmenter, Thresholds, standardise

BACKBONE = "vit_small_patch14_dinov2.lvd142m"


class AccurateDetector(Segmenter):
    """Reads a middle and the last block, and labels each 14-pixel patch on a 4x4 grid.

    The backbone is never trained or stored, so it is always fetched from the model hub.
    """

    side = 476
    stride = 14
    thresholds = Thresholds(person=0.1, anything=0.2, core=0.3)

    def __init__(self) -> None:
        super().__init__()
        self.frozen = timm.create_model(BACKBONE, pretrained=True, dynamic_img_size=True)
        self.frozen.requires_grad_(False)
        self.head = nn.Sequential(
            nn.Dropout2d(0.1),
            nn.Conv2d(768, 192, 1),
            nn.GELU(),
            nn.Conv2d(192, 128, 3, padding=1),
            nn.GELU(),
            nn.Conv2d(128, 3 * 16, 1),
            nn.PixelShuffle(4),
        )

    def features(self, rgb: Tensor) -> Tensor:
        maps = self.frozen.forward_intermediates(
            standardise(rgb), indices=[7, 11], norm=True, intermediates_only=True
        )
        return torch.cat(maps, 1)

    def logits(self, rgb: Tensor) -> Tensor:
        scores: Tensor = self.head(self.features(rgb))
        return scores
