"""Recognising an image or video file among other bytes.

Magic numbers alone turn up in real pixels, so each is checked against what must follow it.
"""

import re
import struct
import sys
from collections.abc import Callable

_Buffer = bytes | memoryview
_Check = Callable[[_Buffer, int], bool]
_JPEG_FRAME_MARKERS = range(0xC0, 0xC4)


def _jpeg(data: _Buffer, at: int) -> bool:
    """Segments that lead from one to the next, as far as a frame header."""
    at += 2
    while at + 10 <= len(data) and data[at] == 0xFF and data[at + 1] >= 0xC0:
        length = int.from_bytes(data[at + 2 : at + 4], "big")
        if data[at + 1] in _JPEG_FRAME_MARKERS:
            return length == 8 + 3 * data[at + 9]
        at += 1 if data[at + 1] == 0xFF else 2 + length  # A marker may follow fill bytes.
    return False


def _tiff(data: _Buffer, at: int) -> bool:
    """A directory whose first tag is the subfile type or the width."""
    order = "<" if data[at] == ord("I") else ">"
    try:
        (directory,) = struct.unpack_from(f"{order}I", data, at + 4)
        count, tag, kind, values = struct.unpack_from(f"{order}HHHI", data, at + directory)
    except struct.error:
        return False
    return bool(count >= 4 and 254 <= tag <= 256 and kind in (3, 4) and values == 1)


_PATTERNS: list[tuple[str, bytes, _Check | None]] = [
    ("JPEG", rb"\xff\xd8\xff", _jpeg),
    ("PNG", rb"\x89PNG\r\n\x1a\n", None),
    ("BMP", rb"BM.{4}\0{4}..\0\0[\x28\x34\x38\x6c\x7c]\0\0\0.{8}\x01\0", None),
    ("TIFF", rb"II\*\0(?!II)", _tiff),
    ("TIFF", rb"MM\0\*(?!MM)", _tiff),
    ("WebP", rb"WEBPVP8[ LX]", None),
    ("GIF", rb"GIF8[79]a", None),
    ("PNM", rb"P[2356]\s+(?:#[ -~]*[\r\n]+)*\d{2,5}\s+\d{2,5}\s+(?:255|1023|4095|65535)\s", None),
    ("JPEG 2000", rb"\xff\x4f\xff\x51\0[\x29\x2f\x32]", None),
    ("AVIF, HEIF or MP4", rb"ftyp(?:avi[fs]|hei[cx]|mif1|isom|mp4[12])", None),
    ("H.264", rb"\0\0\x01[\x27\x47\x67][BMXdnz\xf4].{4,99}\0\0\x01[\x28\x48\x68]", None),
    ("H.265", rb"\0\0\x01\x40\x01\x0c.\xff\xff", None),
    ("QOI", rb"qoif\0\0..\0\0..[\x03\x04][\0\x01]", None),
]
# Each starts with a literal, which `re` finds far faster than it would one of several.
_FORMATS = [(name, re.compile(pattern, re.DOTALL), check) for name, pattern, check in _PATTERNS]


def find_image_file(data: _Buffer, within: int = sys.maxsize) -> str | None:
    """The format of a file that starts in the first `within` bytes."""
    for name, pattern, check in _FORMATS:
        if any(not check or check(data, hit.start()) for hit in pattern.finditer(data, 0, within)):
            return name
    return None
