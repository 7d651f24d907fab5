"""Semantic Pyramid Aggregation (figure 3, equation 6)."""

from itertools import accumulate

import torch
from torch import Tensor, nn

from mfn_model.layers.basic import conv


class SPA(nn.Module):
    """Four dilated sub-kernels, each overlaid on the smaller ones, behind a gated residual.

    Departures: the paper gives no dilations, so they are AOT-GAN's 1, 2, 4 and 8. The gate's
    kernel size is a setting.
    """

    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(conv(width, width // 4, dilation=d) for d in (1, 2, 4, 8))
        self.fuse = conv(width, width)
        self.gate = conv(width, width, kernel)

    def forward(self, features: Tensor) -> Tensor:
        pyramid = accumulate(branch(features).relu() for branch in self.branches)
        learned = self.fuse(torch.cat(list(pyramid), 1))
        blended: Tensor = features + self.gate(features).sigmoid() * (learned - features)
        return blended
