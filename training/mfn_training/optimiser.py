"""Muon (Jordan et al.), which learns more from each sample than AdamW in a short run.

PyTorch's and timm's own compute in bfloat16, which is very slow on a processor without it.
"""

from typing import Any

import torch
from timm.optim.muon import zeropower_via_newtonschulz

_MOMENTUM = 0.95
_QUINTIC, _ROUNDS = [(3.4445, -4.775, 2.0315)], 5
"""The Newton-Schulz iteration that brings all singular values near 1."""
_ADAM_SIZE = 0.2
"""The root mean square of a typical AdamW step. With it, both take the same learning rate."""


class Muon(torch.optim.AdamW):
    """A kernel or matrix steps along its orthogonalised momentum. The rest is left to AdamW."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None or weight.ndim < 2:
                    continue
                state = self.state[weight]
                if not state:  # AdamW's loader expects a `step` in every entry.
                    state.update(step=torch.tensor(0.0), momentum=torch.zeros_like(weight))
                momentum = state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
                ahead = weight.grad.lerp(momentum, _MOMENTUM).flatten(1)
                step = zeropower_via_newtonschulz(ahead, _ROUNDS, _QUINTIC, dtype=torch.float32)
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(
                    step.reshape(weight.shape),
                    alpha=group["lr"] * _ADAM_SIZE * max(step.shape) ** 0.5,
                )
                weight.grad = None
        return super().step(closure)
