"""A target for every picture: its own mask, or else a model's opinion."""

import hashlib
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from torch.utils.data import get_worker_info

from mfn_model.files import PERSON, VEHICLE
from mfn_pipeline.arrays import Bytes, Floats
from mfn_pipeline.staging import staged
from mfn_training.data.corpus import Picture
from mfn_training.data.targets import from_mask
from mfn_training.world import World

log = logging.getLogger(__name__)

_MOST_KEPT_BYTES = 4e9


@dataclass(frozen=True, eq=False)
class Example:
    picture: Picture
    opinion: Path | None
    """Its model-made labels, if it has no whole mask."""


class _Memory:
    """Keeps the first that are read: under random access, evicting would gain nothing."""

    def __init__(self) -> None:
        self._kept: dict[Example, tuple[Bytes, Bytes]] = {}
        self._size = 0

    def load(self, example: Example) -> tuple[Bytes, Bytes]:
        """The image and its target. Both are shared, so neither may be changed."""
        if example in self._kept:
            return self._kept[example]
        layers = _read(example)
        # A data loader's workers would each hold a copy of their own.
        if self._size < _MOST_KEPT_BYTES and not get_worker_info():
            self._kept[example] = layers
            self._size += sum(layer.nbytes for layer in layers)
        return layers


load = _Memory().load


def _read(example: Example) -> tuple[Bytes, Bytes]:
    picture = example.picture
    image = picture.read()
    if not example.opinion:
        return image, from_mask(picture.classes(image.shape))
    target = cv2.resize(np.asarray(cv2.imread(str(example.opinion))), (image.shape[1], len(image)))
    if picture.mask:
        marked = (picture.classes(image.shape) == VEHICLE) & (target[..., PERSON] < 128)
        target[marked] = np.array([0, 0, 255], np.uint8)
    return image, target


def examples_of(pictures: Sequence[Picture], teacher: Path | None, cache: Path) -> list[Example]:
    """Opinions are named by the picture's and the teacher's content, so none is ever stale."""
    author = hashlib.sha256(teacher.read_bytes() if teacher else b"").digest()

    def opinion(picture: Picture) -> Path:
        return cache / f"{hashlib.sha256(author + picture.payload()).hexdigest()[:24]}.png"

    return [Example(p, None if p.mask and p.mask.whole else opinion(p)) for p in pictures]


def label(
    pictures: Sequence[Picture], teacher: Path | None, cache: Path, world: World
) -> list[Example]:
    examples = examples_of(pictures, teacher, cache)
    wanted = list({e.opinion: e.picture for e in examples if e.opinion}.items())
    if missing := [(path, p) for path, p in wanted[world.rank :: world.size] if not path.exists()]:
        from mfn_training.data.opinions import Labeller

        labeller = Labeller(teacher, world.device)
        cache.mkdir(parents=True, exist_ok=True)
        for index, (path, picture) in enumerate(missing):
            if index % 100 == 0:
                log.info("labelling images: %d of %d are done", index, len(missing))
            with staged(path, replace=True) as draft:
                cv2.imwrite(str(draft), labeller(picture.read()))
    world.wait()
    return examples


def sampling_odds(examples: Sequence[Example]) -> Floats:
    """How often to draw each example: small sources and real masks are favoured."""
    sizes = Counter(example.picture.source for example in examples)
    odds = np.array([(1 if e.opinion else 1.5) / sizes[e.picture.source] ** 0.4 for e in examples])
    shares: Floats = odds / odds.sum()
    return shares
