"""Where the shipped weights are, and the values that the exported graphs speak in."""

from pathlib import Path

FORMAT = "1"
"""The version stored in every weights file, graph and training checkpoint."""

BACKGROUND, PERSON, VEHICLE, INVALID = 0, 1, 2, 255
SURE = 4
"""Added to a label that is beyond doubt. Cleaning takes every label, and the audit only these."""

ACCURATE_BACKBONE = "vit_small_patch14_dinov2.lvd142m"

_WEIGHTS = Path(__file__).parent / "weights"
DETECTORS = {"fast": _WEIGHTS / "fast.onnx", "accurate": _WEIGHTS / "accurate.safetensors"}
INPAINTER = _WEIGHTS / "mfn.onnx"
