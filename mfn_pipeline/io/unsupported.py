"""Pictures that cannot be cleaned. They count as withheld, so that none is lost unnoticed."""

from contextlib import suppress
from pathlib import Path

from PIL import Image

from mfn_pipeline.io.encodings.compressed import FORMATS
from mfn_pipeline.io.encodings.heif import DECODING_ERRORS, is_heic

UNSUPPORTED = "only JPEG, PNG, BMP, TIFF, WebP, PNM, HEIC and AVIF files, so named, are cleaned"
_SUFFIXES = (
    ".3fr .arw .cr2 .cr3 .crw .dng .exr .gif .gpr .hdr .iiq .insp .j2k .jp2 .jxl .mpo .nef .nrw "
    ".orf .pef .psd .raf .rw2 .srw .tga .x3f"
)
_RECOGNISED = (*FORMATS, "GIF", "JPEG2000", "PSD", "QOI")
"""Pillow also knows data formats such as HDF5, and some that have no signature to go by."""


def is_picture(path: Path) -> bool:
    """By its name or its first bytes, for a file that lacks a suffix which is cleaned."""
    if path.name.startswith("._") or not path.is_file():
        return False
    if path.suffix.lower() in _SUFFIXES.split():
        return True
    with suppress(*DECODING_ERRORS), path.open("rb") as file:
        return is_heic(file.read(256)) or bool(Image.open(file, formats=_RECOGNISED))
    return False
