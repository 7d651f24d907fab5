"""A class mask for every picture: its own, or else a model's."""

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
from mfn_pipeline.atomic_output import staged
from mfn_pipeline.errors import MfnError
from mfn_training.data.corpus import CorpusImage
from mfn_training.data.layouts import MaskFile
from mfn_training.data.targets import pixels_of, resize_mask
from mfn_training.distributed import World

log = logging.getLogger(__name__)

_MOST_KEPT_BYTES = 8e9


@dataclass(frozen=True, eq=False)
class Example:
    picture: CorpusImage
    model_mask: Path | None
    """Only for a picture with no whole mask of its own."""


class _Memory:
    """Keeps the first that are read: under random access, evicting would gain nothing."""

    def __init__(self) -> None:
        self._kept: dict[Example, tuple[Bytes, Bytes]] = {}
        self._size = 0

    def load(self, example: Example) -> tuple[Bytes, Bytes]:
        """The image and its mask. Both are shared, so neither may be changed."""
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
    if not example.model_mask:
        return image, picture.classes(image.shape)
    mask = resize_mask(MaskFile(example.model_mask, "own").read(), (image.shape[1], len(image)))
    if picture.mask:
        mask[(picture.classes(image.shape) == VEHICLE) & ~pixels_of(mask, PERSON)] = VEHICLE
    return image, mask


def _examples(pictures: Sequence[CorpusImage], folder: Path, prefix: str = "") -> list[Example]:
    return [
        Example(p, None if p.mask and p.mask.whole else folder / f"{prefix}{p.key}.png")
        for p in pictures
    ]


def labelled(pictures: Sequence[CorpusImage], folder: Path) -> list[Example]:
    """Those pictures that have a mask of their own, or one in a folder from `mfn label`."""
    examples = _examples(pictures, folder)
    if not any(e.model_mask and e.model_mask.is_file() for e in examples):
        raise MfnError(f"{folder} holds no mask for any of these pictures; see `mfn label`")
    examples = [e for e in examples if not e.model_mask or e.model_mask.is_file()]
    log.info("%d of %d pictures have labels", len(examples), len(pictures))
    return examples


def label(
    pictures: Sequence[CorpusImage], teacher: Path | None, folder: Path, world: World
) -> list[Example]:
    """Make the masks that `folder` lacks. Each teacher's are named apart, so none is ever stale."""
    prefix = f"{hashlib.sha256(teacher.read_bytes()).hexdigest()[:8]}-" if teacher else ""
    examples = _examples(pictures, folder, prefix)
    wanted = list({e.model_mask: e.picture for e in examples if e.model_mask}.items())
    if missing := [(path, p) for path, p in wanted[world.rank :: world.size] if not path.exists()]:
        from mfn_training.data.labeller import SamLabeller, TeacherLabeller

        device = world.device
        labeller = TeacherLabeller(teacher, device) if teacher else SamLabeller(device)
        folder.mkdir(parents=True, exist_ok=True)
        for index, (path, picture) in enumerate(missing):
            if index % 100 == 0:
                log.info("labelling images: %d of %d are done", index, len(missing))
            with staged(path, replace=True) as draft:
                draft.write_bytes(cv2.imencode(".png", labeller(picture))[1].tobytes())
    world.wait()
    return examples


def sampling_odds(examples: Sequence[Example]) -> Floats:
    """How often to draw each example: small sources and the data's own masks are favoured."""
    sizes = Counter(example.picture.source for example in examples)
    # A source counts as at least 150 pictures, or a short clip's near copies would weigh most.
    counted = np.array([max(sizes[example.picture.source], 150) for example in examples])
    odds = np.array([1 if example.model_mask else 1.5 for example in examples]) / counted**0.4
    shares: Floats = odds / odds.sum()
    return shares
