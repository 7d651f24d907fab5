"""From a user's data to trained weights, for each network that `mfn train` knows."""

from collections.abc import Sequence
from pathlib import Path

import torch

from mfn_model import store
from mfn_model.mfn import PRESETS, SHIPPED_PRESET
from mfn_pipeline.errors import MfnError
from mfn_training.checkpoint import STATE, WEIGHTS, read_state
from mfn_training.data import corpus, labels
from mfn_training.detector import DetectorTask
from mfn_training.inpainter import InpainterTask
from mfn_training.loop import Run, optimise
from mfn_training.task import Task

_ARCHITECTURES = {"fast": "two_stream", "accurate": "two_scale"}


def preset_for(folder: Path, start: Path | None) -> str:
    """What the preset `auto` means, so that a run goes on as it began."""
    if (folder / STATE).exists():
        found = read_state(folder / STATE)["architecture"]
    else:
        found = store.load(start)[1] if start else SHIPPED_PRESET
    preset: str = found.partition("-")[0]
    # A detector's run or weights are refused later, by name.
    return preset if preset in PRESETS else SHIPPED_PRESET


def train(
    design: str,
    data: Sequence[Path],
    run: Run,
    teacher: Path | None,
    start: Path | None,
    masks: Path | None = None,
) -> Path:
    """Train, or go on training, and return the path of the weights.

    `design` is `fast`, `accurate` or an MFN preset. `masks` is a folder from `mfn label`; without
    it, pictures are labelled first.
    """
    architecture = _ARCHITECTURES.get(design, design)
    first, found = store.load(start, design == "accurate") if start else (None, architecture)
    # Release 0.1 named a detector's architecture as its design. Such a run goes on as it began.
    if (run.folder / STATE).exists():
        if read_state(run.folder / STATE)["architecture"] == design != found:
            architecture, first, found = design, None, design
    elif found == design:
        architecture = design
    if found != architecture:
        raise MfnError(f"{start} holds '{found}', so it cannot start a run of '{design}'")
    pictures = [picture for picture in corpus.scan(data) if not picture.held_out]
    if masks:
        examples = labels.labelled(pictures, masks)
    else:
        examples = labels.label(pictures, teacher, run.folder / "labels", run.world)
    torch.manual_seed(run.seed)
    task: Task
    if architecture in store.DETECTORS:
        task = DetectorTask(examples, run.recipe, architecture, pretrained=not first)
    else:
        task = InpainterTask(examples, run.recipe, architecture)
    if first:
        task.network.load_state_dict(first.state_dict())
    optimise(task, run)
    return run.folder / WEIGHTS
