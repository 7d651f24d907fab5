"""PGM and PPM. Libraries rescale their samples or forget the maximum value, which gives white."""

import re

import numpy as np

from mfn_pipeline.arrays import Samples

_COMMENT = rb"#[^\r\n]*[\r\n]"
_HEADER = re.compile(rb"P([2356])" + 3 * rb"(?:\s|%s)+(\d+)" % (3 * (_COMMENT,)) + rb"\s")


def read(payload: bytes) -> tuple[Samples, int] | None:
    """HxWxC samples in RGB order, and the maximum value. None for a bitmap."""
    if not (header := _HEADER.match(payload)):
        return None
    variant, width, height, white = map(int, header.groups())
    shape = height, width, 3 if variant in (3, 6) else 1
    count, kind = height * width * shape[2], np.dtype("u2" if white > 255 else "u1")
    body = payload[header.end() :]
    if variant > 3:
        samples = np.frombuffer(body, kind.newbyteorder(">"), count)
    else:
        samples = np.array(re.sub(_COMMENT, b" ", body).split()[:count]).astype(int).clip(0, white)
    return samples.astype(kind).reshape(shape), white


def write(samples: Samples, white: int) -> bytes:
    height, width, channels = samples.shape
    header = f"P{5 if channels == 1 else 6}\n{width} {height}\n{white}\n".encode()
    return header + samples.astype(samples.dtype.newbyteorder(">")).tobytes()
