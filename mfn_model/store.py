"""Saving and loading networks, as safetensors or from the initialisers of an exported graph."""

from pathlib import Path

import onnx
import torch
from google.protobuf.message import DecodeError
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from mfn_model.accurate import AccurateDetector
from mfn_model.fast import FastDetector
from mfn_model.files import FORMAT
from mfn_model.mfn import MFN, preset_of
from mfn_model.segmenter import Segmenter
from mfn_model.two_stream import TwoScaleDetector, TwoStreamDetector
from mfn_pipeline.errors import MfnError

STEPS, SCALE = ".int8", ".scale"
"""In a graph, the two factors of a weight that is stored in 8 bits."""

Network = Segmenter | MFN
DETECTORS: dict[str, type[Segmenter]] = {
    "two_stream": TwoStreamDetector,
    "two_scale": TwoScaleDetector,
    "fast": FastDetector,
    "accurate": AccurateDetector,
}
"""By the architecture's name in a file. The last two are those of release 0.1."""


def own(network: nn.Module) -> dict[str, Tensor]:
    """The tensors that are ours to store: no frozen backbone, and no batch counters."""
    return {
        name: tensor
        for name, tensor in network.state_dict().items()
        if tensor.is_floating_point() and not name.startswith("frozen.")
    }


def save(network: nn.Module, architecture: str, path: Path) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in own(network).items()}
    save_file(tensors, path, {"format": FORMAT, "architecture": architecture})


def load(path: Path, two_scales: bool = False) -> tuple[Network, str]:
    """Return the float32 network in evaluation mode, and the name of its architecture.

    With `two_scales`, the weights of a two-stream detector are run as `accurate` runs them.
    """
    try:
        metadata, tensors = _read(path)
    except (DecodeError, SafetensorError) as error:
        raise MfnError(f"{path} is not a weights file: {error}") from error
    if metadata.get("format") != FORMAT:
        raise MfnError(f"{path} does not hold weights in format {FORMAT} of `mfn train`")
    architecture = metadata["architecture"]
    if two_scales and architecture == "two_stream":
        architecture = "two_scale"
    network = _build(architecture)
    if missing := own(network).keys() - tensors.keys():
        raise MfnError(f"{path} lacks the tensor {min(missing)}")
    network.load_state_dict(tensors, strict=False)
    return network.eval(), architecture


def _build(architecture: str) -> Network:
    return DETECTORS[architecture]() if architecture in DETECTORS else MFN(preset_of(architecture))


def _read(path: Path) -> tuple[dict[str, str], dict[str, Tensor]]:
    if path.suffix == ".onnx":
        model = onnx.load(path)
        tensors = {
            t.name: torch.tensor(onnx.numpy_helper.to_array(t)) for t in model.graph.initializer
        }
        for name in [name.removesuffix(SCALE) for name in tensors if name.endswith(SCALE)]:
            tensors[name] = tensors[name + STEPS] * tensors[name + SCALE][:, None]
        return {entry.key: entry.value for entry in model.metadata_props}, tensors
    with safe_open(path, "pt") as file:
        return file.metadata() or {}, load_file(path)
