"""Where the shipped weights are, and the values that the exported graphs speak in."""

from pathlib import Path

FORMAT = "1"
"""The version stored in every weights file, graph and training checkpoint."""

BACKGROUND, PERSON, VEHICLE, INVALID = 0, 1, 2, 255
HEAD, PLATE = 3, 4
"""In training masks only. A graph labels them as the person or vehicle they belong to."""
SURE = 4
"""Added to a label that is beyond doubt. Cleaning takes every label, and the audit only these."""
KIND = SURE - 1
"""The bits of a label that hold its class."""
TURN = 8
"""Added to every label, once for each clockwise quarter turn that would set the frame upright."""
VETOED = 32
"""Added where the CNN stream alone sees an object, and the two streams together see none."""
NEARLY_VETOED = 64
"""Added in its place where the CNN stream sees that object only faintly."""
VIT_FEATURES = "vit_features"
"""The name, in a graph, of the one tensor that passes from the ViT stream to the rest."""

CNN_BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
VIT_BACKBONE = "vit_small_patch14_dinov2.lvd142m"

_WEIGHTS = Path(__file__).parent / "weights"
DETECTORS = dict.fromkeys(("fast", "accurate"), _WEIGHTS / "fast.onnx")
"""`accurate` runs the same weights at two scales."""
INPAINTER = _WEIGHTS / "mfn.onnx"
