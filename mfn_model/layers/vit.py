"""DINOv2-small (Oquab et al.), for pictures of any shape.

Departure: its position table is resized bilinearly, since TensorRT has no antialiased resize.
"""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from mfn_model.files import VIT_BACKBONE

PATCH, WIDTH = 14, 384
FIXED_BLOCKS = 8
"""Training leaves these as they are, so that they still know streets unlike the training data."""
_TABLE_SIDE = 37


class VisionTransformer(nn.Module):
    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        source = timm.create_model(VIT_BACKBONE, pretrained=pretrained, weight_init="skip")
        self.embed, self.blocks, self.norm = source.patch_embed.proj, source.blocks, source.norm
        first, table = source.pos_embed.detach().split([1, _TABLE_SIDE**2], 1)
        self.summary = nn.Parameter(source.cls_token.detach() + first)
        self.positions = nn.Parameter(table.mT.reshape(1, WIDTH, _TABLE_SIDE, _TABLE_SIDE).clone())
        for fixed in (self.embed, self.summary, self.positions, self.blocks[:FIXED_BLOCKS]):
            fixed.requires_grad_(False)
        for block in self.blocks:
            # At a few hundred tokens, a CPU's fused attention takes four times as long to train.
            block.attn.fused_attn = False

    def forward(self, image: Tensor) -> Tensor:
        """Bx3xHxW to Bx768x(H/14)x(W/14): the last fixed block's output, and the last block's."""
        patches = self.embed(image)
        size = patches.shape[2:]
        patches = patches + functional.interpolate(self.positions, size, mode="bilinear")
        tokens = torch.cat([self.summary.expand(image.shape[0], -1, -1), patches.flatten(2).mT], 1)
        maps = []
        for count, block in enumerate(self.blocks, 1):
            tokens = block(tokens)
            if count in (FIXED_BLOCKS, len(self.blocks)):
                maps.append(self.norm(tokens[:, 1:]))
        return torch.unflatten(torch.cat(maps, 2).mT, 2, size)
