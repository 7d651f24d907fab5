"""The loss of both detectors."""

from torch import Tensor
from torch.nn import functional

_CLASS_WEIGHTS = (1.0, 2.5, 1.5)


def segmentation_loss(scores: Tensor, target: Tensor) -> Tensor:
    """Cross-entropy in which a small object's pixels count up to five times a large one's."""
    wanted = target / 255
    crowding = functional.avg_pool2d(wanted, 4)
    crowding = functional.avg_pool2d(crowding, 3, 1, 1, count_include_pad=False)
    crowding = functional.interpolate(crowding, wanted.shape[2:], mode="bilinear")
    weights = wanted.new_tensor(_CLASS_WEIGHTS).view(1, 3, 1, 1) * (crowding + 0.04).rsqrt()
    return -(wanted * weights * scores.float().log_softmax(1)).sum(1).mean()
