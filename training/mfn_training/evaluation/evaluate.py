"""One pass over the pictures, through the same pipeline that users run."""

import json
import logging
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from mfn_model import files
from mfn_pipeline.arrays import Bytes
from mfn_pipeline.atomic_output import staged
from mfn_pipeline.camera.pipeline import Pipeline
from mfn_pipeline.errors import MfnError
from mfn_training.data.boxes import BoxFinder
from mfn_training.data.corpus import CorpusImage
from mfn_training.data.cutouts import cut_out
from mfn_training.data.labels import Example, label, load
from mfn_training.data.targets import movable
from mfn_training.distributed import World
from mfn_training.evaluation.fidelity import BINS, Fidelity, cut_hole
from mfn_training.evaluation.ghosts import Ghosts
from mfn_training.evaluation.output import sheet_row, tables
from mfn_training.evaluation.privacy import Recall
from mfn_training.evaluation.realism import Realism
from mfn_training.losses.features import Backbone

log = logging.getLogger(__name__)

_SHEET_ROWS = 8
_SHOWN_BIN = 1
_OBJECT_FREE = 0.001
"""The most of a picture that may be marked as an object, for it to count as having none."""


class Evaluation:
    def __init__(self, pipeline: Pipeline, backbone: str, device: torch.device) -> None:
        self._pipeline, self._world = pipeline, World(device)
        network = Backbone(backbone, 5).to(device)
        self._fidelity, self._realism = Fidelity(network, backbone), Realism(network, backbone)
        self._recall, self._ghosts = Recall(), Ghosts(BoxFinder(device))

    def write(
        self, pictures: Sequence[CorpusImage], empty: Sequence[CorpusImage], folder: Path
    ) -> str:
        """Return the table. `empty` is the object-free set; without one, the data's own serve."""
        with staged(folder) as draft, tempfile.TemporaryDirectory() as labels, torch.no_grad():
            examples = label(pictures, None, Path(labels), self._world)
            if not (shapes := [c.shape for found in cut_out(examples).values() for c in found]):
                raise MfnError("holes are outlines of people and vehicles, and the data has none")
            for picture in empty:
                self._realism.add(picture.read(), real=True)
            every, rows = -(-len(examples) // _SHEET_ROWS), []
            for index, example in enumerate(examples):
                row = self._add(example, shapes, not empty, np.random.default_rng(index))
                if index % every == 0:
                    log.info("evaluating: %d of %d are done", index + 1, len(examples))
                    rows.append(row)
            results = self._results(examples)
            table = "\n".join(tables({k: v for k, v in results.items() if k != "settings"}))
            draft.mkdir()
            (draft / "results.json").write_text(json.dumps(results, indent=2), encoding="utf-8")
            (draft / "results.md").write_text(table, encoding="utf-8")
            (draft / "sheet.jpg").write_bytes(cv2.imencode(".jpg", np.vstack(rows))[1].tobytes())
        return table

    def _add(
        self, example: Example, shapes: list[Bytes], may_be_real: bool, random: np.random.Generator
    ) -> Bytes:
        image, mask = load(example)
        objects, cleaned = movable(mask), self._pipeline.clean(image)
        if not example.model_mask:
            self._recall.add(mask, cleaned.provenance)
        if cv2.countNonZero(objects) > _OBJECT_FREE * objects.size:
            self._realism.add(cleaned.image, real=False)
        elif may_be_real:
            self._realism.add(image, real=True)
        fills = {
            tenth: (self._pipeline.filler(image, hole), hole)
            for tenth in BINS
            if (hole := cut_hole(objects, shapes, tenth, random)) is not None
        }
        self._fidelity.add(image, fills)
        shown = [(cleaned.image, cleaned.provenance)]
        self._ghosts.add("removed objects", *shown[0])
        if _SHOWN_BIN in fills:
            shown.append(fills[_SHOWN_BIN])
            self._ghosts.add("cut into background", *shown[1], left=objects)
        return sheet_row(shown, objects | cleaned.provenance)

    def _results(self, examples: Sequence[Example]) -> dict[str, Any]:
        guessed = sum(example.model_mask is not None for example in examples)
        return {
            "format": files.FORMAT,
            "settings": asdict(self._pipeline.settings),
            "data": {"pictures": len(examples), "model-labelled": guessed},
            "fill": self._fidelity.result(),
            "removal": self._realism.result(),
            "privacy": self._recall.result() if guessed < len(examples) else None,
            "new objects": self._ghosts.result(),
        }
