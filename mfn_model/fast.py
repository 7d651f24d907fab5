"""The `fast` detector: MobileNetV4-small (Qin et al.) with a light feature pyramid."""

import timm
from torch import Tensor, nn

from mfn_model.layers.basic import conv, double
from mfn_model.segmenter import Segmenter, Thresholds, standardise

BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"


def _unit(inputs: int, outputs: int, size: int) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU())


class FastDetector(Segmenter):
    """Labels every fourth pixel. `pretrained` fetches ImageNet weights to start training from."""

    side = 448
    stride = 32
    thresholds = Thresholds(person=0.05, anything=0.06, core=0.5, sure=0.93)

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        self.backbone = timm.create_model(
            BACKBONE, pretrained=pretrained, features_only=True, out_indices=(1, 2, 3, 4)
        )
        self.top = _unit(960, 96, 1)
        self.lateral = nn.ModuleList([_unit(96, 96, 1), _unit(64, 64, 1)])
        self.smooth = nn.ModuleList([_unit(96, 64, 3), _unit(64, 48, 3)])
        self.coarse = nn.Sequential(conv(48, 3 * 4, 3), nn.PixelShuffle(2))
        self.fine = conv(32, 3, 1)

    def logits(self, rgb: Tensor) -> Tensor:
        quarter, *skips, deepest = self.backbone(standardise(rgb))
        features = self.top(deepest)
        for lateral, smooth, skip in zip(self.lateral, self.smooth, reversed(skips), strict=True):
            features = smooth(double(features) + lateral(skip))
        scores: Tensor = self.coarse(features) + 0.1 * self.fine(quarter)
        return scores
