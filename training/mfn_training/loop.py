"""One time-boxed, resumable optimisation loop for every network."""

import logging
import math
import os
import time
from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torch.utils.tensorboard import SummaryWriter

from mfn_pipeline.errors import MfnError
from mfn_training.checkpoint import Checkpoint
from mfn_training.distributed import World, autocast
from mfn_training.optimiser import Muon
from mfn_training.preview import preview
from mfn_training.recipe import Recipe
from mfn_training.task import Task

log = logging.getLogger(__name__)

_SAVE_EVERY_S = 60
_MOST_WORKERS = 12


@dataclass(frozen=True)
class Run:
    """`minutes` counts over all resumptions."""

    folder: Path
    minutes: float
    recipe: Recipe
    world: World
    seed: int = 0

    def progress(self, step: int, spent: float) -> float:
        return step / self.recipe.steps if self.recipe.steps else spent / (60 * self.minutes)

    def learning_rate(self, step: int, spent: float) -> float:
        """Flat before it falls, so that a run can be extended."""
        recipe = self.recipe
        left = min((1 - self.progress(step, spent)) / recipe.decay, 1)
        warmth = min((step + 1) / (recipe.warm_up + 1), 1)
        return recipe.learning_rate * warmth * (recipe.final_rate + (1 - recipe.final_rate) * left)


class _Batches(Dataset[list[Tensor]]):
    """A step's batch depends on nothing but its number, which makes resuming exact."""

    def __init__(self, task: Task, run: Run) -> None:
        self._task, self._key = task, [run.seed, run.world.rank]

    def __getitem__(self, step: int) -> list[Tensor]:
        return self._task.batch(np.random.default_rng([*self._key, step]))


def optimise(task: Task, run: Run) -> None:
    """Train until the recipe's steps are taken or the run's time is spent."""
    recipe, world = run.recipe, run.world
    task.to(world.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    task.network.train(not recipe.frozen_norms)
    groups = [[p for p in part.parameters() if p.requires_grad] for part in task.children()]
    groups = [group for group in groups if group]
    parameters = [parameter for group in groups for parameter in group]
    betas = recipe.beta1, recipe.beta2
    rates = {parameter: task.rate(name) for name, parameter in task.named_parameters()}
    by_rate = [{"params": list(same), "rate": r} for r, same in groupby(parameters, rates.get)]
    kind = Muon if recipe.optimiser == "muon" else torch.optim.AdamW
    optimiser = kind(by_rate, betas=betas, weight_decay=recipe.weight_decay, fused=True)
    run.folder.mkdir(parents=True, exist_ok=True)
    state = Checkpoint(run.folder, task, optimiser)
    is_gpu = world.device.type == "cuda"
    torch.backends.cudnn.benchmark = True
    if recipe.compiled:
        task.run_network = torch.compile(task.run_network, dynamic=False)  # type: ignore[method-assign]
    workers = min((os.cpu_count() or 1) // world.size, _MOST_WORKERS) * is_gpu
    cv2.setNumThreads(0)  # Samples are too small to gain, and its threads do not survive a fork.
    steps = range(state.step, recipe.steps or 2**62)
    history: defaultdict[str, list[float]] = defaultdict(list)
    started, saved = time.monotonic() - state.spent, state.spent
    batches, losses_of = _Batches(task, run), world.shared(task)
    loader = DataLoader(
        batches,
        None,
        sampler=steps,
        num_workers=workers,
        pin_memory=is_gpu,
        # Forked workers share the decoded pictures. Since Python 3.14 that is not the default.
        multiprocessing_context="fork" if workers else None,
    )
    for batch in loader:
        if state.spent >= 60 * run.minutes:
            break
        torch.manual_seed(hash((run.seed, world.rank, state.step)) % 2**63)
        for alike in optimiser.param_groups:
            alike["lr"] = alike["rate"] * run.learning_rate(state.step, state.spent)
        with autocast(world.device):
            terms = losses_of(*(tensor.to(world.device, non_blocking=True) for tensor in batch))
        optimiser.zero_grad()
        values = torch.stack(list(terms.values()))
        values.sum().backward()  # type: ignore[no-untyped-call]
        # Every process takes the same view of the loss and of the time, and so stops together.
        shared = torch.cat([values.detach(), values.new_tensor([time.monotonic() - started])])
        *losses, spent = world.mean(shared).tolist()
        if not math.isfinite(sum(losses)):
            raise MfnError(f"the loss is not finite at step {state.step}; the checkpoint is kept")
        for group in groups:
            nn.utils.clip_grad_norm_(group, 1.0, foreach=True)
        optimiser.step()
        state.advance(spent)
        for name, loss in zip(terms, losses, strict=True):
            history[name].append(loss)
        if spent - saved > _SAVE_EVERY_S:
            _record(run, state, history)
            saved = spent
    _record(run, state, history)


def _record(run: Run, state: Checkpoint, history: dict[str, list[float]]) -> None:
    means = {name: float(np.mean(history.pop(name))) for name in list(history)}
    if run.world.rank:
        return
    state.save()
    listed = "".join(f", {name} {mean:.4f}" for name, mean in means.items())
    log.info("%.1f min, step %d%s", state.spent / 60, state.step, listed)
    with SummaryWriter(run.folder / "tensorboard") as board:
        for name, mean in means.items():
            board.add_scalar(f"loss/{name}", mean, state.step)
        board.add_image("preview", preview(state.average)[..., ::-1], state.step, dataformats="HWC")
