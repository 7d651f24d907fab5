"""A target for every picture: its own mask, or else a model's opinion."""

import hashlib
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from mfn_model.files import PERSON, VEHICLE
from mfn_pipeline.arrays import Bytes, Floats
from mfn_pipeline.staging import staged
from mfn_training.data.corpus import Picture
from mfn_training.data.targets import from_mask
from mfn_training.world import World

log = logging.getLogger(__name__)

_KEPT_IN_MEMORY = 2600


@dataclass(frozen=True, eq=False)
class Example:
    picture: Picture
    opinion: Path | None
    """Its model-made labels, if it has no whole mask."""


@lru_cache(_KEPT_IN_MEMORY)
def load(example: Example) -> tuple[Bytes, Bytes]:
    """The image and its target. Both are shared, so neither may be changed."""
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
