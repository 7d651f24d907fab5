"""Which of the things that the audit passes over may hold pictures all the same."""

import tarfile
import zipfile
from contextlib import suppress
from pathlib import Path

from PIL import Image

from mfn_pipeline.errors import MfnError
from mfn_pipeline.io.bags.layout import is_bag
from mfn_pipeline.io.find import is_video
from mfn_pipeline.io.stills import is_image
from mfn_pipeline.io.unsupported import is_picture
from mfn_pipeline.io.video.reader import open_video

_VIDEO_SUFFIXES = ".braw .insv .ivf .mjpeg .mjpg .pgr .r3d .svo .svo2 .yuv"
"""Cameras' formats, for when no library here knows the content."""


def risk_of(stray: Path) -> str | None:
    """Why a file that is no recording, or a hidden or linked folder, may hold pictures."""
    try:
        if not stray.is_dir():
            return _risk_of_file(stray)
        for path in stray.rglob("*"):
            if is_video(path) or is_image(path) or is_bag(path) or _risk_of_file(path):
                return "a folder that is not entered has recordings in it"
    except OSError as error:
        return f"it cannot be read: {error.strerror}"
    return None


def _risk_of_file(path: Path) -> str | None:
    if not path.is_file() or path.name.startswith("._"):
        return None
    if path.suffix.lower() in _VIDEO_SUFFIXES.split() or is_picture(path) or _shows_a_picture(path):
        return "a picture or video of a kind that is not read"
    with path.open("rb") as file:
        # tarfile takes a file that starts with zeros for an empty archive.
        has_header = any(file.read(512))
    if zipfile.is_zipfile(path) or (has_header and tarfile.is_tarfile(path)):
        return "an archive"
    return None


def _shows_a_picture(path: Path) -> bool:
    with suppress(OSError, ValueError, RuntimeError), Image.open(path):
        return True
    with suppress(MfnError), open_video(path) as reader:
        return reader.stream.codec_context.width > 0
    return False
