"""PyAV frames as pictures."""

import re

import av
import numpy as np
from av.video.plane import VideoPlane

from mfn_pipeline.arrays import Samples
from mfn_pipeline.pixels.picture import Picture, check_size, interleaved, yuv

_PLANAR = re.compile(r"yuvj?(420|422|444)p(\d+le)?")
_CHROMA_STEPS = {"420": (2, 2), "422": (1, 2), "444": (1, 1)}
_FULL_RANGE = 2


def editable(decoded: av.VideoFrame) -> tuple[av.VideoFrame, Picture]:
    """A copy, and a picture that paints into it.

    The decoder still predicts from its own frame, whose side data must not be passed on either.
    """
    check_size(decoded.width, decoded.height)
    planar, bits = _PLANAR.fullmatch(decoded.format.name), decoded.format.components[0].bits
    source = decoded if planar else decoded.reformat(format="bgr48le" if bits > 8 else "bgr24")
    frame = av.VideoFrame(source.width, source.height, source.format.name)
    frame.pts, frame.duration, frame.time_base = decoded.pts, decoded.duration, decoded.time_base
    frame.colorspace, frame.color_range = source.colorspace, source.color_range

    def samples(plane: VideoPlane) -> Samples:
        rows = np.frombuffer(memoryview(plane), "<u2" if bits > 8 else "u1").reshape(
            plane.height, -1
        )
        return rows[:, : plane.width * (1 if planar else 3)]

    planes = [samples(plane) for plane in frame.planes]
    for plane, original in zip(planes, source.planes, strict=True):
        plane[:] = samples(original)
    if planar:
        picture = yuv(planes, _CHROMA_STEPS[planar[1]], source.color_range == _FULL_RANGE, bits)
    else:
        picture = interleaved(planes[0].reshape(frame.height, frame.width, 3), "bgr")
    picture.rotation = round(-decoded.rotation / 90) * 90
    return frame, picture
