"""Opens `accurate` weights of release 0.1: a frozen DINOv2-small (Oquab et al.) under our head."""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from mfn_model.files import VIT_BACKBONE
from mfn_model.layers.basic import conv
from mfn_model.segmenter import Scores, Segmenter, Thresholds, standardise

CELLS = 4
"""Labels along the side of one patch."""
_BLOCKS, _WIDTH = [3, 7, 11], 24


class AccurateDetector(Segmenter):
    """Reads three of its blocks, and sharpens their outlines with the pixels themselves.

    The backbone is never trained or stored, so it is always fetched from the model hub.
    """

    side = 476
    stride = 14
    thresholds = Thresholds(person=0.01, anything=0.05, core=0.2, sure=0.9)

    def __init__(self) -> None:
        super().__init__()
        self.frozen = timm.create_model(VIT_BACKBONE, pretrained=True, dynamic_img_size=True)
        self.frozen.requires_grad_(False)
        self.head = nn.Sequential(
            nn.Dropout2d(0.15),
            conv(384 * len(_BLOCKS), 192, 1),
            nn.GELU(),
            conv(192, 160),
            nn.GELU(),
            conv(160, _WIDTH * CELLS**2, 1),
            nn.PixelShuffle(CELLS),
        )
        self.outlines = nn.Sequential(conv(3, _WIDTH, 4, 2), nn.ReLU(), conv(_WIDTH, _WIDTH))
        self.refine = nn.Sequential(
            nn.ReLU(), conv(_WIDTH, _WIDTH), nn.ReLU(), conv(_WIDTH, _WIDTH), nn.ReLU()
        )
        self.classify = conv(_WIDTH, 3, 1)

    def scores(self, rgb: Tensor) -> Scores:
        image = standardise(rgb)
        maps = self.frozen.forward_intermediates(
            image, indices=_BLOCKS, norm=True, intermediates_only=True
        )
        size = [2 * CELLS * side for side in maps[0].shape[2:]]
        outlines = self.outlines(functional.interpolate(image, size, mode="bilinear"))
        cells = self.head(torch.cat(maps, 1))
        return Scores(self.classify(cells + self.refine(cells + outlines)))
