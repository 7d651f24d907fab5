"""A run's folder: everything that resuming needs, and the averaged weights."""

import logging
import pickle
from pathlib import Path
from typing import Any

import torch
from timm.utils.model_ema import ModelEmaV3
from torch import Tensor, nn

from mfn_model import store
from mfn_model.files import FORMAT
from mfn_pipeline.atomic_output import staged
from mfn_pipeline.errors import MfnError
from mfn_training.losses.features import Backbone
from mfn_training.task import Task

log = logging.getLogger(__name__)

WEIGHTS, STATE = "weights.safetensors", "state.pt"
_AVERAGE_DECAY = 0.997


class Checkpoint:
    def __init__(self, folder: Path, task: Task, optimiser: torch.optim.Optimizer) -> None:
        self._folder, self._task, self._optimiser = folder, task, optimiser
        self._ema = ModelEmaV3(
            task.network, _AVERAGE_DECAY, use_warmup=True, warmup_gamma=10, warmup_power=1
        )
        self.average: nn.Module = self._ema.module
        self.step, self.spent = 0, 0.0
        if (folder / STATE).exists():
            self._resume(folder / STATE)

    def advance(self, spent: float) -> None:
        """Count a step, and move the average towards its result."""
        self.step, self.spent = self.step + 1, spent
        self._ema.update(self._task.network, self.step)

    def save(self) -> None:
        state = {
            "format": FORMAT,
            "architecture": self._task.architecture,
            "step": self.step,
            "spent": self.spent,
            "trained": _trained(self._task),
            "average": store.own(self.average),
            "method": type(self._optimiser).__name__,
            "optimiser": self._optimiser.state_dict()["state"],
        }
        with staged(self._folder / STATE, replace=True) as draft:
            torch.save(state, draft)
            store.save(self.average, self._task.architecture, draft.with_name(WEIGHTS))

    def _resume(self, path: Path) -> None:
        state = read_state(path)
        if (state["format"], state["architecture"]) != (FORMAT, self._task.architecture):
            raise MfnError(
                f"{path.parent} holds a run of '{state['architecture']}'; use another folder"
            )
        if _shapes(state["trained"]) != _shapes(_trained(self._task)):
            raise MfnError(f"{path.parent} holds a run with other losses; use another folder")
        if (method := state.get("method", "AdamW")) != type(self._optimiser).__name__:
            raise MfnError(f"{path.parent} holds a run with {method}; use another folder")
        self._task.load_state_dict(state["trained"], strict=False)
        self.average.load_state_dict(state["average"], strict=False)
        self._optimiser.load_state_dict(
            self._optimiser.state_dict() | {"state": state["optimiser"]}
        )
        self.step, self.spent = state["step"], state["spent"]
        log.info("resuming at step %d, after %.1f min", self.step, self.spent / 60)


def read_state(path: Path) -> dict[str, Any]:
    try:
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except (RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise MfnError(f"{path} is not a checkpoint of `mfn train`") from error


def _trained(task: nn.Module) -> dict[str, Tensor]:
    frozen = [f"{name}." for name, part in task.named_children() if isinstance(part, Backbone)]
    skipped = (*frozen, "network.frozen.")
    return {
        name: value for name, value in task.state_dict().items() if not name.startswith(skipped)
    }


def _shapes(tensors: dict[str, Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in tensors.items()}
