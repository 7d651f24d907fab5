"""JPEG, PNG and other still formats. The payload decides, since format strings are unreliable."""

import io
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from PIL import ExifTags, Image, JpegImagePlugin

from mfn_pipeline.arrays import Samples
from mfn_pipeline.errors import FrameError
from mfn_pipeline.pixels.picture import Picture, check_size, interleaved

Image.MAX_IMAGE_PIXELS = None  # `check_size` is the limit, and names the size.

_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM")
_ORIENTATION = ExifTags.Base.Orientation
_UPRIGHT = {
    2: (True, 0),
    3: (False, 180),
    4: (True, 180),
    5: (True, 270),
    6: (False, 90),
    7: (True, 90),
    8: (False, 270),
}
"""For each EXIF orientation: whether to mirror, and then how far to turn clockwise."""
_KEPT_TAGS = {
    ExifTags.Base[name]
    for name in ("Make", "Model", "DateTime", "Artist", "Copyright", "Orientation")
}
_LONGEST_TAG = 128
"""Bytes. Longer values, like maker notes, can hold a preview of the original."""


@dataclass
class Still:
    """A decoded image, which `encode` writes back in the same format once it is painted."""

    samples: Samples
    picture: Picture
    format: str
    jpeg_options: dict[str, Any]

    def encode(self) -> bytes:
        if self.format == "JPEG":
            output = io.BytesIO()
            pixels = self.samples[..., 0] if self.samples.shape[2] == 1 else self.samples
            Image.fromarray(pixels).save(output, "JPEG", **self.jpeg_options)
            return output.getvalue()
        suffix = ".pnm" if self.format == "PPM" else f".{self.format.lower()}"
        return cv2.imencode(suffix, self.samples)[1].tobytes()


def read_header(payload: bytes) -> Image.Image:
    try:
        return Image.open(io.BytesIO(payload), formats=_FORMATS)
    except (OSError, ValueError) as error:
        raise FrameError("the data is not a JPEG, PNG, BMP, TIFF, WebP or PNM image") from error


def decode(payload: bytes, set_upright: bool = False) -> Still:
    """With `set_upright` the EXIF orientation is applied to the pixels; else it stays a tag."""
    image = read_header(payload)
    check_size(*image.size)
    is_jpeg = isinstance(image, JpegImagePlugin.JpegImageFile)
    try:
        if not is_jpeg and getattr(image, "is_animated", False):
            raise FrameError(f"the {image.format} image has several pages or frames")
        samples = _jpeg_samples(image) if is_jpeg else _other_samples(payload, image)
        # The base class's method, since PNG's own decodes the whole image again.
        exif = _without_previews(Image.Image.getexif(image))
    except (OSError, SyntaxError, ValueError) as error:
        raise FrameError(f"the {image.format} image is cut short or corrupt") from error
    # OpenCV has already turned a TIFF.
    mirror, turn = _UPRIGHT.get(exif.get(_ORIENTATION, 1) * (image.format != "TIFF"), (False, 0))
    if set_upright:
        samples = np.ascontiguousarray(
            np.rot90(samples[:, ::-1] if mirror else samples, -turn // 90)
        )
        exif.pop(_ORIENTATION, None)
    order = {1: "mono", 3: "rgb" if is_jpeg else "bgr", 4: "bgra"}[samples.shape[2]]
    picture = interleaved(samples, order)
    picture.rotation = 0 if set_upright else -turn if mirror else turn
    if not isinstance(image, JpegImagePlugin.JpegImageFile):
        return Still(samples, picture, str(image.format), {})
    options: dict[str, Any] = {
        "qtables": image.quantization,
        "subsampling": JpegImagePlugin.get_sampling(image),
    }
    if image.mode != "CMYK":
        options["icc_profile"] = image.info.get("icc_profile")
    return Still(samples, picture, "JPEG", options | ({"exif": exif} if len(exif) else {}))


def _jpeg_samples(image: Image.Image) -> Samples:
    return np.atleast_3d(np.array(image if image.mode in ("L", "RGB") else image.convert("RGB")))


def _other_samples(payload: bytes, image: Image.Image) -> Samples:
    """Through OpenCV, since Pillow cuts 16-bit colour to 8 bits."""
    if image.format == "PNG":  # Before libpng can print its own complaint.
        read_header(payload).verify()
    samples = cv2.imdecode(np.frombuffer(payload, np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None:
        raise OSError
    if samples.dtype not in (np.uint8, np.uint16):
        raise FrameError(
            f"the {image.format} image holds {samples.dtype}, not 8- or 16-bit samples"
        )
    return np.atleast_3d(samples)


def _without_previews(original: Image.Exif) -> Image.Exif:
    """Camera, lens, time and position, which mapping needs; never the thumbnail."""
    exif = Image.Exif()
    exif.update({tag: value for tag, value in original.items() if tag in _KEPT_TAGS})
    for group in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo):
        tags = {
            tag: value
            for tag, value in original.get_ifd(group).items()
            if tag != ExifTags.IFD.Interop
            and not (isinstance(value, bytes | str | tuple) and len(value) > _LONGEST_TAG)
        }
        if tags:
            exif[group] = tags
    return exif
