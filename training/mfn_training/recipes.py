"""From a folder of pictures to trained weights, for each network that `mfn train` knows."""

from pathlib import Path

import torch

from mfn_model import store
from mfn_pipeline.errors import MfnError
from mfn_training import corpus, labels
from mfn_training.inpainter import InpainterTask
from mfn_training.loop import WEIGHTS, Run, Task, optimise
from mfn_training.student import StudentTask
from mfn_training.teacher import TeacherTask


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise MfnError("--device cuda: PyTorch sees no CUDA GPU")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def train(architecture: str, data: list[Path], run: Run, teacher: Path, start: Path | None) -> Path:
    """Train, or go on training, and return the path of the weights."""
    torch.manual_seed(run.seed)
    pictures = [picture for root in data for picture in corpus.scan(root) if not picture.held_out]
    task: Task
    if architecture == "accurate":
        task = TeacherTask(pictures, run.device)
    else:
        examples = labels.label(pictures, teacher, run.folder / "labels", run.device)
        if architecture == "fast":
            task = StudentTask(examples, run.device)
        else:
            task = InpainterTask(examples, run.device, architecture)
    if start:
        network, found = store.load(start)
        if found != architecture:
            raise MfnError(f"{start} holds '{found}', so it cannot start a run of '{architecture}'")
        task.network.load_state_dict(network.state_dict())
    optimise(task, run)
    return run.folder / WEIGHTS
