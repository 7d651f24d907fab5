"""Pictures in the arrays and strings of messages that are no images."""

import math
import re
import zlib
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from mfn_pipeline.arrays import Samples
from mfn_pipeline.io.encodings.neighbours import edge_correlation, roughness
from mfn_pipeline.io.encodings.signatures import find_image_file

PICTURE_BYTES = 1024
"""A small JPEG fits in this much, and so does a grey 32x32 picture."""
_LARGE_ARRAY = 128 * 128
"""Numbers. No planar scan has as many, so they need not look like a picture."""
_SHORTEST_ROW = 16
_MOST_EXAMINED = 65536

_SIGNATURES = (
    b"JFIF\0",
    b"Exif\0\0",
    b"\xff\xd8\xff\xdb\0",
    b"\x89PNG\r\n",
    b"/9j/4",
    b"/9j/2wB",
    b"iVBORw0KGgo",
)
"""JPEG and PNG, plain and in base64, even where the file is broken up."""
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]|\\(?:x0|u000)[0-8]")
_BREAKS = re.compile(r"(?<=\S{60})(?:\r?\n[ \t]*|(?:\\r)?\\n)")
_BASE64 = re.compile(r"(?<![\w+/\\%-])[\w+/\\%-]{768,}", re.ASCII)
"""Or hexadecimal, with the escapes of JSON and URLs."""
_HEX_DUMP = re.compile(r"(?:(?:0x)?[\da-fA-F]{2}[\s,:]{1,2}){512,}", re.ASCII)
_UNBROKEN = re.compile(r"(?<![!-~])[!-~]{768,}")
_NUMBER_LIST = re.compile(r"[\d\s,;.eE+\[\]()-]{2048,}", re.ASCII)
_NUMBER = re.compile(r"-?\d+\.?\d*(?:[eE][+-]?\d+)?", re.ASCII)


def in_bytes(data: bytes) -> str | None:
    """What the bytes hold that is or may be a picture. So do `in_text` and `in_message`."""
    if any(signature in data for signature in _SIGNATURES):
        return "a JPEG or PNG"
    name = find_image_file(data)
    return name and f"{name} data"


def in_text(text: str) -> str | None:
    """Any encoded data counts, since raw pixels have no signature."""
    if len(text) < PICTURE_BYTES // 2:
        return None
    if len(_CONTROL.findall(text)) > max(len(text) / 200, 8):
        return "binary data in text"
    unwrapped = _BREAKS.sub("", text)
    # Repeated words pack far better than pixels do, and compact JSON better than base85.
    for pattern, least in ((_BASE64, 0.1), (_UNBROKEN, 0.65)):
        for run in pattern.findall(unwrapped):
            sample = run[max(len(run) - _MOST_EXAMINED, 0) // 2 :][:_MOST_EXAMINED].encode()
            if len(zlib.compress(sample, 1)) > min(least * len(sample), least * 16384):
                return "encoded data in text"
    if any(re.search("[a-fA-F]", run) for run in _HEX_DUMP.findall(text)):
        return "encoded data in text"
    for run in _NUMBER_LIST.findall(text):
        numbers = np.array(_NUMBER.findall(run), float)
        if not _is_symmetric(numbers) and _has_rows(numbers):
            return "a picture as numbers in text"
        if _are_bytes_of_a_file(numbers):
            return "encoded data in text"
    return None


def in_message(content: Any, numbers: bool = True) -> str | None:
    """Of a deserialised message. Without `numbers`, only its strings are examined."""
    columns = dict(_columns([content], ""))
    sizes = _stated_sizes(columns)
    for name, values in columns.items():
        if isinstance(values[0], str):
            if found := in_text("\n".join(values)):
                return f"{found} ({name})"
        elif numbers and _may_be_pixels(values, sizes):
            return f"an array that may be a picture ({name})"
    return None


def _columns(values: list[Any], name: str) -> Iterator[tuple[str, list[Any]]]:
    """Each leaf field's values over all lists above it, since a picture can be a list of rows."""
    if not values:
        return
    if isinstance(values[0], list):
        yield from _columns([item for value in values for item in value], name)
    elif is_dataclass(values[0]):
        for field in fields(values[0]):
            if field.name != "__msgtype__":
                inner = [getattr(value, field.name) for value in values]
                yield from _columns(inner, f"{name}.{field.name}".lstrip("."))
    else:
        yield name, values


def _stated_sizes(columns: dict[str, list[Any]]) -> set[int]:
    """The numbers in a picture of the width and height that the message gives, if it does."""
    return {
        width * height * channels
        for name, widths in columns.items()
        if name.endswith("width")
        for width, height in zip(widths, columns.get(f"{name[:-5]}height", []), strict=False)
        if isinstance(width, int)
        and isinstance(height, int)
        and min(width, height) >= _SHORTEST_ROW
        for channels in (1, 3, 4)
    }


def _may_be_pixels(values: list[Any], sizes: set[int]) -> bool:
    if not isinstance(values[0], np.ndarray):
        return len(values) >= PICTURE_BYTES and _has_rows(np.array(values))
    count = sum(map(len, values))
    if count < PICTURE_BYTES or all(map(_is_symmetric, values)):
        return False
    if count >= _LARGE_ARRAY or any(len(array) in sizes for array in values):
        return True
    numbers = np.concatenate(values)
    return _has_rows(numbers) or _are_bytes_of_a_file(numbers)


def _are_bytes_of_a_file(numbers: Samples) -> bool:
    """An image file, or packed data, with each byte as a number."""
    values = _finite(numbers)
    if len(values) < PICTURE_BYTES or np.ptp(values) > 255 or (values % 1).any():
        return False
    data = (values % 256).astype(np.uint8).tobytes()
    return bool(in_bytes(data)) or len(zlib.compress(data, 1)) > 0.95 * len(data)


def _is_symmetric(numbers: Samples) -> bool:
    """As a covariance is, but for rounding."""
    side = math.isqrt(len(numbers))
    if side * side != len(numbers):
        return False
    matrix = _finite(numbers).reshape(side, side)
    return bool(np.abs(matrix - matrix.T).max(initial=0) <= 1e-4 * np.abs(matrix).max(initial=0))


def _has_rows(numbers: Samples) -> bool:
    """Whether neighbours are alike and edges recur a row later, unlike in a scan or a table."""
    if len(numbers) < PICTURE_BYTES:
        return False
    values = _finite(numbers[max(len(numbers) - _MOST_EXAMINED, 0) // 2 :][:_MOST_EXAMINED])
    values = ((values - values.min()) / (np.ptp(values) or 1))[None]
    period = min((1, 3, 4), key=lambda channels: roughness(values, channels))
    if roughness(values, period) >= 0.92 * min(roughness(values, period * n) for n in (5, 6, 7, 8)):
        return False
    # The rounding errors of a ramp, like a scan's angles, recur as edges do.
    if roughness(values, period) * values.size < _SHORTEST_ROW * 2 * values.std():
        return False
    correlation = edge_correlation(values, period)
    lags = np.arange(_SHORTEST_ROW * period, values.size // _SHORTEST_ROW + 1)
    # A wave recurs too, but then the lags beside its period are as good.
    beside = np.maximum(correlation[lags - 4 * period], correlation[lags + 4 * period])
    return bool((correlation[lags] - beside.clip(0)).max(initial=0) > 0.2)


def _finite(numbers: Samples) -> Samples:
    """Arrays mark what is unknown with NaN, infinity or the largest number."""
    with np.errstate(invalid="ignore"):
        values = numbers.astype(float)
        return np.where(np.abs(values) < 1e30, values, 0)
