import io
import struct
import zlib
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from mfn_pipeline.errors import FrameError
from mfn_pipeline.io.encodings import compressed
from mfn_pipeline.io.encodings.files import read_mask
from mfn_pipeline.io.messages import open_message
from raw_frames import samples_of
from support import decode, difference, encode

HOLE = np.s_[10:30, 20:40]
COLOUR = (40, 90, 200)


@pytest.fixture
def piece(street):
    return street[100:148, 600:680].copy()


def paint(picture, colour=COLOUR):
    holes = np.zeros(picture.bgr.shape[:2], np.uint8)
    holes[HOLE] = 255
    picture.paint(np.full_like(picture.bgr, colour), holes)


def painted(payload, colour=COLOUR):
    """What the detector is shown, and the file with a hole filled."""
    still = compressed.decode(payload, set_upright=True)
    shown = still.picture.bgr.copy()
    paint(still.picture, colour)
    return shown, still.encode()


def assert_same_outside(before, after):
    assert (after.shape, after.dtype) == (before.shape, before.dtype)
    changed = (before != after).reshape(*before.shape[:2], -1).any(axis=2)
    assert changed[HOLE].mean() > 0.9
    changed[HOLE] = False
    assert not changed.any()


def saved(image, kind, **options):
    output = io.BytesIO()
    image.save(output, kind, **options)
    return output.getvalue()


def tiff_of(samples, planar, order="<", tile=0, predictor=False):
    """By the specification, since neither Pillow nor OpenCV writes planes."""
    height, width, channels = samples.shape
    rows, columns = (tile, tile) if tile else (16, width)
    whole = np.pad(samples, ((0, -height % rows), (0, -width % columns), (0, 0)))
    segments = []
    for plane in np.dsplit(whole, channels if planar else 1):
        for band in np.vsplit(plane, len(plane) // rows):
            for part in np.hsplit(band, band.shape[1] // columns):
                values = np.diff(part, axis=1, prepend=0) if predictor else part
                segments.append(zlib.compress(values.astype(f"{order}u{part.itemsize}").tobytes()))
    sizes = [len(segment) for segment in segments]
    offsets = list(np.cumsum([8, *sizes[:-1]]))
    tags = {256: [width], 257: [height], 258: [8 * samples.itemsize] * channels, 259: [8]}
    tags |= {262: [1 + (channels > 2)], 277: [channels], 284: [1 + planar], 317: [1 + predictor]}
    tags |= {} if channels % 2 else {338: [2]}
    if tile:
        tags |= {322: [tile], 323: [tile], 324: offsets, 325: sizes}
    else:
        tags |= {273: offsets, 278: [rows], 279: sizes}
    body, entries = b"".join(segments), b""
    for tag, values in sorted(tags.items()):
        value = values[0] if len(values) == 1 else 8 + len(body)
        entries += struct.pack(f"{order}HHII", tag, 4, len(values), value)
        body += struct.pack(f"{order}{len(values)}I", *values)
    header = {"<": b"II", ">": b"MM"}[order] + struct.pack(f"{order}HI", 42, 8 + len(body))
    return header + body + struct.pack(f"{order}H", len(tags)) + entries + bytes(4)


def read_with_ffmpeg(payload, like):
    (frame,) = av.CodecContext.create("tiff", "r").decode(av.Packet(payload))
    assert len(frame.format.components) == like.shape[2]
    rows = np.frombuffer(frame.planes[0], like.dtype).reshape(frame.height, -1)
    return rows[:, : like[0].size].reshape(like.shape)


def with_alpha(colours):
    return np.dstack([colours, np.random.default_rng(0).integers(0, 256, (48, 80), np.uint8)])


@pytest.mark.parametrize(
    ("kind", "channels"), [("u1", 2), ("u1", 3), ("u1", 4), ("u2", 3), ("u2", 4)]
)
@pytest.mark.parametrize(
    "options", [{}, {"order": ">", "predictor": True}, {"tile": 32, "predictor": True}], ids=str
)
@pytest.mark.parametrize("planar", [False, True])
def test_tiff_planes_and_alpha(piece, kind, channels, options, planar):
    colours = piece[..., ::-1] if channels > 2 else piece[..., :1]
    samples = (colours if channels == 3 else with_alpha(colours)).astype(kind)
    samples *= np.iinfo(kind).max // 255
    shown, result = painted(tiff_of(samples, planar, **options))
    assert difference(shown, colours[..., ::-1]) == 0
    assert_same_outside(samples, read_with_ffmpeg(result, samples))
    assert ("A" in Image.open(io.BytesIO(result)).mode) == (channels != 3)


@pytest.mark.parametrize("compression", [None, "tiff_lzw", "packbits", "jpeg"])
def test_tiff_alpha_in_each_compression(piece, compression):
    payload = saved(Image.fromarray(with_alpha(piece)), "TIFF", compression=compression)
    before, after = (np.array(Image.open(io.BytesIO(p))) for p in (payload, painted(payload)[1]))
    assert_same_outside(before, after)
    assert (after[HOLE] == (*COLOUR[::-1], 255)).all()


@pytest.mark.parametrize("orientation", [3, 6, 7])
@pytest.mark.parametrize("compression", [None, "jpeg"])
def test_a_tiff_with_alpha_is_turned_once(piece, orientation, compression):
    options = {"tiffinfo": {274: orientation}, "compression": compression}
    payload = saved(Image.fromarray(piece).convert("RGBA"), "TIFF", **options)
    plain = saved(Image.fromarray(piece), "TIFF", tiffinfo={274: orientation})
    assert difference(painted(payload)[0], painted(plain)[0]) < 6


@pytest.mark.parametrize("white", [63, 100, 255, 1000, 4095, 65535])
@pytest.mark.parametrize("variant", [2, 3, 5, 6])
def test_a_pnm_keeps_its_maximum_value(piece, white, variant):
    colours = piece[..., ::-1] if variant % 3 == 0 else piece[..., :1]
    samples = np.round(colours / 255 * white).astype(">u2" if white > 255 else "u1")
    body = samples.tobytes() if variant > 3 else " ".join(map(str, samples.ravel())).encode()
    shown, result = painted(f"P{variant}\n# A camera\n80 48\n{white}\n".encode() + body, 255)
    assert white > 255 or difference(shown, colours[..., ::-1]) < 2
    *header, body = result.split(b"\n", 3)
    assert header[1:] == [b"80 48", str(white).encode()]
    after = np.frombuffer(body, samples.dtype).reshape(samples.shape)
    assert_same_outside(samples, after)
    assert 0.9 * white <= after[HOLE].min() <= after.max() <= white


def test_a_cut_pnm_or_tiff_is_refused(piece):
    rgba = saved(Image.fromarray(with_alpha(piece)), "TIFF")
    for payload in (encode(piece, ".ppm"), b"P2 9 9 255 1 2 3 4", rgba):
        with pytest.raises(FrameError):
            compressed.decode(payload[: len(payload) * 3 // 4])


@pytest.mark.parametrize(("mode", "key"), [("L", 77), ("RGB", (77, 77, 77)), ("I;16", 77 * 257)])
def test_a_pngs_transparent_colour_stays_and_no_fill_takes_it(piece, mode, key):
    samples = piece if mode == "RGB" else piece[..., 0].astype("u1" if mode == "L" else "u2")
    samples *= 257 if mode == "I;16" else 1
    samples[:15] = key
    result = Image.open(
        io.BytesIO(painted(saved(Image.fromarray(samples), "PNG", transparency=key), 77)[1])
    )
    assert (result.mode, result.info["transparency"]) == (mode, key)
    assert_same_outside(samples, np.array(result))
    assert np.atleast_3d(np.array(result)[HOLE] != key).any(axis=2).all()


@pytest.mark.parametrize("mode", ["LA", "P", "1"])
def test_other_transparency_in_a_png_stays(piece, mode):
    image = Image.fromarray(with_alpha(piece)).convert(mode)
    payload = saved(image, "PNG", **({"transparency": 1} if mode == "1" else {}))
    result = Image.open(io.BytesIO(painted(payload)[1]))
    assert mode != "LA" or result.mode == "LA"
    before = np.array(Image.open(io.BytesIO(payload)).convert("RGBA"))
    assert before[..., 3].min() < 255
    assert_same_outside(before, np.array(result.convert("RGBA")))


def test_a_grey_mask_on_a_clear_layer(tmp_path):
    layer = np.full((4, 4, 2), (255, 0), np.uint8)
    layer[1, 2] = 0, 255
    Image.fromarray(layer).save(tmp_path / "mask.png")
    assert np.argwhere(read_mask(tmp_path / "mask.png")).tolist() == [[1, 2]]


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
@pytest.mark.parametrize(("bits", "suffix"), [(8, ".png"), (16, ".png"), (8, ".jpg")])
def test_a_compressed_mosaic_is_seen_and_filled_in_colour(piece, pattern, bits, suffix):
    encoding, gain = f"bayer_{pattern}{bits}", 257 if bits == 16 else 1
    mosaic = (samples_of(piece, encoding)[0] * gain).astype(f"u{bits // 8}")
    name = f"{encoding}; {suffix[1:]} compressed "
    picture, data = open_message(SimpleNamespace(format=name, data=encode(mosaic, suffix)))
    assert difference(cv2.blur(picture.bgr, (5, 5)), cv2.blur(piece, (5, 5))) < 3
    paint(picture)
    wanted = samples_of(np.full_like(piece, COLOUR), encoding)[0]
    assert difference(decode(data())[HOLE] / gain, wanted[HOLE]) < 3


def test_colour_data_that_was_once_a_mosaic_is_colour(piece):
    name = "bayer_rggb8; png compressed bgr8"
    picture, _ = open_message(SimpleNamespace(format=name, data=encode(piece, ".png")))
    assert np.array_equal(picture.bgr, piece)
