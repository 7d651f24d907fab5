"""From a user's data to trained weights, for each network that `mfn train` knows."""

from collections.abc import Sequence
from pathlib import Path

import torch

from mfn_model import store
from mfn_pipeline.errors import MfnError
from mfn_training.checkpoint import WEIGHTS
from mfn_training.data import corpus, labels
from mfn_training.inpainter import InpainterTask
from mfn_training.loop import Run, optimise
from mfn_training.student import StudentTask
from mfn_training.task import Task
from mfn_training.teacher import TeacherTask


def train(
    architecture: str, data: Sequence[Path], run: Run, teacher: Path | None, start: Path | None
) -> Path:
    """Train, or go on training, and return the path of the weights."""
    first, found = store.load(start) if start else (None, architecture)
    if found != architecture:
        raise MfnError(f"{start} holds '{found}', so it cannot start a run of '{architecture}'")
    pictures = [picture for picture in corpus.scan(data) if not picture.held_out]
    examples = []
    if architecture != "accurate":
        examples = labels.label(pictures, teacher, run.folder / "labels", run.world)
    torch.manual_seed(run.seed)
    task: Task
    if architecture == "accurate":
        task = TeacherTask(pictures, run.recipe, run.world.device)
    elif architecture == "fast":
        task = StudentTask(examples, run.recipe, pretrained=not first)
    else:
        task = InpainterTask(examples, run.recipe, architecture)
    if first:
        task.network.load_state_dict(first.state_dict())
    optimise(task, run)
    return run.folder / WEIGHTS
