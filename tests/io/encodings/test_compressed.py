import io
import struct
import zlib
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from mfn_pipeline.errors import FrameError
from mfn_pipeline.io.encodings import compressed
from mfn_pipeline.io.encodings.files import read_mask
from mfn_pipeline.tiles import turned
from support import assert_cleaned, clean_message, decode, difference, encode


def cleaned(pipeline, payload, name="jpeg"):
    return clean_message(pipeline, SimpleNamespace(format=name, data=payload))[0].tobytes()


def saved(bgr, kind, tags=(), **options):
    exif, output = Image.Exif(), io.BytesIO()
    exif.update(tags)
    Image.fromarray(bgr[..., ::-1]).save(output, kind, exif=exif, **options)
    return output.getvalue()


@pytest.mark.parametrize("name", ["jpg", "png", "", "yuv422_yuy2; jpeg compressed mono8"])
def test_the_payload_decides_the_format(pipeline, street, name):
    assert_cleaned(street, decode(cleaned(pipeline, encode(street, ".png"), name)))
    assert cleaned(pipeline, encode(street, ".jpg"), name).startswith(b"\xff\xd8")


@pytest.mark.parametrize("quality", [30, 75, 98])
def test_jpeg_keeps_its_quality(pipeline, street, quality):
    payload = encode(street, ".jpg", cv2.IMWRITE_JPEG_QUALITY, quality)
    result = cleaned(pipeline, payload)
    assert (
        Image.open(io.BytesIO(result)).quantization == Image.open(io.BytesIO(payload)).quantization
    )
    assert_cleaned(decode(payload), decode(result), 0.7)


@pytest.mark.parametrize("mode", ["L", "CMYK"])
def test_grey_cmyk_and_progressive_jpegs(pipeline, street, mode):
    output = io.BytesIO()
    Image.fromarray(street[..., ::-1]).convert(mode).save(output, "JPEG", progressive=True)
    assert_cleaned(decode(output.getvalue()), decode(cleaned(pipeline, output.getvalue())), 4)


@pytest.mark.parametrize("suffix", [".png", ".tiff"])
@pytest.mark.parametrize("code", [cv2.COLOR_BGR2GRAY, cv2.COLOR_BGR2BGRA])
@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_depth_and_channels_are_kept(pipeline, street, suffix, code, kind):
    image = cv2.cvtColor(street.astype(kind) * kind(np.iinfo(kind).max // 255), code)
    result = decode(cleaned(pipeline, encode(image, suffix)))
    assert result.dtype == kind
    assert_cleaned(image, result)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_exif_orientation_is_applied_once(street, kind, orientation):
    payload = saved(street, kind, {ExifTags.Base.Orientation: orientation})
    shown = ImageOps.exif_transpose(Image.open(io.BytesIO(payload)))
    result = compressed.decode(payload, set_upright=True).encode()
    assert (
        difference(
            np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(result)))), np.array(shown)
        )
        < 3
    )


def test_a_message_with_an_exif_turn_keeps_its_geometry(pipeline, street):
    payload = saved(turned(street, -90), "JPEG", {ExifTags.Base.Orientation: 6}, quality=95)
    assert_cleaned(street, turned(decode(cleaned(pipeline, payload)), 90), 3)


def test_previews_go_and_the_position_stays(pipeline, street):
    preview = encode(cv2.resize(street, (160, 120)), ".jpg")
    tags = {
        ExifTags.IFD.Exif: {ExifTags.Base.MakerNote: preview, ExifTags.Base.FocalLength: 4.5},
        ExifTags.IFD.GPSInfo: {ExifTags.GPS.GPSAltitude: 12.0},
    }
    result = cleaned(pipeline, saved(street, "JPEG", tags, comment=preview, xmp=preview) + preview)
    assert result.count(b"\xff\xd8\xff") == 1
    exif = Image.open(io.BytesIO(result)).getexif()
    assert exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSAltitude] == 12
    assert exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLength] == 4.5


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("length", [0, 10, 5000])
def test_a_cut_payload_is_refused(street, suffix, length):
    with pytest.raises(FrameError):
        compressed.decode(encode(street, suffix)[:length])


def test_a_header_that_claims_a_huge_image_is_refused(street):
    payload = bytearray(encode(street, ".png"))
    payload[16:24] = struct.pack(">II", 200_000, 200_000)
    payload[29:33] = struct.pack(">I", zlib.crc32(payload[12:29]))
    with pytest.raises(FrameError, match="200000x200000"):
        compressed.decode(bytes(payload))


@pytest.mark.parametrize(
    ("paper", "ink"),
    [
        (0, 1),
        ((0, 0, 0), (0, 0, 255)),
        ((0, 0, 0, 255), (9, 9, 9, 255)),
        ((255, 255, 255, 0), (0, 0, 0, 255)),
    ],
)
def test_masks_as_editors_save_them(tmp_path, paper, ink):
    image = np.full((4, 4, np.size(paper)), paper, np.uint8)
    image[1, 2] = ink
    (tmp_path / "mask.png").write_bytes(encode(image, ".png"))
    assert np.argwhere(read_mask(tmp_path / "mask.png")).tolist() == [[1, 2]]
