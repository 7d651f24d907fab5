import io

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageOps

from mfn_pipeline.batch.plan import plan
from mfn_pipeline.errors import FrameError, MfnError
from mfn_pipeline.io.clean import clean
from mfn_pipeline.io.encodings.compressed import decode
from mfn_pipeline.io.encodings.files import read_mask
from mfn_pipeline.io.job import Job
from support import assert_cleaned, difference, encode

each_format = pytest.mark.parametrize("kind", ["heic", "avif"])
GPS = {ExifTags.GPS.GPSLatitudeRef: "N", ExifTags.GPS.GPSLatitude: (48.0, 8.0, 15.5)}
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def photo(samples, kind, mode="RGB", **options):
    output = io.BytesIO()
    if kind == "avif":
        Image.fromarray(samples).save(output, "AVIF", quality=95, speed=10, **options)
    else:
        options |= {"quality": 70, "enc_params": {"preset": "ultrafast"}}
        pillow_heif.encode(mode, samples.shape[1::-1], samples.tobytes(), output, **options)
    return output.getvalue()


def opened(payload, kind):
    if kind == "avif":
        return ImageOps.exif_transpose(Image.open(io.BytesIO(payload)))
    return pillow_heif.open_heif(io.BytesIO(payload)).to_pillow()


@each_format
def test_a_phones_photo_is_cleaned_upright_with_its_place_and_no_preview(
    job, street, tmp_path, kind
):
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.IFD.GPSInfo: GPS})
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.MakerNote: b"preview" * 99}
    extras = {"thumbnails": [128], "xmp": b"<preview/>", "icc_profile": PROFILE}
    original = photo(np.rot90(street[..., ::-1]), kind, exif=exif.tobytes(), **extras)
    assert kind == "avif" or b"thmb" in original
    source, output = (tmp_path / f"{name}.{kind.upper()}" for name in ("in", "out"))
    source.write_bytes(original)
    clean(job, source, output)
    written = output.read_bytes()
    image = opened(written, kind)
    assert_cleaned(np.array(opened(original, kind)), np.array(image), 2.5)
    assert image.size == street.shape[1::-1] and image.info["icc_profile"] == PROFILE
    assert image.getexif().get_ifd(ExifTags.IFD.GPSInfo) == GPS
    assert b"thmb" not in written and b"preview" not in written


@pytest.mark.parametrize(
    ("kind", "mode", "depth"),
    [
        *(("heic", mode, 8) for mode in ("L", "RGB", "RGBA")),
        *(("heic", *deep) for deep in (("RGB;16", 10), ("RGBA;16", 12), ("I;16", 10))),
        *(("avif", mode, 8) for mode in ("L", "RGB", "RGBA")),
    ],
)
def test_channels_depth_and_odd_sizes_are_kept(street, kind, mode, depth):
    colours = np.dstack([street, street[..., 1]])[330:397, 40:141]
    samples = colours[..., : len(mode.split(";")[0])].squeeze()
    scale = np.uint16(257) if depth > 8 else np.uint8(1)
    first = decode(photo(samples * scale, kind, mode, bit_depth=depth))
    written = first.encode()
    second = decode(written).samples
    assert second.shape == first.samples.shape and second.dtype == scale.dtype
    assert difference(second[..., 0], colours[..., 0] * scale) < 3 * int(scale)
    assert kind == "avif" or opened(written, kind).info["bit_depth"] == depth


def test_hdr_colours_keep_their_labels(street):
    srgb, hlg = b"colrnclx\0\x01\0\x0d", b"colrnclx\0\x09\0\x12"
    avif = photo(street[:64, :64], "avif").replace(srgb, hlg)
    heic = photo(street[:64, :64], "heic", color_primaries=9, transfer_characteristics=18)
    assert all(hlg in decode(payload).encode() for payload in (avif, heic))


@each_format
def test_a_cut_file_is_withheld(street, kind):
    whole = photo(street[:64, :64], kind)

    @given(st.integers(0, len(whole) - 1))
    def check(length):
        with pytest.raises(FrameError):
            decode(whole[:length])

    check()


@each_format
def test_a_burst_is_withheld_and_a_lossy_mask_refused(street, tmp_path, kind):
    first, second = (Image.fromarray(street[:64, left : left + 64]) for left in (0, 64))
    more = [second] if kind == "avif" else list(pillow_heif.from_pillow(second))
    with pytest.raises(FrameError, match="several"):
        decode(photo(np.array(first), kind, save_all=True, append_images=more))
    (tmp_path / "mask.png").write_bytes(photo(np.array(first), kind))
    with pytest.raises(FrameError, match="not exact"):
        read_mask(tmp_path / "mask.png")


def test_pictures_that_cannot_be_cleaned_are_counted_and_never_strays(pipeline, street, tmp_path):
    album, small = tmp_path / "in/album", street[:64, :64]
    (album / "raw").mkdir(parents=True)
    files = {"a.png": encode(small, ".png"), "raw/a.DNG": b"raw", "b.bak": photo(small, "heic")}
    files |= {"c": encode(small, ".jpg"), "notes.txt": b"P1 is full", "._a.dng": b"?"}
    for name, content in (files | {"../loose.jxl": b"?"}).items():
        (album / name).write_bytes(content)
    clean(job := Job(pipeline), album, tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["a.png"]
    assert next(job.report.withheld_lines()).startswith("b.bak, c, raw/a.DNG: only JPEG")
    assert job.report.notes == ["Not copied, since they are not images: ._a.dng, notes.txt."]
    tasks, strays = plan(tmp_path / "in", tmp_path / "mirror")
    assert [task.name for task in tasks] == ["album", "loose.jxl"]
    assert sorted(strays) == ["album/._a.dng", "album/notes.txt"]
    with pytest.raises(MfnError, match="only JPEG"):
        clean(Job(pipeline), tasks[1].source, tmp_path / "loose.jxl")
