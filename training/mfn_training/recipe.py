"""Every value that shapes a training run, the named recipes, and recipe files."""

import difflib
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from mfn_model.files import CNN_BACKBONE
from mfn_model.mfn import PRESETS
from mfn_pipeline.errors import MfnError
from mfn_pipeline.settings import Checked, setting

_WEIGHT = (0.0, 1e4)


@dataclass(frozen=True)
class Recipe(Checked):
    steps: int = setting(0, "The run's length. With 0, `--minutes` is.", within=(0, 10**8))
    batch: int = setting(8, "Samples a step, in each process.", within=(1, 4096))
    crop: int = setting(128, "The side of a sample, a multiple of 32.", within=(64, 2048))
    optimiser: str = setting(
        "adamw", "`adamw`, or `muon` for a run from scratch.", choices=("adamw", "muon")
    )
    learning_rate: float = setting(5e-4, "At its peak.", within=(1e-8, 1.0))
    warm_up: int = setting(60, "Steps until that peak.", within=(0, 10**6))
    decay: float = setting(0.6, "The last share of the run, in which it falls.", within=(1e-6, 1.0))
    final_rate: float = setting(0.01, "The share of it that is left at the end.", within=(0.0, 1.0))
    beta1: float = setting(0.9, "Adam's first moment.", within=(0.0, 0.9999))
    beta2: float = setting(0.99, "Adam's second moment.", within=(0.0, 0.9999))
    weight_decay: float = setting(0.02, "Decoupled, as in AdamW.", within=(0.0, 1.0))
    compiled: bool = setting(False, "Use `torch.compile`, which pays in a long run on a GPU.")
    frozen_norms: bool = setting(
        False, "Keep batch normalisation's statistics, to fine-tune with a small batch."
    )
    preset: str = setting(
        "auto",
        "MFN's design. `auto` is that of the run, of `--start`, or else of the shipped weights.",
        choices=("auto", *PRESETS),
    )
    large_tiles: float = setting(
        0.45, "The share of steps on tiles of twice the side, if MFN takes them.", within=(0.0, 1.0)
    )
    reconstruction: float = setting(1.0, "The weight of L1 inside the hole.", within=_WEIGHT)
    edges: float = setting(1.0, "The weight of L1 on gradients.", within=_WEIGHT)
    prior: float = setting(0.02, "The weight of the prior loss.", within=_WEIGHT)
    perceptual: float = setting(0.3, "The weight of the perceptual loss.", within=_WEIGHT)
    style: float = setting(20.0, "The weight of the style loss.", within=_WEIGHT)
    adversarial: float = setting(0.0, "The weight of the PatchGAN loss.", within=_WEIGHT)
    adversary_width: int = setting(16, "The PatchGAN's first width.", within=(4, 256))
    prior_backbone: str = setting(CNN_BACKBONE, "A timm classifier.")
    perceptual_backbone: str = setting("resnet18.a1_in1k", "A timm classifier, for style too.")
    perceptual_maps: int = setting(3, "How many of its maps are compared.", within=(1, 6))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.crop % 32:
            raise MfnError(f"crop is {self.crop}, but must be a multiple of 32")


RECIPES = {
    "mfn": Recipe(),
    "fast": Recipe(crop=320, learning_rate=1e-3),
    "accurate": Recipe(crop=480, learning_rate=1e-3),
    "paper": Recipe(
        steps=200_000,
        batch=8,
        crop=512,
        learning_rate=1e-4,
        warm_up=0,
        decay=0.1,
        final_rate=0.1,
        beta1=0.0,
        weight_decay=0.0,
        preset="paper",
        edges=0.0,
        prior=1.0,
        perceptual=0.5,
        style=250.0,
        adversarial=0.01,
        adversary_width=64,
        prior_backbone="tresnet_l.miil_in1k",
        perceptual_backbone="vgg19.tv_in1k",
        perceptual_maps=5,
    ),
}


def read_recipe(network: str, name: str | None) -> Recipe:
    """The network's own recipe, a named one, or a YAML file of changes to the one in its `base`."""
    changes = {"base": name or network} if not name or name in RECIPES else _read(Path(name))
    base, bases = changes.pop("base", network), [network, *(["paper"] if network == "mfn" else [])]
    if base not in bases:
        raise MfnError(
            f"{name}: the base is {base!r}, but for {network} it is {' or '.join(bases)}"
        )
    kinds: dict[str, type] = {item.name: type(item.default) for item in fields(Recipe)}
    for key, value in changes.items():
        if key not in kinds:
            close = difflib.get_close_matches(str(key), kinds, 1, 0)[0]
            raise MfnError(f"{name}: {key} is unknown; did you mean {close}?")
        if type(value) in (int, float) and kinds[key] in (int, float) and value % 1 == 0:
            changes[key] = kinds[key](value)
        elif type(value) is not kinds[key]:
            raise MfnError(f"{name}: {key} is {value!r}, but must be of type {kinds[key].__name__}")
    return replace(RECIPES[base], **changes)


def _read(path: Path) -> dict[str, Any]:
    try:
        changes = YAML(typ="safe", pure=True).load(path.read_bytes())
    except YAMLError as error:
        raise MfnError(f"{path} is not YAML: {' '.join(str(error).split())}") from error
    if not isinstance(changes, dict):
        raise MfnError(f"{path} must hold lines like `batch: 8`")
    return changes
