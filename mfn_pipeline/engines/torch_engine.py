"""PyTorch in float32: the reference that the other engines are compared with."""

from pathlib import Path

import torch

from mfn_model import store
from mfn_pipeline.arrays import Bytes


class TorchEngine:
    def __init__(self, weights: Path) -> None:
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._network = store.load(weights)[0].to(self._device)
        self.name = f"torch ({self._device})"

    def run(self, batch: Bytes) -> Bytes:
        with torch.inference_mode():
            result: torch.Tensor = self._network(torch.tensor(batch, device=self._device))
        return result.contiguous().cpu().numpy()
