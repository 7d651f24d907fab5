"""A target for every picture: its own mask, or else the `accurate` detector's opinion."""

import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch

from mfn_model import store
from mfn_model.accurate import AccurateDetector
from mfn_model.files import VEHICLE
from mfn_model.segmenter import brighten
from mfn_pipeline.arrays import Bytes, Floats
from mfn_training.corpus import Picture, read
from mfn_training.loop import autocast
from mfn_training.targets import from_mask, to_rgb
from mfn_training.teacher import scale_to_patches

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Example:
    source: str
    image: Bytes
    target: Bytes
    model_labelled: bool


def label(
    pictures: list[Picture], teacher: Path, cache: Path, device: torch.device
) -> list[Example]:
    """Load every picture with its target. The teacher's labels are kept under `cache`."""
    stored = {p: cache / p.source / f"{p.path.name}.png" for p in pictures if not p.mask}
    if missing := [(p, path) for p, path in stored.items() if not path.exists()]:
        log.info("labelling %d images with the accurate detector", len(missing))
        network = store.load(teacher)[0].to(device)
        assert isinstance(network, AccurateDetector)
        for picture, path in missing:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_name(f"partial-{path.name}")
            cv2.imwrite(str(partial), _opinion(network, read(picture.path), device))
            partial.replace(path)
    return [_example(picture, stored.get(picture)) for picture in pictures]


def _opinion(network: AccurateDetector, image: Bytes, device: torch.device) -> Bytes:
    side = min(network.side - 2 * network.stride, 1.2 * min(image.shape[:2]))
    rgb = brighten(to_rgb([scale_to_patches(image, side, network.stride)], device))
    with torch.no_grad(), autocast(device):
        scores = network.logits(rgb)[0].float()
    return (scores.softmax(0) * 255).round().byte().permute(1, 2, 0).cpu().numpy()


def _sharpened(opinion: Bytes) -> Bytes:
    """Undo the loss's lean towards objects, which the student's loss would apply a second time."""
    odds = (opinion * np.array([1.0, 0.5, 0.6])) ** 1.5
    shares: Bytes = (255 * odds / odds.sum(2, keepdims=True)).round().astype(np.uint8)
    return shares


def _example(picture: Picture, opinion: Path | None) -> Example:
    image = read(picture.path)
    if opinion:
        target = cv2.resize(_sharpened(read(opinion)), (image.shape[1], image.shape[0]))
    else:
        assert picture.mask
        target = from_mask(read(picture.mask, cv2.IMREAD_GRAYSCALE))
    if picture.vehicle_mask:
        marked = read(picture.vehicle_mask, cv2.IMREAD_GRAYSCALE) == VEHICLE
        target[marked & (target[..., 1] < 128)] = np.array([0, 0, 255], np.uint8)
    return Example(picture.source, image, target, opinion is not None)


def sampling_odds(examples: list[Example]) -> Floats:
    """How often to draw each example: small sources and real masks are favoured."""
    sizes = Counter(example.source for example in examples)
    odds = np.array([(1 if e.model_labelled else 1.5) / sizes[e.source] ** 0.4 for e in examples])
    shares: Floats = odds / odds.sum()
    return shares
