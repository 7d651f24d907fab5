"""The kinds of transparency in a PNG that OpenCV drops or widens."""

import io
import struct
import zlib

import cv2
import numpy as np
from PIL import Image

from mfn_pipeline.arrays import Samples

_GREY, _RGB, _GREY_ALPHA = 0, 2, 4
_HEADER_END = 33


def colour_key(payload: bytes) -> Samples | None:
    """The colour that stands for transparent, as grey or BGR at the depth that OpenCV decodes."""
    depth, colour_type = payload[24:26]
    at = _HEADER_END
    while colour_type in (_GREY, _RGB) and at + 8 <= len(payload):
        length, name = struct.unpack_from(">I4s", payload, at)
        if name == b"tRNS" and length == (2 if colour_type == _GREY else 6):
            key = np.frombuffer(payload, ">u2", length // 2, at + 8)[::-1] & (1 << depth) - 1
            return np.asarray(key * (255 // ((1 << depth) - 1) or 1))
        at += length + 12
    return None


def with_alpha(payload: bytes, decoded: Samples, key: Samples | None) -> Samples:
    """The file's own channels, from what OpenCV decoded. A colour key becomes alpha."""
    if key is not None:
        colours = decoded[..., : len(key)]
        opaque = (colours != key).any(axis=2).astype(decoded.dtype)
        return np.dstack([colours, opaque * np.iinfo(decoded.dtype).max])
    if payload[24:26] == bytes([8, _GREY_ALPHA]):
        return np.dstack([decoded[..., 0], decoded[..., -1]])
    return decoded


def write(samples: Samples, key: Samples | None) -> bytes:
    """The reverse of `with_alpha`."""
    if key is None and samples.shape[2] == 2:
        output = io.BytesIO()
        Image.fromarray(samples).save(output, "PNG")
        return output.getvalue()
    if key is None:
        return cv2.imencode(".png", samples)[1].tobytes()
    colours, opaque = samples[..., :-1].copy(), samples[..., -1] > 0
    colours[opaque & (colours == key).all(axis=2), 0] ^= 1  # A fill must not turn transparent.
    payload = cv2.imencode(".png", colours)[1].tobytes()
    body = b"tRNS" + key[::-1].astype(">u2").tobytes()
    chunk = struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
    return payload[:_HEADER_END] + chunk + payload[_HEADER_END:]
