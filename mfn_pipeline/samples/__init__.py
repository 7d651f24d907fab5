"""The bundled clip and test picture: excerpts of OpenCV's `vtest.avi` (see NOTICE)."""

from pathlib import Path

from mfn_model.files import PERSON, VEHICLE
from mfn_pipeline.arrays import Bytes

CLIP = Path(__file__).parent / "clip.mp4"
CANARY = Path(__file__).parent / "canary.png"

CANARY_OBJECTS = ((PERSON, 0.33, 0.60, 0.40, 0.76), (VEHICLE, 0.46, 0.13, 0.70, 0.30))
"""A box well inside each object (model-labelled): left, top, right and bottom, from 0 to 1."""


def read_frames(video: Path) -> list[Bytes]:
    """A whole short video, as BGR."""
    import av

    with av.open(str(video)) as container:
        return [frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)]
