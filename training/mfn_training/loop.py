"""One time-boxed, resumable optimisation loop for every network."""

import copy
import logging
import math
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from mfn_model import store
from mfn_model.files import FORMAT
from mfn_pipeline.errors import MfnError

log = logging.getLogger(__name__)

WEIGHTS = "weights.safetensors"
_STATE = "state.pt"
_SAVE_EVERY_S = 60
_WARM_UP_STEPS = 60
_AVERAGE_DECAY = 0.995


class Task(Protocol):
    """A network and the loss of one random batch."""

    architecture: str
    learning_rate: float

    @property
    def network(self) -> nn.Module: ...

    @property
    def auxiliary(self) -> nn.Module:
        """Parameters that are trained but not shipped."""

    def loss(self, random: np.random.Generator) -> Tensor: ...


@dataclass(frozen=True)
class Run:
    """Where a run lives. `minutes` is its whole length, over all resumptions."""

    folder: Path
    minutes: float
    device: torch.device
    seed: int = 0


def autocast(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it; emulating it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


def optimise(task: Task, run: Run) -> int:
    """Train until the run's time is spent, and return the number of steps taken in all."""
    trained = nn.ModuleList([task.network, task.auxiliary])
    trained.to(run.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    average = copy.deepcopy(task.network)
    parameters = [p for p in trained.parameters() if p.requires_grad]
    optimiser = torch.optim.AdamW(parameters, betas=(0.9, 0.99), weight_decay=0.02, fused=True)
    parts: dict[str, Any] = {"trained": trained, "average": average, "optimiser": optimiser}
    step, spent = _resume(run.folder / _STATE, task.architecture, parts)

    def save() -> None:
        state = {name: part.state_dict() for name, part in parts.items()}
        state |= {"format": FORMAT, "architecture": task.architecture, "step": step, "spent": spent}
        partial = run.folder / f"{_STATE}.partial"
        torch.save(state, partial)
        partial.replace(run.folder / _STATE)
        store.save(average, task.architecture, run.folder / WEIGHTS)

    run.folder.mkdir(parents=True, exist_ok=True)
    budget, started, saved, losses = run.minutes * 60, time.monotonic() - spent, spent, []
    while spent < budget:
        # Flat, then linear decay over the last 60%, so that a run can be extended.
        rate = min(1, (step + 1) / _WARM_UP_STEPS, max(0.01, (1 - spent / budget) / 0.6))
        optimiser.param_groups[0]["lr"] = task.learning_rate * rate
        with autocast(run.device):
            loss = task.loss(np.random.default_rng([run.seed, step]))
        losses.append(loss.item())
        if not math.isfinite(losses[-1]):
            raise MfnError(f"the loss is not finite at step {step}; the last checkpoint is kept")
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(parameters, 1.0)
        optimiser.step()
        step, spent = step + 1, time.monotonic() - started
        _follow(average, task.network, max(1 - _AVERAGE_DECAY, 10 / (step + 9)))
        if spent - saved > _SAVE_EVERY_S:
            log.info("%.1f min, step %d, loss %.4f", spent / 60, step, np.mean(losses))
            save()
            saved, losses = spent, []
    save()
    return step


def _follow(average: nn.Module, network: nn.Module, weight: float) -> None:
    for ours, theirs in zip(store.own(average).values(), store.own(network).values(), strict=True):
        ours.lerp_(theirs, weight)


def _resume(path: Path, architecture: str, parts: dict[str, Any]) -> tuple[int, float]:
    if not path.exists():
        return 0, 0.0
    state = torch.load(path, map_location="cpu", weights_only=True)
    if (state["format"], state["architecture"]) != (FORMAT, architecture):
        raise MfnError(
            f"{path.parent} holds a run of '{state['architecture']}'; use another folder"
        )
    for name, part in parts.items():
        part.load_state_dict(state[name])
    log.info("resuming at step %d, after %.1f min", state["step"], state["spent"] / 60)
    return state["step"], state["spent"]
