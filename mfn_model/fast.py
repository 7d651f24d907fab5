"""Opens `fast` weights of release 0.1: MobileNetV4-small (Qin et al.) with a feature pyramid."""

import timm
from torch import Tensor, nn

from mfn_model.files import CNN_BACKBONE
from mfn_model.layers.basic import conv, conv_norm_relu, double
from mfn_model.segmenter import Scores, Segmenter, Thresholds, standardise


class FastDetector(Segmenter):
    """Labels every fourth pixel. `pretrained` fetches ImageNet weights to start training from."""

    side = 448
    stride = 32
    thresholds = Thresholds(person=0.05, anything=0.06, core=0.5, sure=0.93)

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        self.backbone = timm.create_model(
            CNN_BACKBONE, pretrained=pretrained, features_only=True, out_indices=(1, 2, 3, 4)
        )
        self.top = conv_norm_relu(960, 96, 1)
        self.lateral = nn.ModuleList([conv_norm_relu(96, 96, 1), conv_norm_relu(64, 64, 1)])
        self.smooth = nn.ModuleList([conv_norm_relu(96, 64, 3), conv_norm_relu(64, 48, 3)])
        self.coarse = nn.Sequential(conv(48, 3 * 4, 3), nn.PixelShuffle(2))
        self.fine = conv(32, 3, 1)

    def scores(self, rgb: Tensor) -> Scores:
        quarter, *skips, deepest = self.backbone(standardise(rgb))
        features = self.top(deepest)
        for lateral, smooth, skip in zip(self.lateral, self.smooth, reversed(skips), strict=True):
            features = smooth(double(features) + lateral(skip))
        return Scores(self.coarse(features) + 0.1 * self.fine(quarter))
